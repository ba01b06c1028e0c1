"""Rewrites a module so that its expressions report their operands and results.

`f(x)` becomes `f(x) if KEY in spent else done(KEY, note(KEY, "callee", f)(note(KEY, "0", x)))`.
The call is still made from the program's own frame, and a spent site costs one set look-up.
"""

import ast
from typing import Any, Dict, List

from .loop_rewrite import LoopRewriter
from .syntax import SCOPES, call, changed, descend, is_dotted, last_name, rebuilt, runtime

# Python 3.6 and 3.7 give no end positions, so a site is known by its rank among these, depth first.
EXPRESSIONS = (ast.Call, ast.BinOp, ast.UnaryOp, ast.Subscript, ast.Attribute)
SITES = (*EXPRESSIONS, ast.AugAssign, ast.Assign)


def instrument(tree: ast.Module, file: str) -> ast.Module:
    if any(_imports_numba(node) for node in descend(tree, ast.expr)):
        return tree  # it compiles bytecode, and would reject ours
    rewritten = LoopRewriter(file).visit(_Rewriter(tree, file).visit(tree))
    module: ast.Module = ast.fix_missing_locations(rewritten)
    return module


def _imports_numba(node: ast.AST) -> bool:
    module = node.name if isinstance(node, ast.alias) else getattr(node, "module", None)
    return str(module).split(".")[0] == "numba"


class _Rewriter:
    def __init__(self, tree: ast.Module, file: str) -> None:
        sites = (node for node in descend(tree) if isinstance(node, SITES))
        self.keys: Dict[ast.AST, str] = {node: f"{file}:{rank}" for rank, node in enumerate(sites)}
        self.function = ""

    def visit(self, node: Any) -> Any:
        if isinstance(node, SCOPES):
            return self._scope(node)
        if isinstance(node, ast.JoinedStr) or type(node).__name__ == "TypeAlias":
            return node
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "resize":
            owner = call("release", node, node.func.value)  # type: ignore[attr-defined]
            return changed(node, func=changed(node.func, value=owner))
        if _is_traced(node):
            fast = ast.IfExp(test=self._spent(node), body=node, orelse=self._trace(node))
            return ast.copy_location(fast, node)
        if isinstance(node, ast.AugAssign) and is_dotted(node.target):
            return self._update(node, node.target)
        if isinstance(node, ast.Assign):
            target = node.targets[0]
            if len(node.targets) == 1 and isinstance(target, ast.Subscript) and is_dotted(target.value):
                return self._update(node, target.value)
        if isinstance(node, ast.Return) and node.value and _may_be_differentiated(self.function):
            return changed(node, value=call("returned", node, self.function, self.visit(node.value)))
        return rebuilt(node, self.visit)

    def _scope(self, node: Any) -> Any:
        name = getattr(node, "name", "")
        if name == "__del__":  # it may run after the builtins are gone
            return node
        outer, self.function = self.function, name
        result = rebuilt(node, self.visit)
        self.function = outer
        return result

    def _spent(self, node: ast.AST) -> ast.expr:
        key = ast.Constant(value=self.keys[node])
        return ast.Compare(left=key, ops=[ast.In()], comparators=[runtime("spent")])

    def _note(self, site: ast.AST, slot: str, operand: Any) -> Any:
        if isinstance(operand, ast.Starred):
            return changed(operand, value=self._note(site, "*", operand.value))
        value = self._trace(operand) if _is_traced(operand) else self.visit(operand)
        return call("note", operand, self.keys[site], slot, value)

    def _trace(self, node: Any) -> ast.expr:
        key = self.keys[node]
        if isinstance(node, ast.Call):
            function = node.func
            if isinstance(function, ast.Attribute):
                method = changed(function, value=self._note(node, "self", function.value))
                callee = call("note", function, key, "callee", method)
            else:
                callee = self._note(node, "callee", function)
            arguments = [self._note(node, str(rank), each) for rank, each in enumerate(node.args)]
            keywords = [changed(k, value=self._note(node, k.arg or "**", k.value)) for k in node.keywords]
            traced: Any = changed(node, func=callee, args=arguments, keywords=keywords)
        elif isinstance(node, ast.BinOp):
            left, right = self._note(node, "0", node.left), self._note(node, "1", node.right)
            traced = changed(node, left=left, right=right)
        elif isinstance(node, ast.UnaryOp):
            traced = changed(node, operand=self._note(node, "0", node.operand))
        elif isinstance(node, ast.Subscript):
            traced = changed(node, value=self._note(node, "self", node.value), slice=self.visit(node.slice))
        else:
            traced = changed(node, value=self._note(node, "self", node.value))
        return call("done", node, key, traced)

    def _update(self, node: Any, target: ast.expr) -> ast.stmt:
        """`x += y` or `x[i] = y`, with `x` read before and after."""
        key, current = self.keys[node], changed(target, ctx=ast.Load())
        traced: List[ast.stmt] = [
            ast.Expr(value=call("note", node, key, "0", current)),
            changed(node, value=self._note(node, "1", node.value)),
            ast.Expr(value=call("done", node, key, current)),
        ]
        return ast.copy_location(ast.If(test=self._spent(node), body=[node], orelse=traced), node)


def _is_traced(node: ast.AST) -> bool:
    if not isinstance(node, EXPRESSIONS) or not isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
        return False
    if isinstance(node, ast.Call) and last_name(node.func) == "super":
        return False
    return any(isinstance(each, ast.Name) for each in descend(node))


def _may_be_differentiated(function: str) -> bool:
    return function in ("training_step", "forward") or "loss" in function.lower()
