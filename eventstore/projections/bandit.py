"""The bandit state: each arm's trials, and the confirmations planned over them."""

from dataclasses import dataclass, field

from knockout.schemas.events import (
    Body,
    ConfirmationPlanned,
    PatchesWritten,
    Reproduced,
    RunFinished,
    RunRequested,
    SamplingStopped,
    StudyResumed,
)
from knockout.schemas.runs import Purpose

DIVERGED = 1e50  # as good as infinite, and past what a variance can be taken of


@dataclass
class Trial:
    patch: str
    seed: int
    purpose: Purpose
    informed_by: int = 0  # how many of the first trials' results went into choosing it
    result: RunFinished | None = None  # None while in flight
    value: float | None = None  # None in flight, and where the run failed, diverged or gave no metric


@dataclass
class Bandit:
    metric: str | None = None
    priors: dict[str, float] = field(default_factory=dict)  # by patch
    trials: dict[str, Trial] = field(default_factory=dict)  # by run, in the order requested
    confirmations: list[ConfirmationPlanned] = field(default_factory=list)
    stopped: str | None = None

    def apply(self, body: Body) -> None:
        match body:
            case PatchesWritten():
                self.priors |= {patch.id: patch.prior for patch in body.patches}
                self.stopped = None if body.patches else self.stopped
            case RunRequested():
                self.trials[body.run] = Trial(body.patch, body.seed, body.purpose, body.informed_by)
            case RunFinished() if body.run in self.trials:
                self.trials[body.run].result = body
                self._score(self.trials[body.run])
            case Reproduced():
                # Runs made on the way to a working recipe are no evidence about it.
                self.metric = body.baseline.metric
                self.trials = {run: self.trials[run] for run in body.runs}
                for trial in self.trials.values():
                    self._score(trial)
            case ConfirmationPlanned():
                self.confirmations.append(body)
            case SamplingStopped():
                self.stopped = body.reason
            case StudyResumed():
                self.stopped = None

    def _score(self, trial: Trial) -> None:
        if trial.result and not trial.result.failure:
            value = next((r.value for r in trial.result.readings if r.name == self.metric), None)
            trial.value = value if value is not None and abs(value) < DIVERGED else None
