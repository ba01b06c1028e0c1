"""The default policy: run what removes most doubt per second, about the top k and the verdicts."""

import numpy as np
from scipy.special import ndtr

from knockout.agents.sampler.outlook import Outlook
from knockout.agents.statistics.arms import SEEDS_TO_COLLAPSE
from knockout.agents.statistics.effects import TINY, Vector

DOUBT = 0.65  # over the patience: the least chance of a wrong place that is worth a run
HOPE = 0.5  # the least chance of settling a verdict that is worth a run
REPLICATES = 3  # second runs, before the noise and the pairing count as measured
PROMISE = 0.3  # the least chance of being large enough to confirm that is worth a run
DISTINCT = 2.6  # standard errors, after that many runs, under which an effect's place is not worth a run


def score(outlook: Outlook) -> dict[str, float]:
    doubt = np.maximum(_unchecked(outlook), _overlooked(outlook))
    if outlook.leaders.any():
        # Their confirmation will sharpen the ranking and the noise, so finer questions wait for it.
        doubt *= outlook.runs < 2
    else:
        doubt = np.maximum(doubt, np.maximum(_misplaced(outlook), _settles(outlook) / 4))
    gain, patches = doubt / (outlook.runs + 1), list(outlook.evidence.rows)
    return {patches[row]: float(gain[row]) / outlook.cost(patches[row]) for row in gain.nonzero()[0]}


def _misplaced(outlook: Outlook) -> Vector:
    """The chance that a patch is on the wrong side of the edge of the top k."""
    evidence, runs, top = outlook.evidence, outlook.runs, outlook.top
    if len(runs) <= top:
        return np.zeros_like(runs)
    noise = np.sqrt(evidence.effects.usual_variance)
    order = evidence.size.argsort(kind="stable")
    inside, outside = order[-top], order[-top - 1]
    least = max(evidence.tolerance, DISTINCT * noise[outside] / outlook.patience**0.5)
    edge = max((evidence.size[inside] + evidence.size[outside]) / 2, least)
    chance = ndtr(-np.abs(evidence.size - edge) / (noise / np.sqrt(runs) + TINY))
    return np.where((chance > DOUBT / outlook.patience) & (runs < 2 * outlook.patience - 1), chance, 0.0)


def _overlooked(outlook: Outlook) -> Vector:
    """The chance that a patch which is no leader is large enough to confirm."""
    evidence, runs = outlook.evidence, outlook.runs
    error = evidence.effects.error(runs, len(evidence.baseline.trials))
    chance = ndtr((evidence.size - outlook.confirmable) / error)
    doubtful = outlook.eligible & ~evidence.within & (runs < outlook.depth)
    return np.where(doubtful & (chance > PROMISE) & (evidence.size <= outlook.confirmable), chance, 0.0)


def _settles(outlook: Outlook) -> Vector:
    """The chance that the runs a patch is worth would take its interval clear of the tolerance."""
    evidence, effects = outlook.evidence, outlook.evidence.effects
    final = np.maximum(outlook.depth + 1 + outlook.most_seeds * evidence.confirmed, outlook.runs)
    gap = (evidence.size - evidence.tolerance) * np.where(evidence.confirmed, 1, -1)
    drift = np.sqrt(effects.usual_variance * (1 / effects.runs - 1 / final)) + TINY
    chance = ndtr((gap - outlook.margin_after(final)) / drift)
    waiting = (outlook.runs > effects.runs) & (gap > outlook.margin_after(outlook.runs))
    unsettled = ~(evidence.within | evidence.beyond | waiting) & (outlook.runs < final)
    return np.where(unsettled & (chance > HOPE), chance, 0.0)


def _unchecked(outlook: Outlook) -> Vector:
    """1 for a patch that may be inert or collapsed, or whose noise no like patch has shown yet."""
    evidence, effects = outlook.evidence, outlook.evidence.effects
    in_flight = outlook.runs - effects.runs
    unknown = (effects.replicates + in_flight.sum() < REPLICATES) & (outlook.runs < 3) & ~outlook.leaders
    identical = np.array([arm.identical for arm in evidence.measured])
    tied = np.array([len(set(arm.values.values())) == 1 for arm in evidence.measured])
    collapsing = tied & evidence.beyond & (outlook.runs < SEEDS_TO_COLLAPSE) & (effects.variance > 0)
    return np.where((unknown & ~evidence.within) | (identical & (in_flight == 0)) | collapsing, 1.0, 0.0)
