"""A reconstruction of AblateCell's sampler: UCB with prior weights on the reward |Δ| − λ·cost."""

from math import log, sqrt

from knockout.agents.sampler.outlook import Outlook

EXPLORATION = 1.0
COST_WEIGHT = 0.01  # λ


def score(outlook: Outlook, exploration: float = EXPLORATION) -> dict[str, float]:
    evidence = outlook.evidence
    scale = float(evidence.size.max()) or 1.0  # rewards from 0 to 1, whatever the metric's units
    logarithm = log(outlook.runs.sum() + 1)
    return {
        patch: size / scale
        - COST_WEIGHT * outlook.cost(patch)
        + exploration * outlook.priors[patch] * sqrt(logarithm / runs)
        for patch, size, runs in zip(
            evidence.rows, evidence.size.tolist(), outlook.runs.tolist(), strict=True
        )
    }
