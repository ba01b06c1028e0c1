"""Reasons to trust a ranking less. Each gives one sentence or two, or None where it does not apply."""

from collections.abc import Callable, Sequence

from knockout.agents.statistics.evidence import Evidence
from knockout.eventstore.projections.study import Study
from knockout.schemas.events import Ranked
from knockout.schemas.findings import Finding
from knockout.schemas.runs import BASELINE

MOST_NAMES = 3


def names(findings: Sequence[Finding]) -> str:
    words = [finding.component for finding in findings[:MOST_NAMES]]
    if len(findings) > MOST_NAMES:
        words.append(f"{len(findings) - MOST_NAMES} more")
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))


def _baseline_differs(study: Study, ranking: Ranked) -> str | None:
    baseline = ranking.baseline
    if baseline.verdict != "differs":
        return None
    return (
        f"The baseline differs from the claimed {baseline.claim:g}, so the authors' effects may differ too."
    )


def _seeds_do_not_differ(study: Study, ranking: Ranked) -> str | None:
    values = ranking.baseline.values
    if len(values) == 1:
        return "The baseline ran on one seed, which says nothing of its noise."
    if len(set(values.values())) > 1:
        return None
    return (
        f"The baseline scored the same on all {len(values)} seeds. Unless the experiment is deterministic "
        "or the metric coarse, the seed is not reaching it and the intervals are too narrow."
    )


def _seed_does_not_repeat(study: Study, ranking: Ranked) -> str | None:
    assert study.reproduced is not None
    if study.reproduced.repeats is None:
        return "The budget left no run to check that one seed gives one result."
    if study.reproduced.repeats:
        return None
    return "One seed gave two results, so runs do not repeat exactly and an inert component may go unnoticed."


def _unresolved_leaders(study: Study, ranking: Ranked) -> str | None:
    leaders = [f for f in ranking.findings[: study.settings.top] if f.verdict == "unresolved" and f.effect]
    if not leaders:
        return None
    return f"Among the leaders, there is no verdict on {names(leaders)}. A larger `--budget` may give one."


def _never_run(study: Study, ranking: Ranked) -> str | None:
    arms, patches = Evidence.of(study).arms, study.graph.ablations.values()
    waiting = {patch.component for patch in patches if arms[patch.id].state in ("untested", "untried")}
    untried = [f for f in ranking.findings if f.id in waiting and not f.runs]
    return (
        f"The budget ended before {names(untried)} could run, so the ranking is partial." if untried else None
    )


def _lost_seeds(study: Study, ranking: Ranked) -> str | None:
    unstable = [
        finding
        for finding in ranking.findings
        if finding.effect is not None
        if any(None in each.values.values() for each in finding.operators if each.patch == finding.patch)
    ]
    if not unstable:
        return None
    return (
        f"Some seeds diverged or failed without {names(unstable)}. Such an effect rests on the other seeds."
    )


def _lost_baseline_seeds(study: Study, ranking: Ranked) -> str | None:
    trials = study.bandit.trials.values()
    seeds = [str(trial.seed) for trial in trials if trial.patch == BASELINE and trial.value is None]
    if not seeds:
        return None
    return f"The baseline itself diverged or failed on seed {', '.join(seeds)}. Its mean is that of the rest."


def _scope(study: Study, ranking: Ranked) -> str | None:
    if not ranking.findings:
        return None
    pairs = ", apart from the likeliest pairs" if ranking.interactions else ""
    return (
        "Effects hold for these hyperparameters and this split. "
        f"Components were removed one at a time{pairs}, "
        "so two that stand in for each other can both look negligible."
    )


DOUBTS: tuple[Callable[[Study, Ranked], str | None], ...] = (
    _baseline_differs,
    _seeds_do_not_differ,
    _seed_does_not_repeat,
    _unresolved_leaders,
    _never_run,
    _lost_seeds,
    _lost_baseline_seeds,
    _scope,
)
