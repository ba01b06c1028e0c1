"""What another sampler would have done, as far as the recorded results can answer it."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from knockout.agents.sampler.policies import check_name
from knockout.eventstore.folder import StudyFolder
from knockout.eventstore.projections.study import Study
from knockout.schemas import events as e
from knockout.schemas.envelope import Event
from knockout.services.replay.workspace import open_repository
from knockout.services.routing import agent


class NoAlternative(Exception):
    """The message says why the question cannot be asked."""


@dataclass(frozen=True)
class Alternative:
    answered: list[e.RunRequested]  # its requests, in order, while the log has their results
    recorded: list[e.RunRequested]  # the study's own sampler's
    wanted: e.RunRequested | None  # the first that the study never ran; None if it stopped by itself
    stopped: str | None
    ranking: e.Ranked | None  # from the answered runs


def try_sampler(folder: StudyFolder, events: Sequence[Event], name: str) -> Alternative:
    """It starts where the study's own sampler did, and has the study's last budget."""
    try:
        check_name(name)
    except ValueError as error:
        raise NoAlternative(str(error)) from error
    start = next((event.as_of for event in events if event.service == "sampler"), None)
    if start is None:
        raise NoAlternative("This study ended before its sampler began, so there is nothing to compare.")
    actual, study = Study.fold(events), Study.fold(events[:start])
    study.settings = replace(actual.settings, sampler=name, goal="run")
    known = study.runs.keys() | actual.bandit.follow_ups.keys()
    later = [run for key, run in actual.runs.items() if key not in known and run.result]
    results = {_key(run.request): run.result for run in later}
    answered: list[e.RunRequested] = []
    waiting: deque[e.RunRequested] = deque()
    with open_repository(folder) as workspace:
        while True:
            said = agent("sampler")(study, workspace)
            for body in said:
                _absorb(study, body)
            waiting.extend(body for body in said if isinstance(body, e.RunRequested))
            if waiting and (result := results.get(_key(waiting[0]))):
                answered.append(waiting.popleft())
                study.absorb(replace(result, run=answered[-1].run))
                study.elapsed += result.seconds / study.settings.jobs
            elif waiting or not said:
                break
        for body in agent("ranker")(study, workspace):
            study.absorb(body)
    wanted = waiting[0] if waiting else None
    return Alternative(answered, [run.request for run in later], wanted, study.bandit.stopped, study.ranking)


def _key(request: e.RunRequested) -> object:
    return request.recipe, request.seed, request.purpose == "smoke"


def _absorb(study: Study, body: e.Body) -> None:
    if isinstance(body, e.StudyEnded):
        raise NoAlternative(body.reason)
    study.absorb(body)
    if isinstance(body, e.QuestionAsked):  # about the cost, and this costs nothing
        study.absorb(e.QuestionAnswered(key=body.key, choice=None))
