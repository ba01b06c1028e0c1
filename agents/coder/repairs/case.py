"""What a rule is shown, and what it may propose."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from knockout.agents.coder.repairs.errors import Error, exceptions, fatal_error
from knockout.agents.programs.program import Program, Repository
from knockout.agents.programs.shell import Files, Step, python_steps, text_of
from knockout.agents.workspace import Workspace
from knockout.eventstore.projections.study import Run, Study
from knockout.schemas.events import RunFinished
from knockout.schemas.recipe import Recipe


@dataclass(frozen=True)
class Fix:
    kind: Literal["environment", "behaviour-kept", "experiment-changed"]
    reason: str
    edits: Mapping[str, bytes | None] = field(default_factory=dict)
    recipe: Recipe | None = None  # where the command, folder, environment or mounts change


@dataclass
class Case:
    """One finished run, with the code that it ran."""

    study: Study
    workspace: Workspace
    run: Run

    @property
    def recipe(self) -> Recipe:
        return self.run.request.recipe

    @property
    def result(self) -> RunFinished:
        assert self.run.result is not None
        return self.run.result

    @cached_property
    def files(self) -> Files:
        return self.workspace.files(self.recipe.revision)

    @cached_property
    def output(self) -> str:
        return text_of(self.workspace.load(self.result.output)) if self.result.output else ""

    @cached_property
    def error(self) -> Error | None:
        """Why the run failed, or the exception that the repository's code printed and then went on from."""
        if self.result.failure:
            return fatal_error(self.output, self.result.failure.message, self.recipe.folder, self.files)
        printed = exceptions(self.output, self.recipe.folder, self.files)
        return next((each for each in printed if each.frames), None)

    @cached_property
    def steps(self) -> list[tuple[Step, Program]]:
        repository = Repository(self.files)
        steps = python_steps(self.recipe.command, self.recipe.folder, self.files)
        return [(step, repository.program(path)) for step in steps if (path := step.file(self.files))]

    @cached_property
    def sources(self) -> list[str]:
        """The Python files of this experiment. No other is patched."""
        paths = {module.path for _, program in self.steps for module in program.modules}
        paths.update(self.result.loaded, (frame.path for frame in (self.error.frames if self.error else ())))
        return sorted(path for path in paths if path.endswith(".py") and path in self.files)

    def traced(self, key: str) -> bool:
        """Whether any process of a smoke run reported this."""
        reports = json.loads(self.workspace.load(self.result.trace)) if self.result.trace else []
        return any(report.get(key) for report in reports)


Rule = Callable[[Case, Error], Iterable[Fix]]
