"""Carries out one run: environment, worktree, sandbox, evidence."""

import asyncio
import shlex

import msgspec

from knockout.schemas.events import RunFinished, RunRequested
from knockout.schemas.recipe import Environment
from knockout.schemas.runs import Failure
from knockout.services.executor.data import DataStore
from knockout.services.executor.environment import Interpreter, provide
from knockout.services.executor.evidence import Listing, gather, list_files
from knockout.services.executor.limits import Limits
from knockout.services.executor.probe.boot import RUN_VARIABLE
from knockout.services.executor.sandbox import Sandbox
from knockout.services.executor.slot import ParentLost, Setup, Slot
from knockout.services.repository import Repository


class Runner:
    def __init__(self, repository: Repository, data: DataStore, sandbox: Sandbox) -> None:
        self._repository, self._data, self._sandbox = repository, data, sandbox
        self._interpreters: dict[Environment, Interpreter] = {}

    async def interpreter(self, environment: Environment) -> Interpreter:
        if environment not in self._interpreters:
            self._interpreters[environment] = await asyncio.to_thread(provide, environment, self._sandbox)
        return self._interpreters[environment]

    async def run(self, request: RunRequested, slot: Slot, limits: Limits) -> RunFinished:
        interpreter = await self.interpreter(request.recipe.environment)
        setup = await asyncio.to_thread(self._setup, request, interpreter)
        try:
            await slot.prepare(setup)
        except ParentLost as lost:
            return RunFinished(run=request.run, failure=Failure("crash", f"Python did not start: {lost}"))
        before = await asyncio.to_thread(self._check_out, request, slot)
        instructions = {
            "seed": request.seed,
            "reseed_generators": request.recipe.reseed_generators,
            "smoke": setup.smoke,
            "root": str(slot.worktree),
            "reports": str(slot.reports),
        }
        variables = {
            RUN_VARIABLE: msgspec.json.encode(instructions).decode(),
            "PYTHONPATH": slot.python_path(),
        }
        command = f"cd ./{shlex.quote(request.recipe.folder)}; {request.recipe.command}"
        outcome = await slot.run(command, variables, limits)
        return await asyncio.to_thread(gather, request, outcome, slot, before, self._repository)

    def _setup(self, request: RunRequested, interpreter: Interpreter) -> Setup:
        preload = self._repository.load(request.preload) if request.preload else None
        return Setup(
            python=interpreter.executable,
            read=(*interpreter.read, *self._data.visible(request.recipe), self._repository.folder),
            preload=msgspec.json.decode(preload, type=tuple[str, ...]) if preload else None,
            smoke=request.purpose in ("smoke", "prepare"),
            network=request.purpose == "prepare",
        )

    def _check_out(self, request: RunRequested, slot: Slot) -> Listing:
        self._repository.renew_worktree(request.recipe.revision, slot.worktree)
        self._data.furnish(request.recipe, slot.worktree)
        return list_files(slot.worktree)
