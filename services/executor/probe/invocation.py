"""Runs `python script.py ...` or `python -m module ...` inside a process that has already started."""

import io
import os
import runpy
import sys
from importlib.machinery import SourceFileLoader
from types import CodeType, ModuleType
from typing import Callable, List, Optional

Compiler = Callable[[bytes, str], CodeType]


def understood(arguments: List[str]) -> Optional[List[str]]:
    """The arguments from the script or `-m` on, or None where only a real interpreter will do."""
    while arguments and arguments[0] in ("-u", "-B"):  # every run is unbuffered and writes no bytecode
        arguments = arguments[1:]
    if arguments and (os.path.isfile(arguments[0]) or (arguments[0] == "-m" and len(arguments) > 1)):
        return arguments
    return None


def first_path(arguments: List[str]) -> str:
    """What Python puts at the front of sys.path."""
    return os.getcwd() if arguments[0] == "-m" else os.path.dirname(os.path.realpath(arguments[0]))


def plain_compile(source: bytes, path: str) -> CodeType:
    return compile(source, path, "exec", dont_inherit=True)


def run_as_main(arguments: List[str], compiler: Compiler) -> None:
    sys.path.insert(0, first_path(arguments))
    main = ModuleType("__main__")
    # The module that called us is kept: older Pythons would clear its names while it is still running.
    sys.modules[__name__ + ".caller"], sys.modules["__main__"] = sys.modules["__main__"], main
    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        runpy._run_module_as_main(arguments[1])  # type: ignore[attr-defined]
        return
    sys.argv = arguments
    path = os.path.abspath(arguments[0])
    main.__file__, main.__loader__ = path, SourceFileLoader("__main__", path)
    vars(main)["__builtins__"] = sys.modules["builtins"]
    with io.FileIO(path) as file:
        source = file.read()
    exec(compiler(source, path), vars(main))
