"""The runs of the reflector's follow-ups: a smoke test of each, then the seeds that it was given."""

from knockout.agents.requests import request_run
from knockout.agents.statistics.smoke import judge
from knockout.eventstore.projections.study import Study
from knockout.schemas.events import RunRequested
from knockout.schemas.runs import BASELINE


def follow_up_runs(study: Study) -> list[RunRequested]:
    """Those that can be requested now. Their order does not depend on that of the results."""
    patches = [patch for patch in study.graph.patches if patch not in study.graph.ablations]
    wanted = [request_run(study, "follow-up-smoke", 0, patch=patch) for patch in patches]
    controls = {trial.seed for trial in study.bandit.trials.values() if trial.patch == BASELINE}
    for test in list(wanted):
        result = study.runs[test.run].result if test.run in study.runs else None
        if result is None:
            break
        if judge(study, test.patch, result) != "untried":
            continue
        for seed in study.graph.hypotheses[test.patch].seeds:
            if seed not in controls:
                controls.add(seed)
                wanted.append(request_run(study, "follow-up", seed))
            wanted.append(request_run(study, "follow-up", seed, patch=test.patch))
    return [request for request in wanted if request.run not in study.runs]
