"""Building blocks for rewriting a syntax tree, the same on every Python from 3.6."""

import ast
import copy
from typing import Any, Callable, Iterator, TypeVar

RUNTIME = "__knockout__"  # a builtin; the trailing underscores keep classes from mangling it
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
# What compiles differently, or not at all, once it holds a call.
UNTOUCHED = frozenset(["annotation", "returns", "decorator_list", "pattern", "type_params"])

Node = TypeVar("Node", bound=ast.AST)


def runtime(name: str) -> ast.expr:
    return ast.Attribute(value=ast.Name(id=RUNTIME, ctx=ast.Load()), attr=name, ctx=ast.Load())


def call(name: str, at: ast.AST, *arguments: Any) -> ast.expr:
    """A call of the runtime, placed where `at` is."""
    values = [each if isinstance(each, ast.expr) else ast.Constant(value=each) for each in arguments]
    return ast.copy_location(ast.Call(func=runtime(name), args=values, keywords=[]), at)


def changed(node: Node, **fields: Any) -> Node:
    duplicate = copy.copy(node)
    for name, value in fields.items():
        setattr(duplicate, name, value)
    return duplicate


def rebuilt(node: Node, visit: Callable[[Any], Any]) -> Node:
    """A copy with each child visited. The original stays whole, to be the fast path."""
    fields = {}
    for name, value in ast.iter_fields(node):
        if name in UNTOUCHED:
            continue
        if isinstance(value, ast.AST):
            fields[name] = visit(value)
        elif isinstance(value, list):
            fields[name] = [visit(each) if isinstance(each, ast.AST) else each for each in value]
    return changed(node, **fields)


def descend(node: ast.AST, stop: Any = ()) -> Iterator[ast.AST]:
    """The nodes below this one, depth first, without entering those of the types in `stop`."""
    stack = list(ast.iter_child_nodes(node))[::-1]
    while stack:
        child = stack.pop()
        yield child
        if not isinstance(child, stop):
            stack.extend(list(ast.iter_child_nodes(child))[::-1])


def last_name(node: ast.AST) -> str:
    return str(getattr(node, "attr", None) or getattr(node, "id", ""))


def is_dotted(node: ast.AST) -> bool:
    """Whether it is a name such as `self.loss`, which is safe to evaluate once more."""
    return isinstance(node, ast.Name) or (isinstance(node, ast.Attribute) and is_dotted(node.value))
