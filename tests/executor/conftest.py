import sys
from contextlib import closing
from itertools import count

import pytest
from msgspec.structs import replace
from support import project

from knockout.eventstore.folder import MemoryBlobs
from knockout.schemas.events import RunRequested
from knockout.schemas.recipe import Environment, Recipe
from knockout.schemas.runs import Shortcuts
from knockout.services.executor.data import DataStore
from knockout.services.executor.limits import Limits
from knockout.services.executor.runner import Runner
from knockout.services.executor.sandbox import open_sandbox
from knockout.services.executor.slot import Slot
from knockout.services.repository import Repository
from knockout.services.snapshot import take_snapshot


class Bench:
    """One real slot, with a real sandbox and git, and no bus."""

    def __init__(self, folder, repository, sandbox):
        self.folder, self.repository, self.numbers = folder, repository, count()
        data = DataStore(folder / "data", repository.load, read_only_mounts=sandbox.enforces_access)
        self.runner = Runner(repository, data, sandbox)
        self.slot = Slot(folder / "slot", sandbox, threads=1, gpu=None)

    def recipe(self, files, command="python main.py", python=sys.executable, **fields):
        source = take_snapshot(
            project(self.folder / f"repo {next(self.numbers)}", files), [], self.repository
        )
        environment = Environment(interpreter=python)
        return Recipe(
            revision=source.revision, command=command, environment=environment, data=source.data, **fields
        )

    def patched(self, recipe, path, old, new):
        source = self.repository.files(recipe.revision)[path]
        assert old.encode() in source
        edits = {path: source.replace(old.encode(), new.encode())}
        return replace(recipe, revision=self.repository.commit(recipe.revision, edits, "Patch"))

    def request(self, recipe, *, seed=0, preload=None, purpose="baseline", **shortcuts):
        patch = "baseline" if len(recipe.revision.packs) == 1 else recipe.revision.commit
        return RunRequested(
            run=str(next(self.numbers)),
            purpose=purpose,
            patch=patch,
            seed=seed,
            recipe=recipe,
            preload=preload,
            timeout=120,
            memory=None,
            shortcuts=Shortcuts(**shortcuts),
        )

    async def run(self, recipe, *, seconds=120, memory=2**33, hang=120, **fields):
        return await self.runner.run(self.request(recipe, **fields), self.slot, Limits(seconds, memory, hang))

    def output(self, result):
        return self.repository.load(result.output).decode()

    def preload(self, *modules):
        return self.repository.store(repr(list(modules)).replace("'", '"').encode())


@pytest.fixture
def sandbox_name():
    return "bubblewrap"


@pytest.fixture
async def bench(tmp_path, sandbox_name):
    with closing(Repository(tmp_path / "git", MemoryBlobs())) as repository:
        made = Bench(tmp_path, repository, open_sandbox(sandbox_name))
        yield made
        await made.slot.stop()
