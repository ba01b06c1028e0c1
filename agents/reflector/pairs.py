"""Pairs that may stand in for each other: each looks small alone, and they do the same kind of job."""

from collections.abc import Sequence
from itertools import combinations, product

from msgspec.structs import astuple

from knockout.agents.statistics.evidence import Evidence
from knockout.eventstore.projections.study import Study
from knockout.schemas.components import Hypothesis, Role

MOST_PAIRS = 2
JOBS = (  # kinds of component, the likeliest to be redundant first
    {"branch", "term", "part", "block"},
    {"dropout", "weight decay", "noise", "augmentation", "label smoothing", "built-in dropout"},
)


def likely_pairs(study: Study, evidence: Evidence) -> list[Hypothesis]:
    graph, contained = study.graph, {(e.source, e.target) for e in study.graph.edges if e.kind == "contains"}
    small = [
        graph.hypotheses[patch]
        for patch, row in evidence.rows.items()
        if patch in graph.hypotheses and not evidence.arms[patch].unstable
        if evidence.size[row] <= evidence.tolerance + evidence.effects.margin[row]
    ]
    pairs: list[tuple[Hypothesis, Hypothesis]] = []
    for kinds in JOBS:
        alike = combinations((each for each in small if graph.components[each.component].kind in kinds), 2)
        pairs += sorted(alike, key=lambda pair: (not _share_a_line(*pair), -pair[0].prior - pair[1].prior))
    apart = [
        (one, other)
        for one, other in pairs
        if one.component != other.component and not clash(one, other)
        if contained.isdisjoint({(one.component, other.component), (other.component, one.component)})
    ]
    return [together(f"{one.id}+{other.id}", "pair", (one, other)) for one, other in apart[:MOST_PAIRS]]


def together(name: str, role: Role, parts: Sequence[Hypothesis], seeds: Sequence[int] = ()) -> Hypothesis:
    return Hypothesis(
        id=name,
        component=parts[0].component,
        operator="together",
        sites=(),
        change="; ".join(each.change or each.operator for each in parts),
        prior=0.0,
        role=role,
        parts=tuple(each.id for each in parts),
        seeds=tuple(seeds),
    )


def clash(one: Hypothesis, other: Hypothesis) -> bool:
    """Whether they make one expression two different things, as by dropping both sides of a sum."""
    if one.operator == other.operator == "override-argument":
        return False
    return any(a != b and astuple(a)[:5] == astuple(b)[:5] for a, b in product(one.sites, other.sites))


def _share_a_line(one: Hypothesis, other: Hypothesis) -> bool:
    return any((a.file, a.line) == (b.file, b.line) for a, b in product(one.sites, other.sites))
