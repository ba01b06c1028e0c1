"""Applies a change at each target in a Python file, and leaves every other byte as it was."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import libcst as cst
from libcst.metadata import MetadataWrapper, ParentNodeProvider, PositionProvider

from knockout.schemas.components import Site, Target

Operator = Callable[[bytes, Sequence[Target]], bytes]
Span = tuple[int, int, int, int]

ATOMS = (cst.Name, cst.Attribute, cst.Call, cst.Subscript, cst.BaseNumber, cst.List)
BINDING = (cst.BinaryOperation, cst.UnaryOperation, cst.Attribute, cst.Subscript, cst.Call, cst.Comparison)
EMPTY = cst.Module([])


@dataclass
class Place:
    node: Any  # with the changes inside it made
    parent: cst.CSTNode
    kept: cst.BaseExpression | None
    value: str

    def becomes(self, new: cst.BaseExpression) -> cst.BaseExpression:
        """`new`, in the brackets that it needs to stand here."""
        if self.node.lpar and not new.lpar:
            return new.with_changes(lpar=self.node.lpar, rpar=self.node.rpar)
        binds = isinstance(self.parent, BINDING) and not isinstance(self.node, cst.BinaryOperation)
        breaks = "\n" in code(new) and not isinstance(self.parent, cst.Arg | cst.Element)
        return bracketed(new) if breaks or (binds and not isinstance(new, ATOMS)) else new


Change = Callable[[Place], cst.CSTNode | cst.RemovalSentinel]


def code(node: cst.CSTNode) -> str:
    return EMPTY.code_for_node(node)


def bracketed(node: cst.BaseExpression) -> cst.BaseExpression:
    return node if node.lpar else node.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])


def atom(node: cst.BaseExpression) -> cst.BaseExpression:
    return node if isinstance(node, ATOMS) else bracketed(node)


def at_each_target(change: Change) -> Operator:
    return lambda content, targets: parse(content).visit(Editor(change, targets)).bytes


@lru_cache(maxsize=16)
def parse(content: bytes) -> MetadataWrapper:
    """Cached with its positions, since most of a study's patches change the same few files."""
    return MetadataWrapper(cst.parse_module(content), unsafe_skip_copy=True)


class Editor(cst.CSTTransformer):
    METADATA_DEPENDENCIES = (PositionProvider, ParentNodeProvider)

    def __init__(self, change: Change, targets: Sequence[Target]) -> None:
        self._change = change
        self._targets = {span(target): target for target in targets}
        self._done: dict[Span, cst.BaseExpression] = {}

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        result = updated_node
        if _is_idle(updated_node) and not _is_idle(original_node):
            return cst.RemoveFromParent()
        if not isinstance(original_node, cst.BaseExpression | cst.BaseSmallStatement):
            return result
        here = span_of(self, original_node)
        parent = self.get_metadata(ParentNodeProvider, original_node)
        if (target := self._targets.get(here)) and not isinstance(original_node, cst.Expr):
            kept = self._done[span(target.kept)] if target.kept else None
            result = self._change(Place(updated_node, parent, kept, target.value))
        if isinstance(result, cst.BaseExpression):
            self._done[here] = result
        return result


def _is_idle(line: cst.CSTNode) -> bool:
    """Whether it is `x = x`, with no comment or blank line that would go with it."""
    match line:
        case cst.SimpleStatementLine([cst.Assign([cst.AssignTarget(cst.Name(left))], cst.Name(right))], []):
            return left == right and not line.trailing_whitespace.comment
    return False


def span_of(visitor: cst.CSTTransformer, node: cst.CSTNode) -> Span:
    where = visitor.get_metadata(PositionProvider, node)
    start, end = where.start, where.end
    if isinstance(node, cst.Tuple | cst.GeneratorExp) and node.lpar:  # `ast` counts their brackets in
        start = visitor.get_metadata(PositionProvider, node.lpar[-1]).start
        end = visitor.get_metadata(PositionProvider, node.rpar[0]).end
    return start.line, start.column, end.line, end.column


def span(site: Site) -> Span:
    return site.line, site.column, site.end_line, site.end_column
