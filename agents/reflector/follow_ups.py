"""What to try after the main ranking, with what is left of the budget. It is asked again after each round."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from knockout.agents.reflector.pairs import likely_pairs
from knockout.agents.reflector.slim import next_slim
from knockout.agents.statistics import budget
from knockout.agents.statistics.evidence import Evidence
from knockout.eventstore.projections.study import Study
from knockout.schemas.components import Hypothesis, Role
from knockout.schemas.events import Ranked
from knockout.schemas.findings import Finding

SEEDS = 2  # of the baseline's own, so that a follow-up costs no baseline run
MOST_SECOND_OPERATORS, MOST_CURVES, MOST_INNER_LAYERS = 3, 2, 3


def propose(study: Study, ranking: Ranked) -> list[Hypothesis]:
    if fallbacks := _fallbacks(study, ranking):
        return fallbacks
    if not study.settings.follow_ups:
        return []
    evidence, smoke = Evidence.of(study), budget.smoke_cost(study)
    room = budget.room(study, list(study.bandit.timeline.values()))
    # The slim model goes last, since it must keep one of each redundant pair, but its runs are set aside.
    slim = next_slim(study, evidence, room - smoke)
    room -= 2 * len(slim.seeds) + smoke if slim else 0
    seeds, chosen = tuple(sorted(evidence.baseline.values)[:SEEDS]), []
    for group in _questions(study, evidence, ranking):
        new = [replace(each, seeds=seeds) for each in group if each.id not in study.graph.hypotheses]
        if (cost := len(new) * (len(seeds) + smoke)) <= room:
            chosen += new
            room -= cost
    return chosen or ([slim] if slim else [])


def _fallbacks(study: Study, ranking: Ranked) -> list[Hypothesis]:
    """The next operator of each component that has no working patch. It joins the main study."""
    lacking = {study.graph.hypotheses[each].component for each in study.graph.declined}
    lacking -= {finding.id for finding in ranking.findings}
    lacking |= {finding.id for finding in ranking.findings if finding.verdict == "breaks"}
    return [
        replace(each, role="main")
        for each in study.graph.spares
        if each.role == "operator" and each.component in lacking and each.id not in study.graph.hypotheses
    ]


def _questions(study: Study, evidence: Evidence, ranking: Ranked) -> Iterator[Sequence[Hypothesis]]:
    """Most worth asking first. Each group is run whole or not at all."""
    matter = [finding for finding in ranking.findings if finding.verdict in ("needed", "harmful")]
    leaders = matter[: study.settings.top]
    yield from ([pair] for pair in likely_pairs(study, evidence))
    yield from _spares(study, leaders, "operator")[:MOST_SECOND_OPERATORS]
    yield from _spares(study, matter, "dose")[:MOST_CURVES]
    yield from (layers[:MOST_INNER_LAYERS] for layers in _spares(study, leaders, "inner")[:1])


def _spares(study: Study, findings: Sequence[Finding], role: Role) -> list[list[Hypothesis]]:
    groups = ([s for s in study.graph.spares if (s.component, s.role) == (f.id, role)] for f in findings)
    return [group for group in groups if group]
