"""The baseline, held against what its authors claim."""

from statistics import fmean, stdev

from knockout.agents.workspace import Workspace
from knockout.eventstore.projections.study import Study
from knockout.schemas.findings import Baseline, Metric
from knockout.schemas.runs import Reading


def judge_baseline(
    study: Study, workspace: Workspace, metric: Metric, reading: Reading, values: dict[int, float]
) -> Baseline:
    return Baseline(
        metric=metric.name,
        higher_is_better=metric.higher_is_better,
        mean=fmean(values.values()),
        sd=stdev(values.values()) if len(values) > 1 else None,
        values=values,
        reason="Claims were not looked for.",
    )
