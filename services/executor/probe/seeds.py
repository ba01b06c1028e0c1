"""Makes the run's seed take effect, even where the code fixes its own.

Every seed that the code sets is shifted by a multiple of the run's seed. So seed 0 leaves the authors' own
seeds as they are, and code that reseeds to get the same split twice still gets the same split twice.
"""

import functools
import numbers
import os
import zlib
from types import ModuleType
from typing import Any, Callable, Dict, List, Optional, Tuple

from .hooks import after_import

_STRIDE = 2654435761  # odd and large, so that no run's seeds 0, 1, 2... meet another's

# By module: the functions that set a global seed, the first of which seeds the library at the start.
_SETTERS: Dict[str, Tuple[str, ...]] = {
    "random": ("seed",),
    "numpy.random": ("seed",),
    "torch": ("manual_seed", "random.manual_seed", "cuda.manual_seed", "cuda.manual_seed_all"),
    "tensorflow": (
        "compat.v1.set_random_seed",
        "set_random_seed",
        "random.set_seed",
        "random.set_random_seed",
    ),
}
_KEY_MAKERS = ("PRNGKey", "key")  # JAX has no global generator


_MOST_NOTED = 100

Lineage = Tuple[Tuple[int, ...], int]


class _State:
    seed = 0
    generators = False
    unseeded = 0  # generators made without a seed so far
    ancestry: Tuple[int, ...] = (0,)  # this process's number in the run, then in each fork's parent
    forks = 0


# NumPy's global generator and a RandomState give one stream for one seed, so two steps of a command can get
# the same split, one each way. The first process to use a seed decides whether it is shifted for both.
_numpy_uses: Dict[str, List[int]] = {"global": [], "own": []}
_decided: Dict[int, bool] = {}


def install() -> None:
    """Wrap the libraries' seed functions. A warm parent does this before it imports them."""
    for name, setters in _SETTERS.items():
        change = _numpy_global_seed if name == "numpy.random" else _shifted
        after_import(name, functools.partial(_wrap_all, setters, change))
    after_import("jax.random", functools.partial(_wrap_all, _KEY_MAKERS, _shifted))
    after_import("numpy.random", _wrap_generators)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_parent=_count_fork, after_in_child=_descend)


def start(seed: int, generators: bool, process: int, earlier: List[Dict[str, List[int]]]) -> None:
    """`earlier` is the `numpy_uses` of each process that has finished."""
    _State.seed, _State.generators = seed, generators
    restore_lineage(((process,), 0))
    for uses in reversed(earlier):
        for used in {*uses["global"], *uses["own"]}:
            _decided.pop(used, None)
            if (used in uses["global"]) != (used in uses["own"]):
                _decided[used] = used in uses["global"]
    for name, setters in _SETTERS.items():
        after_import(name, functools.partial(_seed_library, setters))


def numpy_uses() -> Dict[str, List[int]]:
    return _numpy_uses


def lineage() -> Lineage:
    return _State.ancestry, _State.forks


def restore_lineage(saved: Lineage) -> None:
    _State.ancestry, _State.forks = saved


def _count_fork() -> None:
    _State.forks += 1


def _descend() -> None:
    restore_lineage(((*_State.ancestry, _State.forks), 0))


def _own_seed(purpose: object) -> int:
    """What stands in for entropy: it repeats from run to run, and differs between a run's processes."""
    return zlib.crc32(repr((_State.ancestry, purpose)).encode()) % 2**31


def _shifted(seed: Any) -> Any:
    if seed is None:
        _State.unseeded += 1
        seed = _own_seed(_State.unseeded)
    if isinstance(seed, numbers.Integral) and _State.seed:
        return (int(seed) + _State.seed * _STRIDE) % 2**31
    return seed


def _numpy_seed(use: str, seed: Any) -> Any:
    shifts = use == "global"
    if isinstance(seed, numbers.Integral):
        shifts = _decided.get(int(seed), shifts)
        if len(_numpy_uses[use]) < _MOST_NOTED and int(seed) not in _numpy_uses[use]:
            _numpy_uses[use].append(int(seed))
    return _shifted(seed) if shifts else _generator_seed(seed)


def _numpy_global_seed(seed: Any) -> Any:
    return _numpy_seed("global", seed)


def _find(module: ModuleType, path: str) -> Tuple[Any, str, Optional[Callable[..., Any]]]:
    *parents, name = path.split(".")
    owner: Any = module
    for part in parents:
        owner = getattr(owner, part, None)
    return owner, name, getattr(owner, name, None)


def _wrap_all(paths: Tuple[str, ...], change: Callable[[Any], Any], module: ModuleType) -> None:
    for path in paths:
        owner, name, function = _find(module, path)
        if function is not None and not hasattr(function, "shifts_seeds"):
            setattr(owner, name, _with_seed(function, change))


def _seed_library(paths: Tuple[str, ...], module: ModuleType) -> None:
    setter = next((function for _, _, function in (_find(module, path) for path in paths) if function), None)
    if setter:
        setter(_own_seed("start"))


def _with_seed(function: Callable[..., Any], change: Callable[[Any], Any]) -> Callable[..., Any]:
    @functools.wraps(function, updated=())
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        keyword = "a" if "a" in kwargs else "seed"
        seed = args[0] if args else kwargs.pop(keyword, None)
        return function(change(seed), *args[1:], **kwargs)

    wrapper.shifts_seeds = True  # type: ignore[attr-defined]
    return wrapper


def _generator_seed(seed: Any) -> Any:
    # A generator seeded by hand usually makes the data or the split, which should stay as they are.
    return _shifted(seed) if seed is None or _State.generators else seed


def _wrap_generators(random: Any) -> None:
    if hasattr(random, "default_rng"):
        random.default_rng = _with_seed(random.default_rng, _generator_seed)
    real = random.RandomState
    make = _with_seed(real, functools.partial(_numpy_seed, "own"))

    class Standin(type):
        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            return make(*args, **kwargs) if cls is random.RandomState else super().__call__(*args, **kwargs)

        def __instancecheck__(cls, instance: Any) -> bool:
            return (
                isinstance(instance, real)
                if cls is random.RandomState
                else super().__instancecheck__(instance)
            )

    random.RandomState = Standin("RandomState", (real,), {"__module__": "numpy.random"})
