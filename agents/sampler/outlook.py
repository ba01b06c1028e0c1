"""What further runs could achieve: the view from which a policy scores patches."""

from itertools import islice
from math import log

import numpy as np
from scipy.special import stdtrit

from knockout.agents.statistics.arms import Arm
from knockout.agents.statistics.budget import LEAST_DEPTH
from knockout.agents.statistics.confirmation import allowance
from knockout.agents.statistics.effects import POOL_WEIGHT, QUANTILE, Vector
from knockout.agents.statistics.evidence import Evidence
from knockout.eventstore.projections.study import Study
from knockout.schemas.request import Budget

FEWEST_SEEDS, USUAL_SEEDS = 2, 3  # in a confirmation; a plain effect outside the top k may have one
TIMING_NOISE = 10.0  # seconds: on a busy machine, shorter runs cannot be told apart
WORTH_TRYING, VERY_LIKELY = 0.5, 1.3  # standard errors past the critical value: a power of 70% and 90%


class Outlook:
    """Vectors have the evidence's rows."""

    def __init__(self, study: Study, evidence: Evidence, depth: int, rounds: int, confirming: bool) -> None:
        self.evidence, self.depth, self.rounds = evidence, depth, rounds
        # What a place in the top k is worth. Near-ties can take any number of runs, so by default few.
        self.patience = LEAST_DEPTH if study.settings.budget == Budget() else depth
        self.top = study.settings.top
        self.priors = study.bandit.priors
        self.runs = np.array([len(arm.trials) for arm in evidence.measured], dtype=float)  # in flight too
        self.most_seeds = seeds = depth // 3 + FEWEST_SEEDS  # for one patch in a first round
        self.thorough = seeds > USUAL_SEEDS
        # The least size that a confirmation would probably pass, with an interval clear of the tolerance.
        self.confirmable: Vector = np.maximum(
            (self._critical(0) + WORTH_TRYING) * evidence.effects.error(seeds, seeds),
            evidence.tolerance + self.margin_after(self.runs + seeds),
        )
        self.eligible = ~evidence.confirmed & (self.runs <= depth + seeds)
        # Those to confirm next, once the round in flight is over.
        self.leaders = self.eligible & (evidence.size > self.confirmable) & (not confirming)

    def margin_after(self, runs: Vector) -> Vector:
        """Half of each interval after this many runs, with the baseline keeping ahead."""
        baseline_runs = np.maximum(runs + 2, len(self.evidence.baseline.trials))
        error = self.evidence.effects.error(runs, baseline_runs)
        margin: Vector = stdtrit(POOL_WEIGHT + runs - 1, QUANTILE) * error
        return margin

    def seeds_to_confirm(self) -> dict[str, int]:
        """For each leader, largest first, the fresh seeds that would very likely confirm it."""
        if not self.leaders.any():
            return {}
        evidence, effects = self.evidence, self.evidence.effects
        chosen = self.leaders
        if self.thorough:
            # The round's baseline runs are paid for, so a thorough study takes the near misses along.
            error = effects.error(effects.runs, len(evidence.baseline.values))
            near = evidence.size > np.maximum(self.confirmable - error, evidence.tolerance + error / 2)
            chosen = chosen | (self.eligible & near)
        rows = chosen.nonzero()[0]
        rows = rows[(-evidence.size[rows]).argsort(kind="stable")]
        # Noise that was seen on few seeds may be understated.
        spread = effects.error(1, 1) * np.sqrt(1 + 2 / np.maximum(effects.freedom, 1))
        wanted = ((self._critical(self.rounds) + VERY_LIKELY) * spread[rows] / evidence.size[rows]) ** 2
        seeds = np.minimum(np.ceil(wanted), self.most_seeds + self.rounds).astype(int).tolist()
        patches, places = list(evidence.rows), (-evidence.size).argsort(kind="stable").argsort()
        return {
            patches[row]: max(number, FEWEST_SEEDS if self.thorough or places[row] < self.top else 1)
            for row, number in zip(rows, seeds, strict=True)
        }

    def cost(self, patch: str) -> float:
        """Time against the baseline's, in whole factors of four so that timing noise moves no decision."""
        # The baseline's first run is cold, and would make every warm ablation look cheap.
        ratio = _seconds(self.evidence.arms[patch], 0) / _seconds(self.evidence.baseline, 1)
        return 4.0 ** int(log(ratio, 4))

    def _critical(self, earlier_rounds: int) -> float:
        """Holm's steps test the weaker patches of a round almost uncorrected."""
        return float(stdtrit(POOL_WEIGHT + self.most_seeds, 1 - allowance(earlier_rounds) / 4))


def _seconds(arm: Arm, place: int) -> float:
    result = arm.trials[list(islice(arm.values, place + 1))[-1]].result
    assert result is not None
    return result.seconds + TIMING_NOISE
