"""Makes the run's seed take effect, even where the code fixes its own.

Every seed that the code sets is shifted by a multiple of the run's seed. So seed 0 leaves the authors' own
seeds as they are, and code that reseeds to get the same split twice still gets the same split twice.
"""

import functools
import numbers
from types import ModuleType
from typing import Any, Callable, Dict, Optional, Tuple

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


class _State:
    seed = 0
    generators = False
    unseeded = 0  # generators made without a seed so far


def install() -> None:
    """Wrap the libraries' seed functions. A warm parent does this before it imports them."""
    for name, setters in _SETTERS.items():
        after_import(name, functools.partial(_wrap_all, setters))
    after_import("jax.random", functools.partial(_wrap_all, _KEY_MAKERS))
    after_import("numpy.random", _wrap_generators)


def start(seed: int, generators: bool) -> None:
    _State.seed, _State.generators = seed, generators
    for name, setters in _SETTERS.items():
        after_import(name, functools.partial(_seed_library, setters))


def _shifted(seed: Any) -> Any:
    if seed is None:
        _State.unseeded += 1
        seed = 2**20 + _State.unseeded
    if isinstance(seed, numbers.Integral) and _State.seed:
        return (int(seed) + _State.seed * _STRIDE) % 2**31
    return seed


def _find(module: ModuleType, path: str) -> Tuple[Any, str, Optional[Callable[..., Any]]]:
    *parents, name = path.split(".")
    owner: Any = module
    for part in parents:
        owner = getattr(owner, part, None)
    return owner, name, getattr(owner, name, None)


def _wrap_all(paths: Tuple[str, ...], module: ModuleType) -> None:
    for path in paths:
        owner, name, function = _find(module, path)
        if function is not None and not hasattr(function, "shifts_seeds"):
            setattr(owner, name, _with_seed(function, _shifted))


def _seed_library(paths: Tuple[str, ...], module: ModuleType) -> None:
    setter = next((function for _, _, function in (_find(module, path) for path in paths) if function), None)
    if setter:
        setter(0)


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
    make = _with_seed(real, _generator_seed)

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
