"""What further runs could achieve: the view from which a policy scores patches."""

from math import log

import numpy as np
from scipy.special import stdtrit

from knockout.agents.statistics.arms import Arm
from knockout.agents.statistics.effects import POOL_WEIGHT, QUANTILE, Vector
from knockout.agents.statistics.evidence import Evidence
from knockout.eventstore.projections.study import Study

FEWEST_SEEDS = 2  # in a confirmation
CONFIRMATIONS_A_PATCH = 2


class Outlook:
    """Vectors have the evidence's rows."""

    def __init__(self, study: Study, evidence: Evidence, depth: int, alpha: float) -> None:
        self.evidence, self.depth, self.alpha = evidence, depth, alpha
        self.top = study.settings.top
        self.priors = study.bandit.priors
        self.runs = np.array([len(arm.trials) for arm in evidence.measured], dtype=float)  # in flight too
        self.most_seeds = max(4, depth // 2 + 1)
        effects, seeds = evidence.effects, self.most_seeds

        # Holm's steps test the weakest of a round almost uncorrected.
        self.critical = float(stdtrit(POOL_WEIGHT + seeds, 1 - alpha / 4))
        total = self.runs + seeds
        self.confirmable: Vector = np.maximum(
            self.critical * effects.error(seeds, seeds), evidence.tolerance + self.margin_after(total)
        )
        self.eligible = ~evidence.confirmed & (total <= depth + CONFIRMATIONS_A_PATCH * seeds)
        self.leaders = self.eligible & (evidence.size > self.confirmable)

    def margin_after(self, runs: Vector) -> Vector:
        """Half of each interval after this many runs, with the baseline keeping ahead."""
        baseline_runs = np.maximum(runs + 2, len(self.evidence.baseline.trials))
        margin: Vector = stdtrit(POOL_WEIGHT + runs - 1, QUANTILE) * self.evidence.effects.error(
            runs, baseline_runs
        )
        return margin

    def seeds_to_confirm(self) -> dict[str, int]:
        """For each leader, largest first, the fresh seeds that would very likely confirm it."""
        evidence, rows = self.evidence, self.leaders.nonzero()[0]
        if not len(rows):
            return {}
        spread = evidence.effects.error(1, 1)[rows]
        modest = evidence.size[rows] - evidence.effects.margin[rows] / 3  # leaders were partly lucky
        seeds = np.ceil(((self.critical + 1.5) * spread / np.maximum(modest, spread)) ** 2)
        seeds = np.minimum(np.maximum(seeds, FEWEST_SEEDS), self.most_seeds)
        patches = list(evidence.rows)
        return {patches[rows[i]]: int(seeds[i]) for i in (-evidence.size[rows]).argsort(kind="stable")}

    def cost(self, patch: str) -> float:
        """Time against the baseline's, in whole factors of four so that timing noise moves no decision."""
        ratio = _seconds(self.evidence.arms[patch]) / _seconds(self.evidence.baseline)
        return 4.0 ** int(log(ratio, 4))


def _seconds(arm: Arm) -> float:
    result = arm.trials[next(iter(arm.values))].result
    assert result is not None
    return result.seconds + 1
