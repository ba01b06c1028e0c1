"""What each Python process of a run did, written down as it exits."""

import builtins
import collections
import functools
import hashlib
import io
import os
import sys
import time
from typing import Any, Deque, Dict, List, Optional, Set

from .hooks import after_import

_optimizers: Deque[Any] = collections.deque(maxlen=4)  # only the last few, so that old models can be freed
_opened: Set[str] = set()
_training_began: List[float] = []


def install() -> None:
    after_import("torch.optim.optimizer", _watch_optimizers)


def watch_reads() -> None:
    real_open = builtins.open

    @functools.wraps(real_open)
    def watched(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        opened = real_open(file, mode, *args, **kwargs)
        if "r" in mode and not isinstance(file, int):
            _opened.add(os.path.abspath(os.fsdecode(file)))
        return opened

    builtins.open = io.open = watched


def report(root: str, start_folder: str) -> Dict[str, Any]:
    files = {name: _file_of(module) for name, module in list(sys.modules.items())}
    # Python takes `__file__` from the main script once it has run, but leaves its loader.
    script = getattr(getattr(sys.modules["__main__"], "__loader__", None), "path", "/")
    loaded = _within(root, {file for file in files.values() if file} | {os.path.join(start_folder, script)})
    own = {name.split(".")[0] for name, file in files.items() if file and _within(root, {file})}
    own |= {"__main__", "__mp_main__", "sitecustomize", __name__.split(".")[0]}
    error = getattr(sys, "last_value", None)
    return {
        "loaded": loaded,
        "read": [path for path in _within(root, _opened) if not path.endswith(".py")],
        "modules": [name for name, file in files.items() if file and name.split(".")[0] not in own],
        "training_began": min(_training_began, default=None),
        "fingerprint": _fingerprint(),
        "error": None if error is None else "{}: {}".format(type(error).__name__, error),
    }


def _file_of(module: Any) -> Optional[str]:
    # Through the dictionary, because asking a lazy module for an attribute imports it.
    try:
        file = object.__getattribute__(module, "__dict__").get("__file__")
    except AttributeError:
        return None
    return file if isinstance(file, str) and (os.path.isabs(file) or os.path.exists(file)) else None


def _within(root: str, files: Set[str]) -> List[str]:
    prefix = root + os.sep
    return sorted({path[len(prefix) :] for path in map(os.path.abspath, files) if path.startswith(prefix)})


def _watch_optimizers(module: Any) -> None:
    initialise = module.Optimizer.__init__

    @functools.wraps(initialise)
    def watched(self: Any, *args: Any, **kwargs: Any) -> None:
        initialise(self, *args, **kwargs)
        _optimizers.append(self)
        _training_began[:] = _training_began or [time.time()]

    module.Optimizer.__init__ = watched


def _fingerprint() -> Optional[str]:
    if not _optimizers:
        return None
    digest = hashlib.sha256()
    try:
        for optimizer in _optimizers:
            for group in optimizer.param_groups:
                for parameter in group["params"]:
                    digest.update(parameter.detach().cpu().double().numpy().tobytes())
    except Exception:  # parameters that have no dense values: the run is judged by its metrics
        return None
    return digest.hexdigest()[:20]
