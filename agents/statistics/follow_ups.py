"""What the follow-up runs show. They borrow variance from the main study, and lend it nothing."""

from dataclasses import dataclass
from math import hypot

from scipy.special import stdtrit

from knockout.agents.statistics.arms import gather
from knockout.agents.statistics.confirmation import on_seeds
from knockout.agents.statistics.effects import QUANTILE, estimate
from knockout.eventstore.projections.study import Study
from knockout.schemas.components import Hypothesis, Role


@dataclass(frozen=True)
class Measure:
    effect: float
    margin: float | None  # None where nothing is known of the noise

    @property
    def interval(self) -> tuple[float, float] | None:
        return None if self.margin is None else (self.effect - self.margin, self.effect + self.margin)


class FollowUps:
    def __init__(self, study: Study) -> None:
        assert study.reproduced is not None
        self._graph, self.tolerance = study.graph, study.reproduced.tolerance
        self.sign = 1 if study.reproduced.baseline.higher_is_better else -1  # turns an effect into a gain
        trials = [*study.bandit.timeline.values(), *study.bandit.follow_ups.values()]
        self.baseline, self.arms = gather(study, study.graph.patches, trials, len(trials))
        measured = {patch: arm for patch, arm in self.arms.items() if arm.state == "measured"}
        self._rows = {patch: row for row, patch in enumerate(measured)}
        self._effects = estimate(self.baseline, [*measured.values()], self.tolerance) if measured else None

    def written(self, role: Role) -> list[Hypothesis]:
        return [self._graph.hypotheses[each.id] for each in self._graph.patches.values() if each.role == role]

    def measure(self, patch: str) -> Measure | None:
        if patch in self.arms and self.arms[patch].state == "inert":
            return Measure(0.0, 0.0)
        if self._effects is None or (row := self._rows.get(patch)) is None:
            return None
        margin = float(self._effects.margin[row]) if self._effects.freedom[row] else None
        return Measure(float(self._effects.effect[row]), margin)

    def excess(self, whole: str, *parts: str) -> Measure | None:
        """One patch's effect beyond the sum of others'. Each brings the baseline's error, so it errs wide."""
        measures = [each for each in map(self.measure, (whole, *parts)) if each]
        if len(measures) <= len(parts):
            return None
        margins = [each.margin for each in measures if each.margin is not None]
        effect = measures[0].effect - sum(each.effect for each in measures[1:])
        return Measure(effect, hypot(*margins) if len(margins) == len(measures) else None)

    def afresh(self, patch: str) -> Measure | None:
        """Against the baseline on the patch's own seeds, which played no part in choosing it."""
        if self._effects is None or (row := self._rows.get(patch)) is None:
            return self.measure(patch)
        arm = self.arms[patch]
        found = on_seeds([*arm.trials], [*arm.values], self.baseline, arm, self._effects, row)
        return found and Measure(found[0], found[1] * float(stdtrit(self._effects.freedom[row], QUANTILE)))

    def holds(self, patch: str) -> bool:
        """Whether it is shown to be no worse than the baseline beyond the tolerance."""
        measure = self.afresh(patch)
        if measure is None or measure.margin is None or self.arms[patch].unstable:
            return False
        return self.sign * measure.effect - measure.margin >= -self.tolerance
