"""What each Python process of a run did, written down as it exits."""

import builtins
import collections
import functools
import hashlib
import io
import os
import sys
import time
from importlib.machinery import SourceFileLoader
from typing import Any, Callable, Deque, Dict, Iterable, List, Optional, Set

from .hooks import after_import

_optimizers: Deque[Any] = collections.deque(maxlen=4)  # only the last few, so that old models can be freed
_opened: Set[str] = set()
_imported: Set[str] = set()
_had_gradient: Set[int] = set()  # parameters, by id
_before_training: List[Callable[[], None]] = []
_STEPS_BETWEEN_CHECKS = 20


class _Process:
    folder = ""  # where it started


class _Training:
    began: Optional[float] = None
    steps = 0
    diverged = False
    end_if_diverged = False


class Diverged(BaseException):
    """Not an Exception, so that the repository's own handlers let it through."""


def install() -> None:
    after_import("torch.optim.optimizer", _watch_optimizers)
    _watch_imports()


def start() -> None:
    _Process.folder = os.getcwd()


def training_begins() -> None:
    _Training.began = _Training.began or time.time()


def before_training(callback: Callable[[], None]) -> None:
    _before_training.append(callback)


def end_if_diverged(wanted: bool) -> None:
    _Training.end_if_diverged = wanted


def watch_reads() -> None:
    real_open = builtins.open

    def watched(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        opened = real_open(file, mode, *args, **kwargs)
        if "r" in mode and not isinstance(file, int):
            _opened.add(os.path.abspath(os.fsdecode(file)))
        return opened

    # Python 3.10's pathlib keeps `open` in a class, where a plain function would become a method.
    builtins.open = io.open = functools.update_wrapper(functools.partial(watched), real_open)


def loaded_files(root: str) -> List[str]:
    """The repository's source that this process has imported, or run as its script."""
    main = getattr(getattr(sys.modules["__main__"], "__loader__", None), "path", "/")
    sources = {os.path.join(_Process.folder, main), *_imported}
    return within(root, sources)


def opened_files(root: str) -> List[str]:
    return within(root, _opened)


def within(root: str, files: Iterable[str]) -> List[str]:
    """Those under the root, by their true paths from it."""
    prefix = root + os.sep
    near = (file for file in files if file.startswith(prefix) or not os.path.isabs(file))
    return sorted({path[len(prefix) :] for path in map(os.path.realpath, near) if path.startswith(prefix)})


def report(root: str) -> Dict[str, Any]:
    files = {name: _file_of(module) for name, module in list(sys.modules.items())}
    own = {name.split(".")[0] for name, file in files.items() if file and within(root, [file])}
    own |= {"__main__", "__mp_main__", "sitecustomize", __name__.split(".")[0]}
    error = getattr(sys, "last_value", None)
    return {
        "loaded": loaded_files(root),
        "read": [path for path in opened_files(root) if not path.endswith(".py")],
        "modules": [name for name, file in files.items() if file and name.split(".")[0] not in own],
        "training_began": _Training.began,
        "diverged": _Training.diverged,
        "fingerprint": _fingerprint(),
        "parameters": _trained_parameters(),
        "error": None if error is None else "{}: {}".format(type(error).__name__, error),
    }


def _file_of(module: Any) -> Optional[str]:
    # Through the dictionary, because asking a lazy module for an attribute imports it.
    try:
        file = object.__getattribute__(module, "__dict__").get("__file__")
    except AttributeError:
        return None
    return file if isinstance(file, str) and (os.path.isabs(file) or os.path.exists(file)) else None


def _watch_imports() -> None:
    read = SourceFileLoader.get_data

    def get_data(loader: SourceFileLoader, path: str) -> bytes:
        content = read(loader, path)
        if path.endswith(".py"):
            _imported.add(os.path.abspath(path))
        return content

    SourceFileLoader.get_data = get_data  # type: ignore[method-assign,assignment]


def _watch_optimizers(module: Any) -> None:
    initialise = module.Optimizer.__init__

    @functools.wraps(initialise)
    def watched(self: Any, *args: Any, **kwargs: Any) -> None:
        initialise(self, *args, **kwargs)
        _optimizers.append(self)
        if hasattr(self, "register_step_post_hook"):  # PyTorch 2
            self.register_step_post_hook(_check_step)
        training_begins()
        while _before_training:
            _before_training.pop()()

    module.Optimizer.__init__ = watched


def _check_step(optimizer: Any, *_: Any) -> None:
    _Training.steps += 1
    due = _Training.steps % _STEPS_BETWEEN_CHECKS == 0
    if not due and _Training.steps > _STEPS_BETWEEN_CHECKS:
        return
    trained = [each for group in optimizer.param_groups for each in group["params"] if each.grad is not None]
    _had_gradient.update(map(id, trained))
    if due and trained and trained[0].numel() and trained[0].isnan().all():
        _Training.diverged = True
        if _Training.end_if_diverged:
            raise Diverged("its parameters were NaN by step {}".format(_Training.steps))


def _parameters() -> List[Any]:
    groups = (group for optimizer in _optimizers for group in optimizer.param_groups)
    return list({id(each): each for group in groups for each in group["params"]}.values())


def _trained_parameters() -> int:
    return sum(each.numel() for each in _parameters() if each.grad is not None or id(each) in _had_gradient)


def _fingerprint() -> Optional[str]:
    digest = hashlib.sha256()
    try:
        for parameter in _parameters():
            digest.update(parameter.detach().cpu().double().numpy().tobytes())
    except Exception:  # parameters that have no dense values: the run is judged by its metrics
        return None
    return digest.hexdigest()[:20] if _optimizers else None
