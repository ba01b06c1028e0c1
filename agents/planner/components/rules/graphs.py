"""Propagation over a graph, and the self-loops added to it."""

import ast
import re
from collections.abc import Iterator

from knockout.agents.planner.components.candidate import Candidate
from knockout.agents.planner.components.flow import Flow, Step
from knockout.agents.planner.components.source import name_of

GRAPH_NAME = re.compile(r"adj|support|laplacian|graph", re.IGNORECASE)


def propagation(flow: Flow) -> Iterator[Candidate]:
    for code, steps in flow.by_site.items():
        slots = factor_slots(steps[0])
        if slots and all(_propagates(step, *slots) for step in steps):
            yield Candidate(
                name="graph propagation",
                kind="propagation",
                operator="skip-call",
                change=f"skip {code.text}",
                prior=0.9,
                targets=[code.target(code.operand(slots[1]))],
                steps=steps,
            )


def message_passing(flow: Flow) -> Iterator[Candidate]:
    """A layer that is given a list of edges, as in PyTorch Geometric, is given none."""
    for code, steps in flow.by_site.items():
        step = steps[0]
        edges, argument = step.operand("1"), code.operand("1")
        if not (edges and argument and step.value.weights and len(step.operands) == 2) or step.inner:
            continue
        if "int" in edges.value.dtype and len(edges.shape or ()) == 2 and (edges.shape or ())[0] == 2:
            yield Candidate(
                name="graph propagation",
                kind="propagation",
                operator="no-edges",
                change="give the layers no edges",
                prior=0.9,
                targets=[code.at(argument).target()],
                steps=steps,
            )


def self_loops(flow: Flow) -> Iterator[Candidate]:
    for code, (step, *others) in flow.by_site.items():
        for loops, graph in (("0", "1"), ("1", "0")):
            identity, matrix = step.operand(loops), step.operand(graph)
            if not (
                step.does(ast.Add) and identity and matrix and identity.origin.callee in ("eye", "identity")
            ):
                continue
            if matrix.from_input and not matrix.learned and isinstance(code.node, ast.BinOp):
                yield Candidate(
                    name="self-loops",
                    kind="preprocessing",
                    operator="drop-term",
                    change=f"drop {ast.unparse(code.operand(loops) or code.node)}",
                    prior=0.5,
                    targets=[code.target(code.operand(graph))],
                    steps=[step, *others],
                )


def factor_slots(step: Step) -> tuple[str, str] | None:
    """Where the left and right factors of a matrix product are."""
    if not step.is_product or isinstance(step.node, ast.AugAssign):
        return None
    return ("self", "0") if step.operand("self") else ("0", "1")


def is_diagonal(step: Step) -> bool:
    return step.origin.callee in ("diag", "diags", "diags_array", "diagflat", "diag_embed")


def _propagates(step: Step, left: str, right: str) -> bool:
    graph, signal = step.operand(left), step.operand(right)
    if not (graph and signal and step.code) or graph.learned or not graph.from_input or is_diagonal(graph):
        return False
    if signal.origin.value.parameter or (signal.is_square and not signal.learned):
        return False
    if graph.shape is None or None in graph.shape:  # a placeholder
        return bool(GRAPH_NAME.search(name_of(step.code.operand(left))))
    return graph.is_square and signal.shape == step.shape
