"""The executor: takes run requests from the work queue, as many at once as it has slots."""

import asyncio
import socket
import uuid
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, closing
from itertools import cycle

import msgspec

from knockout.eventstore.bus import Bus
from knockout.schemas.envelope import Event
from knockout.schemas.events import Body, EnvironmentBuilt, RunFinished, RunRequested, RunStarted, StudyEnded
from knockout.schemas.runs import BASELINE, Failure
from knockout.services.executor import machine
from knockout.services.executor.data import DataError, DataStore
from knockout.services.executor.environment import EnvironmentFailed
from knockout.services.executor.limits import Limits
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
        executor = _Executor(bus, blobs, Runner(repository, data, sandbox), jobs)
        threads = max(1, machine.cores() // jobs)
        gpus = cycle(machine.gpus() or [""])
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(executor.end_abandoned_runs())
            for number in range(jobs):
                tasks.create_task(executor.work(Slot(scratch / str(number), sandbox, threads, next(gpus))))


class _Executor:
    def __init__(self, bus: Bus, blobs: BusBlobs, runner: Runner, jobs: int) -> None:
        self._bus, self._blobs, self._runner, self._jobs = bus, blobs, runner, jobs
        self._running: dict[asyncio.Task[None], str] = {}  # with each one's study
        self._seats, self._door = asyncio.Semaphore(jobs), asyncio.Lock()

    async def end_abandoned_runs(self) -> None:
        async with aclosing(self._bus.feed()) as feed:
            async for batch in feed:
                ended = {event.study for event in batch if event.type == StudyEnded.__name__}
                for task, study in self._running.items():
                    if study in ended:
                        task.cancel()

    async def work(self, slot: Slot) -> None:
        try:
            while True:
                claim = await self._bus.claim()
                task = asyncio.create_task(self._handle(claim.event, slot))
                self._running[task] = claim.event.study
                try:
                    await asyncio.wait([task])
                finally:
                    del self._running[task]
                    if not task.done():  # this executor is stopping
                        task.cancel()
                        await asyncio.wait([task])
                        await claim.release()
                if task.cancelled():
                    await slot.stop()
                else:
                    task.result()
                await claim.done()
        finally:
            await slot.stop()

    async def _handle(self, event: Event, slot: Slot) -> None:
        request = msgspec.json.decode(event.body, type=RunRequested)
        with reacting("executor", event.study, event) as reaction:
            result: Body
            try:
                result = await self._execute(request, slot, reaction)
            except EnvironmentFailed as error:
                output = self._blobs.store(error.output.encode())
                result = RunFinished(
                    run=request.run, failure=Failure("environment", str(error)), output=output
                )
            except DataError as error:
                result = StudyEnded(status="blocked", reason=f"The run's data cannot be used: {error}")
            except Exception as error:
                result = reaction.fault(error)
            await self._say(reaction, result)

    async def _execute(self, request: RunRequested, slot: Slot, reaction: Reaction) -> RunFinished:
        interpreter = await self._runner.interpreter(request.recipe.environment)
        if request.purpose == "smoke":
            built = EnvironmentBuilt(
                python=interpreter.version, pins=interpreter.pins, notes=interpreter.notes
            )
            await self._say(reaction, built)
        result = await self._attempt(request, slot, reaction, alone=False)
        # Other runs may have been the cause. A baseline's time limit, though, is the user's own.
        shared = ("memory",) if request.patch == BASELINE else ("memory", "timeout")
        if self._jobs > 1 and result.failure and result.failure.kind in shared:
            result = await self._attempt(request, slot, reaction, alone=True)
        return result

    async def _attempt(
        self, request: RunRequested, slot: Slot, reaction: Reaction, *, alone: bool
    ) -> RunFinished:
        async with self._taking(self._jobs if alone else 1):
            host = socket.gethostname()
            await self._say(
                reaction, RunStarted(run=request.run, executor=host, threads=slot.threads, alone=alone)
            )
            memory = request.memory or machine.memory() // (1 if alone else self._jobs)
            return await self._runner.run(request, slot, Limits(request.timeout, memory))

    @asynccontextmanager
    async def _taking(self, seats: int) -> AsyncIterator[None]:
        taken = 0
        try:
            async with self._door:
                while taken < seats:
                    await self._seats.acquire()
                    taken += 1
            yield
        finally:
            for _ in range(taken):
                self._seats.release()

    async def _say(self, reaction: Reaction, body: Body) -> None:
        # A run has one result however often it is delivered, but each start and each fault is its own event.
        key = "result" if isinstance(body, RunFinished) else uuid.uuid4().hex
        await self._blobs.propose(reaction.events([body], key=key))
