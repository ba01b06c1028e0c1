"""Puts one version of a file in another's place inside a running process, where no one could tell.

That holds when the versions differ only in the bodies of plain functions that exist but were never called.
"""

import ast
import functools
import gc
import os
from types import CodeType, FunctionType
from typing import Dict, Iterator, List, Optional, Set, Tuple

from .invocation import plain_compile

Key = Tuple[str, str, int]  # a function's file, name and first line
Swap = List[Tuple[FunctionType, CodeType]]

_PLAIN_DECORATORS = ("staticmethod", "classmethod", "property")  # others may have read the source already
_true_path = functools.lru_cache(maxsize=None)(os.path.realpath)


def key_of(code: CodeType) -> Key:
    return _true_path(code.co_filename), code.co_name, code.co_firstlineno


def plan(path: str, old: bytes, new: bytes, entered: Set[Key]) -> Optional[Swap]:
    """Each function with its new code, or None where the process has depended on the old version."""
    try:
        (old_rest, old_bodies), (new_rest, new_bodies) = _split(path, old), _split(path, new)
        codes = {key_of(code): code for code in _nested(plain_compile(new, path))}
    except SyntaxError:
        return None
    if old_rest != new_rest or set(old_bodies) != set(new_bodies):
        return None
    changed = {key for key in old_bodies if old_bodies[key] != new_bodies[key]}
    live = [
        each for each in gc.get_objects() if type(each) is FunctionType and key_of(each.__code__) in changed
    ]
    if changed & entered or {key_of(each.__code__) for each in live} != changed:
        return None
    swap = [(each, codes[key_of(each.__code__)]) for each in live]
    return swap if all(each.__code__.co_freevars == code.co_freevars for each, code in swap) else None


def apply(swap: Swap) -> None:
    for function, code in swap:
        function.__code__ = code


def _split(path: str, source: bytes) -> Tuple[str, Dict[Key, str]]:
    """A module without the bodies of its plain functions and methods, and those bodies."""
    tree, bodies = ast.parse(source), {}
    for node in _functions(tree.body):
        if all(getattr(decorator, "id", None) in _PLAIN_DECORATORS for decorator in node.decorator_list):
            line = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
            bodies[path, node.name, line] = "\n".join(map(ast.dump, node.body))
            node.body = []
    return ast.dump(tree), bodies


def _functions(statements: List[ast.stmt]) -> Iterator[ast.FunctionDef]:
    for statement in statements:
        if isinstance(statement, ast.FunctionDef):
            yield statement
        elif isinstance(statement, ast.ClassDef):
            yield from _functions(statement.body)


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)
