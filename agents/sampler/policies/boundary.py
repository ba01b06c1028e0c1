"""The default policy: run what removes most doubt per second, about the top k and the verdicts."""

import numpy as np
from scipy.special import ndtr

from knockout.agents.sampler.outlook import FEWEST_SEEDS, Outlook
from knockout.agents.statistics.effects import TINY, Vector

DOUBT = 0.2  # over the square root of the depth: the least chance of a wrong place that is worth a run
HOPE = 0.4  # the least chance of settling a verdict that is worth a run
REPLICATES = 4  # second runs, before the noise and the pairing count as measured


def score(outlook: Outlook) -> dict[str, float]:
    evidence = outlook.evidence
    # Leaders are about to be confirmed, and those runs count as in flight.
    runs = outlook.runs + FEWEST_SEEDS * outlook.leaders
    doubt = np.maximum(_misplaced(outlook, runs), _overlooked(outlook, runs))
    doubt *= doubt > DOUBT / outlook.depth**0.5
    gain = np.maximum(np.maximum(doubt, _settles(outlook) / 4), _unchecked(outlook)) / (runs + 1)
    patches = list(evidence.rows)
    return {patches[row]: float(gain[row]) / outlook.cost(patches[row]) for row in gain.nonzero()[0]}


def _misplaced(outlook: Outlook, runs: Vector) -> Vector:
    """The chance that a patch is on the wrong side of the edge of the top k."""
    evidence, top = outlook.evidence, outlook.top
    if len(runs) <= top:
        return np.zeros_like(runs)
    noise = np.sqrt(evidence.effects.variance)
    order = evidence.size.argsort(kind="stable")
    inside, outside = order[-top], order[-top - 1]
    # The order among effects too small to tell from nothing, or to care about, is not worth a run.
    least = max(evidence.tolerance, 2 * noise[outside] / outlook.depth**0.5)
    edge = max((evidence.size[inside] + evidence.size[outside]) / 2, least)
    chance: Vector = ndtr(-np.abs(evidence.size - edge) / (noise / np.sqrt(runs) + TINY))
    return chance * (runs < 2 * outlook.depth)


def _overlooked(outlook: Outlook, runs: Vector) -> Vector:
    """The chance that a patch which is no leader is large enough to confirm."""
    evidence = outlook.evidence
    error = evidence.effects.error(runs, len(evidence.baseline.trials))
    chance: Vector = ndtr((evidence.size - outlook.confirmable) / error)
    return chance * (outlook.eligible & ~outlook.leaders & ~evidence.within & (runs < outlook.depth))


def _settles(outlook: Outlook) -> Vector:
    """The chance that the runs a patch is worth would take its interval clear of the tolerance."""
    evidence, effects = outlook.evidence, outlook.evidence.effects
    final = np.maximum(outlook.depth + outlook.most_seeds * evidence.confirmed, outlook.runs)
    gap = (evidence.size - evidence.tolerance) * np.where(evidence.confirmed, 1, -1)
    drift = np.sqrt(effects.variance * (1 / effects.runs - 1 / final)) + TINY
    chance: Vector = ndtr((gap - outlook.margin_after(final)) / drift)
    waiting = (outlook.runs > effects.runs) & (gap > outlook.margin_after(outlook.runs))
    unsettled = ~(evidence.within | evidence.beyond | waiting) & (outlook.runs < final)
    return chance * (unsettled & (chance > HOPE))


def _unchecked(outlook: Outlook) -> Vector:
    """1 for a patch that may be inert, or whose noise and pairing no like patch has shown yet."""
    evidence, effects = outlook.evidence, outlook.evidence.effects
    in_flight = outlook.runs - effects.runs
    unknown = (effects.replicates + in_flight.sum() < REPLICATES) & (outlook.runs < 3) & ~outlook.leaders
    identical = np.array([arm.identical and not arm.pending for arm in evidence.measured])
    return (unknown & ~evidence.within | identical).astype(float)
