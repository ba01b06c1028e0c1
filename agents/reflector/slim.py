"""The slim model: everything that the result does not need, removed at once and tried on fresh seeds."""

from dataclasses import replace
from math import ceil
from statistics import fmean

from knockout.agents.measures.vocabulary import meaning_of
from knockout.agents.reflector.pairs import clash, together
from knockout.agents.statistics.arms import gather
from knockout.agents.statistics.effects import estimate
from knockout.agents.statistics.evidence import Evidence
from knockout.agents.statistics.follow_ups import FollowUps, Measure
from knockout.agents.statistics.readings import validation_metric
from knockout.eventstore.codec import derive_id
from knockout.eventstore.projections.study import Study
from knockout.schemas.components import Hypothesis

FIRST_SEED = 1000  # far from those that a resumed main study would go on to
FEWEST_SEEDS, MOST_SEEDS = 2, 5
MOST_TRIES = 3
CLEARANCE = 3.5  # standard errors in the tolerance, for an effect of zero to very likely hold


def next_slim(study: Study, evidence: Evidence, room: int) -> Hypothesis | None:
    """The first, or the safer half of one that proved worse. None once one stands, or nothing is left."""
    members = _removable(study, evidence)
    if not members or room < 2 * FEWEST_SEEDS:
        return None
    results = FollowUps(study)
    members = _compatible(members, results)
    for _ in range(MOST_TRIES):
        name = f"slim-{derive_id([each.id for each in members])[:8]}"
        if members and name not in study.graph.hypotheses:
            first = max(FIRST_SEED, max(results.baseline.trials) + 1)
            number = min(_seeds_wanted(evidence), room // 2)
            return together(name, "slim", members, range(first, first + number))
        if not members or not _is_worse(results, results.afresh(name)):
            break
        members = members[: len(members) // 2]
    return None


def _is_worse(results: FollowUps, measure: Measure | None) -> bool:
    return measure is None or results.sign * measure.effect < -results.tolerance


def _removable(study: Study, evidence: Evidence) -> list[Hypothesis]:
    """One patch for each component that can go, the safest first."""
    gains = _validation_gains(study, evidence)
    if gains is None:
        sign, effect = 1 if evidence.higher_is_better else -1, evidence.effects.effect
        spare = [patch for patch in evidence.rows if evidence.verdict(patch) in ("negligible", "harmful")]
        gains = {patch: sign * float(effect[evidence.rows[patch]]) for patch in spare}
    inert = [patch for patch, arm in evidence.arms.items() if arm.state == "inert"]
    chosen: dict[str, Hypothesis] = {}
    for patch in (*inert, *sorted(gains, key=lambda each: -gains[each])):
        hypothesis = study.graph.hypotheses.get(patch)
        # The user's own ablation may be any change at all, and not a removal.
        if hypothesis and study.graph.components[hypothesis.component].kind != "own":
            chosen.setdefault(hypothesis.component, hypothesis)
    return list(chosen.values())


def _validation_gains(study: Study, evidence: Evidence) -> dict[str, float] | None:
    """Of the patches shown to cost no more than the tolerance there. Choosing on test data would flatter."""
    name = validation_metric(study, evidence.baseline)
    if name is None or (measure := meaning_of(name).measure) is None:
        return None
    trials = [replace(trial, value=trial.reading(name)) for trial in study.bandit.timeline.values()]
    baseline, arms = gather(study, study.graph.ablations, trials, len(trials))
    patches = [patch for patch in evidence.rows if arms[patch].values and not arms[patch].lost]
    if not patches:
        return {}
    # The same share of the baseline, since the two metrics may differ in their units.
    scale, own = abs(fmean(evidence.baseline.values.values())), abs(fmean(baseline.values.values()))
    tolerance = evidence.tolerance * own / scale if scale else 0.0
    effects = estimate(baseline, [arms[patch] for patch in patches], tolerance)
    gains = effects.effect * (1 if measure.higher_is_better else -1)
    safe = (gains - effects.margin >= -tolerance) & (effects.freedom > 0)
    return {patch: float(gain) for patch, gain, ok in zip(patches, gains, safe, strict=True) if ok}


def _compatible(members: list[Hypothesis], results: FollowUps) -> list[Hypothesis]:
    """Of two that cannot go together, the safer."""
    pairs = results.written("pair")
    costly = {frozenset(pair.parts) for pair in pairs if _is_worse(results, results.measure(pair.id))}
    kept: list[Hypothesis] = []
    for each in members:
        if not any(clash(each, other) or frozenset((each.id, other.id)) in costly for other in kept):
            kept.append(each)
    return kept


def _seeds_wanted(evidence: Evidence) -> int:
    if not evidence.rows or not evidence.tolerance:
        return FEWEST_SEEDS
    spread = float(evidence.effects.error(1, 1)[evidence.size.argmin()])
    return min(max(ceil((CLEARANCE * spread / evidence.tolerance) ** 2), FEWEST_SEEDS), MOST_SEEDS)
