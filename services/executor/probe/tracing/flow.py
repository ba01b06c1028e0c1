"""The data flow of a run: which evaluation made each live array, and from what."""

import itertools
import weakref
from typing import Any, Dict, Iterable, List, Optional, Tuple

from . import values


class Node:
    """One array, as one evaluation of a site left it. The fields are those of `schemas.trace.Value`."""

    __slots__ = ("facts", "id", "inner", "operands", "version")

    def __init__(self, number: int, array: Any) -> None:
        self.id = number
        self.facts = values.describe(array)
        self.version = values.version(array)
        self.operands: List[Tuple[str, Node]] = []
        self.inner: Optional[Node] = None

    def resembles(self, other: "Node") -> bool:
        """Whether it could be a selection of the other's rows."""
        mine, theirs = ((each.facts["dtype"], (each.facts["shape"] or [])[1:]) for each in (self, other))
        return mine == theirs and not self.facts["learned"]


class Flow:
    def __init__(self) -> None:
        self._numbers = itertools.count()
        self._live: Dict[int, Tuple[Any, Node]] = {}

    def now(self) -> int:
        return next(self._numbers)

    def find(self, array: Any) -> Optional[Node]:
        entry = self._live.get(id(array))
        return entry[1] if entry and entry[0]() is array else None

    def add(self, array: Any) -> Node:
        node, address, live = Node(self.now(), array), id(array), self._live
        live[address] = weakref.ref(array, lambda _: live.pop(address, None)), node
        return node

    def node(self, array: Any) -> Node:
        found = self.find(array)
        if found is None:
            found = self.add(array)
            found.facts["parameter"] |= values.is_differentiated(array)  # JAX has no class for them
        return found

    def forget(self, array: Any) -> None:
        self._live.pop(id(array), None)


def export(roots: Iterable[Node]) -> List[Dict[str, Any]]:
    """The roots and all that they were made from, oldest first."""
    found: Dict[int, Dict[str, Any]] = {}
    stack = list(roots)
    while stack:
        node = stack.pop()
        if node.id not in found:
            operands = [(slot, each.id) for slot, each in node.operands]
            inner = node.inner.id if node.inner else None
            found[node.id] = dict(node.facts, id=node.id, operands=operands, inner=inner)
            stack.extend(each for _, each in node.operands)
            stack.extend([node.inner] if node.inner else [])
    return [found[number] for number in sorted(found)]
