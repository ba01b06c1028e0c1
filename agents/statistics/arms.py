"""Trials sorted by patch, and whether each patch's trials can be measured at all."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from knockout.eventstore.projections.bandit import Trial
from knockout.eventstore.projections.study import Study
from knockout.schemas.runs import BASELINE

State = Literal["untried", "measured", "inert", "breaks", "not-loaded"]

MATCHES_OF_A_LONE_METRIC = 3
SEEDS_TO_COLLAPSE = 3
TIMING = re.compile(
    r"\b(\w*time\w*|elapsed|duration|took|eta|speed|throughput|latency|wall|it s|s it"
    r"|ms|s|secs?|seconds?|mins|minutes?|hours?)\b"
)


@dataclass(slots=True)
class Arm:
    """The trials of one patch, or of the baseline."""

    trials: dict[int, Trial] = field(default_factory=dict)  # by seed, finished or not
    values: dict[int, float] = field(default_factory=dict)
    lost: list[Trial] = field(default_factory=list)  # failed, diverged or gave no metric
    pending: int = 0
    state: State = "untried"
    identical: bool = False  # to the baseline, on every seed so far
    unstable: bool = False  # it lost a seed that the baseline did not

    @property
    def finished(self) -> int:
        return len(self.trials) - self.pending

    def is_confirming(self, seeds: Sequence[int]) -> bool:
        """Whether a confirmation's run on one of these seeds is still in flight."""
        over = self.values.keys() | {trial.seed for trial in self.lost}
        return any(
            self.trials[seed].purpose == "confirm" for seed in (self.trials.keys() - over) & set(seeds)
        )


def gather(study: Study, trials: Sequence[Trial], known: int) -> tuple[Arm, dict[str, Arm]]:
    """The baseline's arm and each patch's. Trials after the first `known` count as in flight."""
    arms = {patch: Arm() for patch in (BASELINE, *study.graph.patches)}
    for position, trial in enumerate(trials):
        arm = arms[trial.patch]
        arm.trials[trial.seed] = trial
        if position >= known or trial.result is None:
            arm.pending += 1
        elif trial.value is None:
            arm.lost.append(trial)
        else:
            arm.values[trial.seed] = trial.value
    baseline = arms.pop(BASELINE)
    for patch, arm in arms.items():
        if arm.values or arm.lost:
            _classify(arm, baseline, patched_file(study, patch))
    return baseline, arms


def patched_file(study: Study, patch: str) -> str:
    return study.graph.components[study.graph.patches[patch].component].site.file


def outcome(trial: Trial) -> object:
    """What two runs share if they trained the same model."""
    assert trial.result is not None
    return trial.value, trial.result.fingerprint or _readings(trial)


def _classify(arm: Arm, baseline: Arm, file: str) -> None:
    if arm.lost:
        excused = {trial.seed for trial in baseline.lost}
        lost = sum(trial.seed not in excused for trial in arm.lost)
        arm.unstable = lost > 0
        if lost >= len(arm.values):
            arm.state = "breaks"
            return
    first = arm.trials[next(iter(arm.values))]
    assert first.result is not None
    if file.endswith(".py") and file not in first.result.loaded:
        arm.state = "not-loaded"
        return
    arm.state = "measured"
    if first.value == baseline.values.get(first.seed) and not arm.unstable:
        shared = [seed for seed in arm.values if seed in baseline.values]
        arm.identical = all(outcome(arm.trials[seed]) == outcome(baseline.trials[seed]) for seed in shared)
        if arm.identical and (len(shared) >= MATCHES_OF_A_LONE_METRIC or _one_match_is_proof(baseline)):
            arm.state = "inert"


def _one_match_is_proof(baseline: Arm) -> bool:
    """A coarse score can match by chance, unlike the parameters or two readings that vary by seed."""
    trials = [baseline.trials[seed] for seed in baseline.values][:MATCHES_OF_A_LONE_METRIC]
    if trials[0].result and trials[0].result.fingerprint:
        return True
    others = [{value for _, value in _readings(trial)} - {trial.value} for trial in trials]
    return len({frozenset(each) for each in others}) == len(trials) > 1


def _readings(trial: Trial) -> frozenset[tuple[str, float | None]]:
    assert trial.result is not None
    return frozenset((r.name, r.value) for r in trial.result.readings if not TIMING.search(r.name))
