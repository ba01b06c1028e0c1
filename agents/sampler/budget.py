"""How many runs a study can still afford, and how many one patch is worth."""

from collections.abc import Sequence
from math import ceil

from knockout.eventstore.projections.bandit import Trial
from knockout.eventstore.projections.study import Study
from knockout.schemas.events import CostEstimated

RUNS_A_PATCH = 6
OVERHEAD = 0.1  # seconds a run, around the command itself
# With no budget set, a small study is thorough and a large one thrifty.
DEFAULT_EFFORT = 90
LEAST_DEPTH, MOST_DEFAULT_DEPTH = 3, 10


def room(study: Study, trials: Sequence[Trial]) -> int:
    """Runs that may still be requested after these trials."""
    assert study.reproduced is not None
    budget = study.settings.budget
    limits = []
    if budget.runs is not None:
        limits.append(budget.runs - (len(study.runs) - len(study.bandit.trials)) - len(trials))
    if budget.seconds is not None:
        turns = int((budget.seconds - study.elapsed) / run_seconds(study))
        limits.append(turns * study.settings.jobs - sum(trial.result is None for trial in trials))
    default = RUNS_A_PATCH * len(study.graph.patches) + len(study.reproduced.runs) - len(trials)
    return max(0, min(limits, default=default))


def depth(study: Study, total: int) -> int:
    """The runs that one patch's verdict is worth, in a study that can afford `total`."""
    patches, budget = max(len(study.graph.patches), 1), study.settings.budget
    default = min(max(DEFAULT_EFFORT // patches, LEAST_DEPTH), MOST_DEFAULT_DEPTH)
    if budget.runs is None and budget.seconds is None:
        return default
    return max(default, 2 * total // patches)


def run_seconds(study: Study) -> float:
    seconds = [
        trial.result.seconds
        for trial in study.bandit.trials.values()
        if trial.result and not trial.result.failure
    ]
    return sum(seconds) / len(seconds) + OVERHEAD


def estimate(study: Study) -> CostEstimated:
    trials = list(study.bandit.trials.values())
    further = room(study, trials) if study.graph.patches else 0
    turns = ceil((further + sum(trial.result is None for trial in trials)) / study.settings.jobs)
    return CostEstimated(runs=len(study.runs) + further, seconds=round(turns * run_seconds(study), 1))
