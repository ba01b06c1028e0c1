"""Where the component graph's boxes and arrows go: one row each, in the order that data reaches them."""

import heapq
from collections import defaultdict
from dataclasses import dataclass

from knockout.eventstore.projections.graph import Graph
from knockout.schemas.components import Component

BOX_WIDTH, BOX_HEIGHT = 330, 28
_GAP, _INSET, _DEEPEST = 16, 7, 4
_WIDEST_ARC = 84


@dataclass
class Box:
    component: Component
    x: int
    y: int
    width: int
    height: int = BOX_HEIGHT  # with the boxes inside it


@dataclass
class Drawing:
    boxes: list[Box]  # each before those that it contains
    arrows: list[str]  # SVG paths
    apart: list[Component]  # on no edge
    width: int
    height: int


def draw(graph: Graph) -> Drawing:
    edges = [e for e in sorted(graph.edges) if e.source in graph.components and e.target in graph.components]
    linked = {end for edge in edges for end in (edge.source, edge.target)}
    feeds = [(edge.source, edge.target) for edge in edges if edge.kind == "feeds"]
    contains = [(edge.source, edge.target) for edge in edges if edge.kind == "contains"]
    # A container's result is ready only after everything in it.
    before = feeds + [(inner, outer) for outer, inner in contains]
    children = _nesting(_flow_order([each for each in graph.components if each in linked], before), contains)
    boxes: dict[str, Box] = {}

    def place(parent: str | None, depth: int, y: int) -> int:
        inset = _INSET * min(depth, _DEEPEST)
        for child in children[parent]:
            box = boxes[child] = Box(graph.components[child], inset, y, BOX_WIDTH - 2 * inset)
            if children[child]:
                box.height = place(child, depth + 1, y + BOX_HEIGHT + 2) + _INSET - y
            y += box.height + _GAP
        return y - _GAP

    height = max(place(None, 0, 0), 0)
    return Drawing(
        boxes=list(boxes.values()),
        arrows=[_arrow(boxes[source], boxes[target]) for source, target in feeds],
        apart=[component for component in graph.components.values() if component.id not in linked],
        width=BOX_WIDTH + _WIDEST_ARC,
        height=height,
    )


def _flow_order(nodes: list[str], feeds: list[tuple[str, str]]) -> list[str]:
    """Each after what feeds it. A loop, as repeated layers make, is entered where least is missing."""
    places = {node: place for place, node in enumerate(nodes)}
    waiting, fed = dict.fromkeys(nodes, 0), defaultdict(list)
    for source, target in feeds:
        waiting[target] += 1
        fed[source].append(target)
    queue = sorted((waiting[node], places[node], node) for node in nodes)
    ranks: dict[str, int] = {}
    while queue:
        node = heapq.heappop(queue)[-1]
        if node not in ranks:
            ranks[node] = len(ranks)
            for target in fed[node]:
                waiting[target] -= 1
                heapq.heappush(queue, (waiting[target], places[target], target))
    return list(ranks)


def _nesting(order: list[str], contains: list[tuple[str, str]]) -> dict[str | None, list[str]]:
    """Each under its smallest container, in the order given."""
    contents, containers = defaultdict(set), defaultdict(list)
    for outer, inner in contains:
        contents[outer].add(inner)
        containers[inner].append(outer)
    parents: dict[str, str] = {}

    def lies_in(node: str | None, other: str) -> bool:
        while node not in (None, other):
            node = parents.get(node or "")
        return node == other

    children: dict[str | None, list[str]] = defaultdict(list)
    for node in order:
        if outers := [outer for outer in containers[node] if not lies_in(outer, node)]:
            parents[node] = min(outers, key=lambda outer: len(contents[outer]))
        children[parents.get(node)].append(node)
    return children


def _arrow(source: Box, target: Box) -> str:
    if source.y + source.height + _GAP == target.y:
        return f"M{BOX_WIDTH // 2} {target.y - _GAP}V{target.y - 1}"
    start, end = source.y + BOX_HEIGHT // 2 + 5, target.y + BOX_HEIGHT // 2 - 5
    span = abs(end - start)
    reach = BOX_WIDTH + round(16 + _WIDEST_ARC * span / (span + 220))
    return (
        f"M{source.x + source.width} {start}C{reach} {start} {reach} {end} "
        f"{BOX_WIDTH + 7} {end}H{target.x + target.width + 1}"
    )
