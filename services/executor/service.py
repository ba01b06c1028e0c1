"""The executor: takes run requests from the work queue, as many at once as it has slots."""

import asyncio
import uuid
from contextlib import aclosing, closing
from functools import partial
from itertools import cycle
from weakref import WeakSet

import msgspec

from knockout.eventstore.bus import Bus, Claim
from knockout.schemas.events import Body, RunFinished, RunRequested, StudyEnded
from knockout.schemas.runs import Failure
from knockout.services.executor import machine
from knockout.services.executor.data import DataError, DataStore
from knockout.services.executor.environment import EnvironmentFailed
from knockout.services.executor.foreman import Foreman, Job
from knockout.services.executor.runner import Runner
from knockout.services.executor.sandbox import Sandbox
from knockout.services.executor.slot import Slot
from knockout.services.repository import Repository
from knockout.services.runtime import BusBlobs, Reaction, reacting
from knockout.services.scratch import scratch_folder


async def host_executor(bus: Bus, sandbox: Sandbox, jobs: int) -> None:
    blobs = BusBlobs(bus)
    with scratch_folder() as scratch, closing(Repository(scratch / "git", blobs)) as repository:
        data = DataStore(scratch / "data", blobs.load, read_only_mounts=sandbox.enforces_access)
        executor = _Executor(bus, blobs, Foreman(Runner(repository, data, sandbox), blobs, jobs))
        threads = max(1, machine.cores() // jobs)
        gpus = cycle(machine.gpus() or [""])
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(executor.end_abandoned_runs())
            for number in range(jobs):
                tasks.create_task(executor.work(Slot(scratch / str(number), sandbox, threads, next(gpus))))


class _Executor:
    def __init__(self, bus: Bus, blobs: BusBlobs, foreman: Foreman) -> None:
        self._bus, self._blobs, self._foreman = bus, blobs, foreman
        self._running: dict[asyncio.Task[None], str] = {}  # with each one's study
        self._abandoned: WeakSet[asyncio.Task[None]] = WeakSet()

    async def end_abandoned_runs(self) -> None:
        async with aclosing(self._bus.feed()) as feed:
            async for batch in feed:
                ended = {event.study for event in batch if event.type == StudyEnded.__name__}
                for task, study in self._running.items():
                    if study in ended:
                        self._abandoned.add(task)
                        task.cancel()

    async def work(self, slot: Slot) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                while True:
                    claim, slot_free = await self._bus.claim(), asyncio.Event()
                    task = tasks.create_task(self._handle(claim, slot, slot_free))
                    self._running[task] = claim.event.study
                    task.add_done_callback(self._running.pop)
                    await slot_free.wait()
        finally:
            await slot.stop()

    async def _handle(self, claim: Claim, slot: Slot, slot_free: asyncio.Event) -> None:
        event, answered = claim.event, False
        try:
            with reacting("executor", event.study, event) as reaction:
                job = Job(
                    msgspec.json.decode(event.body, type=RunRequested),
                    slot,
                    slot_free,
                    partial(self._say, reaction),
                )
                if result := await self._outcome(job, reaction):
                    slot_free.set()
                    await self._say(reaction, result)
                    answered = True
        except asyncio.CancelledError:
            answered = asyncio.current_task() in self._abandoned
            if not slot_free.is_set():
                await slot.stop()
            raise
        finally:
            slot_free.set()
            await (claim.done() if answered else claim.release())

    async def _outcome(self, job: Job, reaction: Reaction) -> Body | None:
        try:
            return await self._foreman.carry_out(job)
        except EnvironmentFailed as error:
            output = self._blobs.store(error.output.encode())
            return RunFinished(run=job.request.run, failure=Failure("environment", str(error)), output=output)
        except DataError as error:
            return StudyEnded(status="blocked", reason=f"The run's data cannot be used: {error}")
        except Exception as error:
            return reaction.fault(error)

    async def _say(self, reaction: Reaction, body: Body) -> None:
        # A run has one result however often it is delivered, but each start and each fault is its own event.
        key = "result" if isinstance(body, RunFinished) else uuid.uuid4().hex
        await self._blobs.propose(reaction.events([body], key=key))
