"""Effects and their errors, with pairing by seed and variance pooled between patches."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri, stdtrit

from knockout.agents.statistics.arms import Arm, outcome

Vector = NDArray[np.float64]

LEAST_POOL_WEIGHT, POOL_WEIGHT = 3, 10  # degrees of freedom that a patch borrows from the others
QUANTILE = 0.975
NOISIER = 0.1  # a patch whose spread is this unlikely under the pool's variance keeps its own
TINY = 1e-150  # in place of an error of zero, as a divisor


@dataclass(frozen=True, slots=True)
class Effects:
    """One entry for each measured patch."""

    runs: Vector
    effect: Vector  # ablated minus baseline
    pairing: Vector  # 0 to 1: how much of the baseline's luck on a seed the patch shares
    variance: Vector  # of one run, once that share is taken out
    usual_variance: Vector  # the same, shrunk even for a patch that looks noisy: for planning runs
    baseline_variance: Vector  # of one baseline run, in so far as pairing leaves it in the effect
    freedom: Vector  # 0 where nothing is known of the noise
    replicates: Vector  # degrees of freedom in the pool that come from patches
    margin: Vector  # half of the reported interval

    def error(self, runs: Vector | int, baseline_runs: Vector | int) -> Vector:
        """The standard error to expect of each effect after this many runs."""
        error: Vector = np.sqrt(self.usual_variance / runs + self.baseline_variance / baseline_runs) + TINY
        return error


def estimate(baseline: Arm, arms: Sequence[Arm], tolerance: float) -> Effects:
    count = len(baseline.values)
    centre = _mean(baseline)
    luck = {seed: value - centre for seed, value in baseline.values.items()}
    baseline_squares = sum(each * each for each in luck.values())

    owner = np.repeat(np.arange(len(arms)), [len(arm.values) for arm in arms])
    x = np.array([luck.get(seed, 0.0) for arm in arms for seed in arm.values])
    means = np.array([_mean(arm) for arm in arms])
    y = np.array([value for arm in arms for value in arm.values.values()]) - means[owner]
    runs = np.bincount(owner).astype(float)
    mean_x, mean_y = np.bincount(owner, x) / runs, means - centre
    x -= mean_x[owner]
    own = np.array([runs - 1, *(np.bincount(owner, each) for each in (x * x, x * y, y * y))])

    noise = (baseline_squares / max(count - 1, 1)) ** 0.5
    size = np.abs(mean_y)
    pool = _pool(own, size, max(noise, tolerance))
    pairing = _pairing(pool)
    others = pool - own
    lent = others[0] + count - 1
    floor = _rounding_variance(baseline, arms, tolerance)
    prior = (_residual(others, pairing) + (1 - pairing**2) * baseline_squares) / np.maximum(lent, 1)
    unpaired = np.maximum((pool[3] + baseline_squares) / np.maximum(pool[0] + count - 1, 1), floor)

    # The further a patch takes the model from the baseline, the less others say of its noise.
    trust = np.maximum(POOL_WEIGHT / (1 + size / (10 * noise + TINY)), LEAST_POOL_WEIGHT)
    weight, squares = np.minimum(lent, trust), _residual(own, pairing)
    freedom = weight + own[0]
    shrunk = np.maximum((weight * prior + squares) / np.maximum(freedom, 1), floor)
    repeats = np.maximum(own[0], 1)
    noisier = squares > prior * chdtri(repeats, NOISIER)
    variance = np.where(noisier, np.maximum(squares / repeats, floor), shrunk)
    of_baseline = (POOL_WEIGHT * unpaired[size.argmin()] + baseline_squares) / (POOL_WEIGHT + count - 1)
    of_baseline = (1 - pairing) ** 2 * max(of_baseline, floor)

    # One run cannot show that this patch keeps the baseline's random stream.
    cautious = np.where(runs > 1, variance, np.maximum(variance, unpaired))
    margin = stdtrit(np.maximum(freedom, 1), QUANTILE) * np.sqrt(cautious / runs + of_baseline / count)
    return Effects(
        runs, mean_y - pairing * mean_x, pairing, variance, shrunk, of_baseline, freedom, pool[0], margin
    )


def _mean(arm: Arm) -> float:
    """Exact where all seeds tie, so that a deterministic experiment shows no noise."""
    first = next(iter(arm.values.values()))
    return first + sum(value - first for value in arm.values.values()) / len(arm.values)


def _pool(sums: Vector, size: Vector, noise: float) -> Vector:
    """For each patch, the sums over patches with an effect of like size: crippled models are noisier."""
    order = size.argsort(kind="stable")
    first = size[order].searchsorted(size / 2 - 2 * noise, side="left")
    last = size[order].searchsorted(size * 2 + 4 * noise, side="right") - 1
    totals = sums[:, order].cumsum(axis=1)
    pool: Vector = totals[:, last] - totals[:, first] + sums[:, order[first]]
    return pool


def _pairing(sums: Vector) -> Vector:
    """The slope of patched on baseline values, less its standard error."""
    freedom, xx, xy, _ = sums
    xx = xx + TINY
    slope = xy / xx
    error = np.sqrt(_residual(sums, slope) / np.maximum(freedom - 1, 1) / xx)
    pairing: Vector = np.minimum(np.maximum(slope - error, 0), 1) * (freedom >= 3)
    return pairing


def _residual(sums: Vector, slope: Vector) -> Vector:
    _, xx, xy, yy = sums
    squares: Vector = np.maximum(yy - slope * (2 * xy - slope * xx), 0)
    return squares


def _rounding_variance(baseline: Arm, arms: Sequence[Arm], tolerance: float) -> float:
    """The least variance to believe of a metric that moves in steps, where seeds often tie."""
    distinct = [set(arm.values.values()) for arm in (baseline, *arms)]
    varying = sum(len(values) > 1 for values in distinct)
    if not varying and len({outcome(baseline.trials[seed]) for seed in baseline.values}) == 1:
        return 0.0
    levels = np.array(sorted(set().union(*distinct)))
    step = float((levels[1:] - levels[:-1]).min()) if len(levels) > 1 else tolerance
    if varying < 2 and tolerance:
        # The smallest gap may be an effect, and far more than a step.
        step = min(step, tolerance)
    return step * step / 6
