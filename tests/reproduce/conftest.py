"""The repair loop with real processes, and without the services around it."""

import datetime
import json
import os
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest
from memory_workspace import MemoryWorkspace
from support import project

from knockout.agents.coder.repairs import repair
from knockout.agents.requests import request_run
from knockout.eventstore.projections.study import Study
from knockout.schemas import events as e
from knockout.schemas.recipe import Environment, Recipe
from knockout.schemas.request import Settings, Source
from knockout.schemas.runs import Failure


@dataclass
class Bench:
    study: Study
    workspace: MemoryWorkspace
    scratch: Path
    output: str = ""

    @property
    def files(self):
        return self.workspace.files(self.study.recipe.revision)

    @property
    def rules(self):
        return [each.rule for each in self.study.repaired[-1].repairs] if self.study.repaired else []

    def finish(self, output, failure="crash", purpose="smoke", trace=None, **fields):
        """Records a run of the present recipe that ended in this way."""
        request = request_run(self.study, purpose, 0)
        self.study.absorb(request)
        self.output = output = textwrap.dedent(output)
        finished = e.RunFinished(
            run=request.run,
            failure=failure and Failure(failure, output.strip().rpartition("\n")[2]),
            output=self.workspace.store(output.encode()),
            trace=trace and self.workspace.store(json.dumps([trace]).encode()),
            **fields,
        )
        self.study.absorb(finished)
        return self.study.runs[request.run]

    def answer(self, run, decide=repair):
        events = decide(self.study, self.workspace, run)
        for event in events:
            self.study.absorb(event)
        return events

    def execute(self):
        recipe = self.study.recipe
        root = project(Path(tempfile.mkdtemp(dir=self.scratch)), self.files)
        path = f"{Path(recipe.environment.interpreter).parent}:{os.environ['PATH']}"
        done = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", recipe.command],
            cwd=root / recipe.folder,
            env={"PATH": path, "HOME": str(self.scratch), "CUDA_VISIBLE_DEVICES": ""},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        return self.finish(done.stdout.replace(f"{root}/", ""), "crash" if done.returncode else None)

    def settle(self):
        """Runs and repairs until the command succeeds or the study ends."""
        while self.study.status == "running":
            run = self.study.runs.get(request_run(self.study, "smoke", 0).run) or self.execute()
            if not run.result.failure:
                break
            assert self.answer(run)
        return self


@pytest.fixture
def bench(tmp_path):
    def make(files, command="python train.py", folder=".", python=sys.executable, recipe=None, **settings):
        texts = {
            path: each if isinstance(each, bytes) else textwrap.dedent(each) for path, each in files.items()
        }
        workspace = MemoryWorkspace(texts)
        source = Source(name="project", revision=workspace.root)
        study = Study("study", Settings(**settings), source, datetime.datetime(2027, 1, 1))
        fields = {"environment": Environment(interpreter=python), **(recipe or {})}
        planned = Recipe(revision=workspace.root, command=command, folder=folder, **fields)
        study.absorb(e.ExperimentPlanned(recipe=planned, reason=""))
        return Bench(study, workspace, tmp_path)

    return make
