"""Which components contain which, and which feed which."""

from collections import defaultdict
from collections.abc import Mapping

from knockout.agents.planner.components.candidate import Candidate
from knockout.agents.planner.components.flow import Flow, Step
from knockout.schemas.components import Edge


def edges(flow: Flow, candidates: Mapping[str, Candidate]) -> tuple[Edge, ...]:
    owners: dict[Step, set[str]] = defaultdict(set)
    for identity, candidate in candidates.items():
        for step in candidate.steps:
            owners[step].add(identity)
    contains = {
        (outer, inner)
        for step, inners in owners.items()
        for caller in step.callers
        for outer in owners.get(caller, ())
        for inner in inners
    }
    contains |= {
        (outer, inner)
        for outer, whole in candidates.items()
        for inner, part in candidates.items()
        if set(part.targets) < set(whole.targets)
    }
    feeds: set[tuple[str, str]] = set()
    nearest: dict[Step, set[str]] = {}  # the last components that each value came through
    for step in flow.steps:
        upstream = {each for parent in step.parents for each in nearest[parent]}
        feeds.update((source, target) for source in upstream for target in owners.get(step, ()))
        nearest[step] = owners.get(step) or upstream
    found = [Edge("contains", outer, inner) for outer, inner in contains]
    found += [Edge("feeds", source, target) for source, target in feeds if (target, source) not in contains]
    return tuple(sorted(edge for edge in found if edge.source != edge.target))
