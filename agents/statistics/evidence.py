"""All that a set of trials shows, down to the verdicts."""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np

from knockout.agents.statistics.arms import gather, mark_duplicates
from knockout.agents.statistics.confirmation import holm, p_value
from knockout.agents.statistics.effects import Effects, estimate
from knockout.eventstore.projections.bandit import Trial
from knockout.eventstore.projections.study import Study
from knockout.schemas.events import ConfirmationPlanned
from knockout.schemas.findings import Verdict


class Evidence:
    """Vectors have one row for each patch in `rows`: those that can be measured."""

    def __init__(
        self, study: Study, trials: Sequence[Trial], plans: Sequence[ConfirmationPlanned], known: int
    ) -> None:
        assert study.reproduced is not None
        self.tolerance = study.reproduced.tolerance
        self.higher_is_better = study.reproduced.baseline.higher_is_better
        self.baseline, self.arms = gather(study, study.graph.ablations, trials, known)
        mark_duplicates(self.arms)
        measured = {patch: arm for patch, arm in self.arms.items() if arm.state == "measured"}
        self.rows = {patch: row for row, patch in enumerate(measured)}
        self.measured = list(measured.values())
        self.effects = (
            estimate(self.baseline, self.measured, self.tolerance)
            if measured
            else Effects(*np.empty((len(fields(Effects)), 0)))
        )
        self.size = np.abs(self.effects.effect)
        self.confirmed = np.zeros(len(measured), dtype=bool)
        for plan in plans:
            self.confirmed[[self.rows[patch] for patch in self._passed(plan)]] = True
        self.beyond = self.confirmed & (self.size - self.effects.margin > self.tolerance)
        self.within = (self.size + self.effects.margin <= self.tolerance) & (self.effects.freedom > 0)

    @classmethod
    def of(cls, study: Study) -> "Evidence":
        """From every result of the main study."""
        trials = list(study.bandit.timeline.values())
        return cls(study, trials, study.bandit.confirmations, len(trials))

    def verdict(self, patch: str) -> Verdict:
        arm = self.arms[patch]
        if arm.twin:
            return self.verdict(arm.twin)
        if arm.state == "inert" or arm.state == "breaks":
            return arm.state
        if arm.state != "measured":
            return "unresolved"
        row = self.rows[patch]
        if self.beyond[row] and (self.effects.effect[row] < 0) == self.higher_is_better:
            return "needed"
        if arm.unstable:
            # The seeds that survived flatter it.
            return "unresolved"
        if self.beyond[row]:
            return "harmful"
        return "negligible" if self.within[row] else "unresolved"

    def _passed(self, plan: ConfirmationPlanned) -> set[str]:
        for arm in (self.baseline, *(self.arms[patch] for patch in plan.patches)):
            if arm.pending and arm.is_confirming(plan.seeds):
                return set()
        p_values = dict.fromkeys(plan.patches, 1.0)
        for patch in p_values.keys() & self.rows.keys():
            p_values[patch] = p_value(plan, self.baseline, self.arms[patch], self.effects, self.rows[patch])
        return holm(p_values, plan.alpha)
