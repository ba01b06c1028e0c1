"""Removes a statement, or an entry of a list of layers or transforms."""

from collections.abc import Sequence
from typing import Any

import libcst as cst
from libcst.metadata import PositionProvider

from knockout.agents.coder.operators.editing import parse, span, span_of
from knockout.schemas.components import Target


def remove_step(content: bytes, targets: Sequence[Target]) -> bytes:
    return parse(content).visit(_Remover(targets)).bytes


class _Remover(cst.CSTTransformer):
    METADATA_DEPENDENCIES = (PositionProvider,)

    def __init__(self, targets: Sequence[Target]) -> None:
        self._spans = {span(target) for target in targets}

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        if isinstance(original_node, cst.BaseSmallStatement) and span_of(self, original_node) in self._spans:
            return cst.RemoveFromParent()
        if not isinstance(original_node, cst.List | cst.Call):
            return updated_node
        field = "elements" if isinstance(original_node, cst.List) else "args"
        pairs = list(zip(getattr(original_node, field), getattr(updated_node, field), strict=True))
        staying = [new for old, new in pairs if span_of(self, old.value) not in self._spans]
        if staying and staying[-1] is not pairs[-1][1]:  # the last entry's comma says how the list ends
            staying[-1] = staying[-1].with_changes(comma=pairs[-1][1].comma)
        return updated_node.with_changes(**{field: staying})
