"""The task metrics that a run reports beside the chosen one."""

from knockout.agents.measures.vocabulary import meaning_of
from knockout.agents.statistics.arms import Arm
from knockout.eventstore.projections.study import Study

MOST_METRICS = 8


def other_metrics(study: Study, baseline: Arm) -> list[str]:
    """Those that the baseline gave on every seed, the last printed first. Times and sizes are not metrics."""
    trials = [baseline.trials[seed] for seed in baseline.values]
    assert trials[0].result is not None
    names = [each.name for each in reversed(trials[0].result.readings) if each.name != study.bandit.metric]
    metrics = [name for name in names if meaning_of(name).measure and not meaning_of(name).housekeeping]
    return [name for name in metrics if all(t.reading(name) is not None for t in trials)][:MOST_METRICS]


def validation_metric(study: Study, baseline: Arm) -> str | None:
    """The chosen metric's counterpart on validation data, or any other there. None if it is one itself."""
    chosen = meaning_of(study.bandit.metric or "")
    names = [name for name in other_metrics(study, baseline) if meaning_of(name).split == "validation"]
    if chosen.split == "validation" or not names:
        return None
    return min(names, key=lambda name: meaning_of(name).quantity != chosen.quantity)
