"""Finds the ways to run a repository, and ranks them."""

from collections.abc import Mapping, Sequence

from knockout.agents.planner.experiments.notebooks import convert_notebooks
from knockout.agents.programs.program import Repository
from knockout.schemas.recipe import Experiment

__all__ = ["convert_notebooks", "find_experiments"]


def find_experiments(files: Mapping[str, bytes], data_paths: Sequence[str]) -> list[Experiment]:
    repository = Repository(files)
    scripts = sorted(
        (path for path in files if path.endswith(".py")), key=lambda path: (path.count("/"), path)
    )
    return [
        Experiment(command=f"python {path}", reason="trains a model")
        for path in scripts
        if ".backward(" in repository.program(path).code
    ]
