"""A quick end for a fork. Taking PyTorch's modules apart can cost more than a short run's training."""

import atexit
import contextlib
import ctypes
import gc
import io
import os
import sys
from typing import Any, Callable, Dict

_fork: Dict[str, Any] = {}


def install() -> None:
    """Before the parent imports anything, so that every other exit handler comes first."""
    atexit.register(_leave)


def run(script: Callable[[], None]) -> None:
    _fork["inherited"] = set(sys.modules) - {"__main__"}
    try:
        script()
    except SystemExit as ending:
        _fork["status"] = ending.code if isinstance(ending.code, int) else int(ending.code is not None)
        raise
    _fork["status"] = 0


def _leave() -> None:
    if "status" not in _fork:  # after an exception, Python's own way
        return
    for name in set(sys.modules) - _fork["inherited"]:
        del sys.modules[name]
    gc.collect()  # the run's own objects are finalised as usual
    files = [each for each in gc.get_objects() if issubclass(type(each), io.IOBase)]
    for file in [*files, sys.stdout, sys.stderr]:
        with contextlib.suppress(Exception):
            file.flush()
    for file in files:  # those that write an ending, such as gzip's
        with contextlib.suppress(Exception):
            if type(file).__module__ != "_io":
                file.close()
    ctypes.CDLL(None).fflush(None)
    os._exit(_fork["status"] & 0xFF)
