"""Trains recorded runs again, cold, with the executor's own runner."""

import math
import random
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal

from msgspec.structs import replace

from knockout.eventstore.codec import unwrap
from knockout.eventstore.folder import StudyFolder
from knockout.eventstore.projections.bandit import Bandit
from knockout.eventstore.projections.study import Study
from knockout.schemas.envelope import Event
from knockout.schemas.events import RunRequested, RunStarted
from knockout.schemas.runs import Failure, Shortcuts
from knockout.services.executor import machine
from knockout.services.executor.data import DataStore
from knockout.services.executor.limits import Limits
from knockout.services.executor.runner import Runner
from knockout.services.executor.sandbox import Sandbox
from knockout.services.executor.slot import Slot
from knockout.services.replay.workspace import open_repository
from knockout.services.scratch import scratch_folder

NOISE = 4  # standard deviations of the difference between two runs of the baseline


@dataclass(frozen=True)
class Rerun:
    request: RunRequested
    recorded: float
    value: float | None
    failure: Failure | None
    verdict: Literal["same", "within noise", "differs"]


def sample_runs(study: Study, count: int) -> list[RunRequested]:
    """Runs that count as evidence: the same each time, and no patch twice before every patch once."""
    by_patch: dict[str, list[RunRequested]] = {}
    trials = list(study.bandit.trials.items())
    for run, trial in random.Random(study.head_hash).sample(trials, len(trials)):
        request = study.runs[run].request
        # These two purposes would bring the network, or training cut short.
        if trial.value is not None and request.purpose not in ("prepare", "smoke"):
            by_patch.setdefault(trial.patch, []).append(request)
    return [request for turn in zip_longest(*by_patch.values()) for request in turn if request][:count]


async def run_again(
    folder: StudyFolder, events: Sequence[Event], requests: Sequence[RunRequested], sandbox: Sandbox
) -> AsyncIterator[Rerun]:
    """The caller answers for each request's interpreter and mounts: they are used as they stand."""
    study = Study.fold(events)
    threads = {body.run: body.threads for body in map(unwrap, events) if isinstance(body, RunStarted)}
    with scratch_folder() as scratch, open_repository(folder) as repository:
        data = DataStore(scratch / "data", repository.load, read_only_mounts=sandbox.enforces_access)
        runner, gpu = Runner(repository, data, sandbox), next(iter(machine.gpus()), "")
        for number, request in enumerate(requests):
            # The number of threads changes the order of sums, and so the result.
            slot = Slot(scratch / str(number), sandbox, threads.get(request.run, 1), gpu)
            try:
                limits = Limits(request.timeout, machine.memory())
                result = await runner.run(replace(request, preload=None, shortcuts=Shortcuts()), slot, limits)
            finally:
                await slot.stop()
            again = Bandit(metric=study.bandit.metric)
            again.apply(request)
            again.apply(result)
            recorded, value = study.bandit.trials[request.run].value, again.trials[request.run].value
            assert recorded is not None
            yield Rerun(request, recorded, value, result.failure, _verdict(study, recorded, value))


def _verdict(study: Study, then: float, now: float | None) -> Literal["same", "within noise", "differs"]:
    assert study.reproduced and study.baseline
    if now is None:
        return "differs"
    if now == then:
        return "same"
    noise = NOISE * math.sqrt(2) * (study.baseline.sd or 0)
    return "within noise" if study.reproduced.repeats is False and abs(now - then) <= noise else "differs"
