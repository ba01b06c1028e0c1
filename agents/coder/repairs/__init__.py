"""The repair loop: diagnose a run, try the smallest fix, and roll back one that did not help."""

from msgspec.structs import replace

from knockout.agents.coder.repairs.case import Case, Fix
from knockout.agents.workspace import Workspace
from knockout.eventstore.projections.study import Run, Study
from knockout.schemas.events import Body, SmokeFailureExcused, StudyEnded


def repair(study: Study, workspace: Workspace, failed: Run) -> list[Body]:
    case = Case(study, workspace, failed)
    if failed.request.purpose == "smoke" and case.traced("cut"):
        return [SmokeFailureExcused(run=failed.request.run)]
    return [StudyEnded(status="failed", reason=f"The experiment fails with {case.error}")]


def review(study: Study, workspace: Workspace, smoke: Run) -> list[Body]:
    case = Case(study, workspace, smoke)
    if not case.result.failure and case.error:
        return [StudyEnded(status="failed", reason=f"The experiment went on after {case.error}")]
    return []
