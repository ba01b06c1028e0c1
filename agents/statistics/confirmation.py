"""Tests on seeds that played no part in choosing the patches, with Holm's correction."""

from collections.abc import Mapping, Sequence
from math import fsum, sqrt

from scipy.special import stdtr

from knockout.agents.statistics.arms import Arm
from knockout.agents.statistics.effects import TINY, Effects
from knockout.schemas.events import ConfirmationPlanned

ALPHA = 0.05
SHARE = 0.7  # of what is left of ALPHA, for each round


def allowance(earlier_rounds: int) -> float:
    """A round's error rate. However many there are, they add up to less than ALPHA."""
    return ALPHA * SHARE * (1 - SHARE) ** earlier_rounds


def holm(p_values: Mapping[str, float], alpha: float) -> set[str]:
    passed: set[str] = set()
    for patch in sorted(p_values, key=p_values.__getitem__):
        if p_values[patch] > alpha / (len(p_values) - len(passed)):
            break
        passed.add(patch)
    return passed


def p_value(plan: ConfirmationPlanned, baseline: Arm, arm: Arm, effects: Effects, row: int) -> float:
    """Two-sided, on the plan's seeds alone; 1 where they disagree with all seeds on the sign."""
    seeds = [seed for seed in plan.seeds if seed in arm.values and arm.trials[seed].purpose == "confirm"]
    effect, error = on_seeds(plan.seeds, seeds, baseline, arm, effects, row) or (0.0, 0.0)
    if effect * effects.effect[row] <= 0:
        return 1.0
    return 2 * float(stdtr(effects.freedom[row], -abs(effect) / (error + TINY)))


def on_seeds(
    baseline_seeds: Sequence[int], seeds: Sequence[int], baseline: Arm, arm: Arm, effects: Effects, row: int
) -> tuple[float, float] | None:
    """An effect from these seeds alone, and its standard error from the variance of all."""
    controls = {seed: baseline.values[seed] for seed in baseline_seeds if seed in baseline.values}
    if not controls or not seeds or not effects.freedom[row]:
        return None
    centre = fsum(controls.values()) / len(controls)
    luck = fsum(controls.get(seed, centre) - centre for seed in seeds)
    effect = (fsum(arm.values[seed] for seed in seeds) - effects.pairing[row] * luck) / len(seeds) - centre
    error = sqrt(effects.variance[row] / len(seeds) + effects.baseline_variance[row] / len(controls))
    return float(effect), error
