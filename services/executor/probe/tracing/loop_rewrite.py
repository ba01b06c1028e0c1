"""Rewrites loops so that the cutter can end those that train."""

import ast
import re
from typing import Any, Iterator, List, Set

from .syntax import SCOPES, call, changed, descend, is_dotted, last_name, rebuilt

LOOPS = (ast.For, ast.While)
NO_ARGUMENTS = next(each for each in ast.walk(ast.parse("lambda: 0")) if isinstance(each, ast.arguments))
LIMIT_NAME = re.compile(r"max|limit|steps|iters|epochs", re.IGNORECASE)


class LoopRewriter:
    def __init__(self, file: str) -> None:
        self.file = file
        self.caught: Set[ast.AST] = set()  # statements that an exception is expected to end

    def visit(self, node: Any, loop: str = "") -> Any:
        """`loop` is the key of the innermost loop around the node, in its own function."""
        if isinstance(node, ast.expr) or getattr(node, "name", "") == "__del__":
            return node
        if isinstance(node, SCOPES):
            loop = ""
        if isinstance(node, ast.Try) and any(map(_expects_error, node.handlers)):
            self.caught.update(descend(node, ast.expr))
        # A generator's loop spans its consumer's training steps, yet only supplies data.
        if isinstance(node, LOOPS) and not _yields(node):
            return self._loop(node)
        result = rebuilt(node, lambda child: self.visit(child, loop))
        if loop and isinstance(node, ast.If) and not node.orelse:
            result.test = _periodic(node.test, loop)
        return result

    def _loop(self, node: Any) -> Any:
        key = f"{self.file}:{node.lineno}"
        result = rebuilt(node, lambda child: self.visit(child, key))
        way_out = ast.Constant(value=True) if node in self.caught else _can_exit(node)
        can_exit = ast.Lambda(args=NO_ARGUMENTS, body=way_out)
        if isinstance(node, ast.For):
            result.iter = call("each", node.iter, key, node.iter, can_exit)
            return result
        result.test = call("again", node.test, key, node.test)
        entry = call("enter", node, key, can_exit if _is_literal(node.test) else None)
        block = ast.If(test=ast.Constant(value=True), body=[ast.Expr(value=entry), result], orelse=[])
        return ast.copy_location(block, node)


def _expects_error(handler: ast.ExceptHandler) -> bool:
    return handler.type is not None and last_name(_plain(handler.type)) != "KeyboardInterrupt"


def _yields(loop: ast.AST) -> bool:
    return any(isinstance(each, (ast.Yield, ast.YieldFrom)) for each in descend(loop, SCOPES))


def _is_literal(node: ast.AST) -> bool:
    return type(node).__name__ in ("Constant", "NameConstant", "Num")


def _plain(node: Any) -> Any:
    """An expression as it was written, where it has been given a traced twin."""
    return node.body if isinstance(node, ast.IfExp) else node


def _periodic(test: ast.expr, loop: str) -> ast.expr:
    """Makes `step % 500 == 0` true in the last pass, since it often guards the only evaluation."""
    if isinstance(test, ast.BoolOp):
        return changed(test, values=[_periodic(each, loop) for each in test.values])
    if isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.Eq):
        left = _plain(test.left)
        if isinstance(left, ast.BinOp) and isinstance(left.op, ast.Mod):
            return call("due", test, loop, test)
    return test


def _can_exit(loop: ast.AST) -> ast.expr:
    """An expression that is false if every way out of the loop is switched off, or there is none."""
    ways = [_joined(ast.And(), True, switches) for switches in _exits(loop, [], True)]
    return _joined(ast.Or(), False, ways)


def _joined(operator: ast.boolop, empty: bool, values: List[ast.expr]) -> ast.expr:
    start = ast.Constant(value=empty)
    return ast.BoolOp(op=operator, values=[start, *values]) if values else start


def _exits(node: ast.AST, switches: List[ast.expr], breaks: bool) -> Iterator[List[ast.expr]]:
    """For each way out, the settings that must hold: `max_steps >= 0` of `max_steps >= 0 and ...`."""
    for child in ast.iter_child_nodes(node):
        held = switches
        if isinstance(node, ast.If) and isinstance(node.test, ast.BoolOp) and child in node.body:
            conjuncts = node.test.values if isinstance(node.test.op, ast.And) else []
            held = switches + [each for each in conjuncts if _is_switch(each)]
        leaves = isinstance(child, ast.Call) and last_name(child.func) in ("exit", "quit")
        if leaves or isinstance(child, (ast.Return, ast.Raise)) or (breaks and isinstance(child, ast.Break)):
            yield held
        elif not isinstance(child, SCOPES):
            yield from _exits(child, held, breaks and not isinstance(child, LOOPS))


def _is_switch(test: ast.expr) -> bool:
    if isinstance(test, ast.Compare):
        limit = test.comparators[0]
        value = getattr(limit, "operand", limit)
        if not _is_literal(value) or ast.literal_eval(limit) not in (None, 0, -1):
            return False
        test = test.left
    setting = _plain(test)
    return is_dotted(setting) and bool(LIMIT_NAME.search(last_name(setting)))
