"""Carries out one run: environment, worktree, sandbox, evidence."""

import asyncio
import shlex
from pathlib import Path

import msgspec
from msgspec.structs import replace

from knockout.agents.programs.roots import import_roots
from knockout.eventstore.codec import derive_id
from knockout.schemas.events import RunFinished, RunRequested
from knockout.schemas.recipe import Environment, Recipe, Revision
from knockout.schemas.runs import BASELINE, SMOKES, Failure
from knockout.services.executor.data import DataStore
from knockout.services.executor.environment import Interpreter, provide
from knockout.services.executor.evidence import Listing, gather, list_files
from knockout.services.executor.limits import Limits
from knockout.services.executor.probe.boot import RUN_VARIABLE
from knockout.services.executor.probe.client import PREFIX_VARIABLE
from knockout.services.executor.sandbox import Sandbox
from knockout.services.executor.slot import ParentLost, Setup, Slot
from knockout.services.repository import Repository
from knockout.services.threads import abandonable


class Runner:
    def __init__(self, repository: Repository, data: DataStore, sandbox: Sandbox) -> None:
        self._repository, self._data, self._sandbox = repository, data, sandbox
        self.confined = sandbox.enforces_access
        self._interpreters: dict[Environment, Interpreter] = {}

    async def interpreter(self, environment: Environment) -> Interpreter:
        if environment not in self._interpreters:
            self._interpreters[environment] = await abandonable(lambda: provide(environment, self._sandbox))
        return self._interpreters[environment]

    def check_data(self, recipe: Recipe) -> None:
        """Raises DataError where mounted data is no longer what the recipe names."""
        self._data.check(recipe)

    async def run(self, request: RunRequested, slot: Slot, limits: Limits) -> RunFinished:
        interpreter = await self.interpreter(request.recipe.environment)
        setup = await asyncio.to_thread(self._setup, request, interpreter)
        try:
            await slot.prepare(setup)
        except ParentLost as lost:
            return RunFinished(run=request.run, failure=Failure("crash", f"Python did not start: {lost}"))
        before = await asyncio.to_thread(self._check_out, request, slot)
        originals = await asyncio.to_thread(self._lay_out_originals, request, slot)
        instructions = {
            "seed": request.seed,
            "reseed_generators": request.recipe.reseed_generators,
            "smoke": setup.smoke,
            "end_if_diverged": request.shortcuts.end_if_diverged,
            "root": str(slot.worktree),
            "reports": str(slot.reports),
            "originals": originals,
        }
        variables = {
            RUN_VARIABLE: msgspec.json.encode(instructions).decode(),
            "PYTHONPATH": slot.python_path(import_roots(before)),
        }
        if originals is not None:
            variables[PREFIX_VARIABLE] = derive_id(baseline_of(request), request.seed)
        command = f"cd ./{shlex.quote(request.recipe.folder)}; {request.recipe.command}"
        outcome = await slot.run(command, variables, limits)
        await asyncio.to_thread(self._data.check, request.recipe)
        return await asyncio.to_thread(gather, request, outcome, slot, before, self._repository)

    def _setup(self, request: RunRequested, interpreter: Interpreter) -> Setup:
        preload = self._repository.load(request.preload) if request.preload else None
        return Setup(
            python=interpreter.executable,
            read=(*interpreter.read, *self._data.visible(request.recipe), self._repository.folder),
            preload=msgspec.json.decode(preload, type=tuple[str, ...]) if preload else None,
            smoke=request.purpose in (*SMOKES, "prepare"),
            network=request.purpose == "prepare",
        )

    def _check_out(self, request: RunRequested, slot: Slot) -> Listing:
        self._repository.renew_worktree(request.recipe.revision, slot.worktree)
        self._data.furnish(request.recipe, slot.worktree)
        return list_files(slot.worktree)

    def _lay_out_originals(self, request: RunRequested, slot: Slot) -> dict[str, str] | None:
        """Where to find the baseline's version of each patched file. None where no prefix can be shared."""
        if not (request.shortcuts.prefix and request.preload and self.confined):
            return None
        originals = {} if request.patch == BASELINE else self._repository.originals(request.recipe.revision)
        places: dict[str, str] = {}
        for path, content in originals.items():
            if content is None:
                return None
            places[path] = str(slot.reports / f"original-{len(places)}")
            Path(places[path]).write_bytes(content)
        return places


def baseline_of(request: RunRequested) -> str:
    """An id that all runs of one recipe share, whatever their patch."""
    packs = request.recipe.revision.packs
    return derive_id(
        replace(request.recipe, revision=Revision("", packs if request.patch == BASELINE else packs[:-1]))
    )
