"""Runs every patch of a finished study on ten seeds that the study never used, and keeps the numbers.

    python benchmarks/record_grid.py STUDY benchmarks/grids/NAME.json

The runs start warm, in the sandbox. recorded_grids.py reads the file.
"""

import asyncio
import json
from pathlib import Path

import click
import grid

from knockout.agents.requests import request_run
from knockout.eventstore.folder import StudyFolder
from knockout.eventstore.projections.study import Study
from knockout.eventstore.reader import read_events
from knockout.schemas.runs import BASELINE
from knockout.services.executor import machine
from knockout.services.executor.data import DataStore
from knockout.services.executor.limits import Limits
from knockout.services.executor.runner import Runner
from knockout.services.executor.sandbox import open_sandbox
from knockout.services.executor.slot import Slot
from knockout.services.replay.workspace import open_repository
from knockout.services.scratch import scratch_folder

SEEDS = range(1000, 1010)


async def measure(study: Study, folder: StudyFolder) -> grid.Grid:
    values = {patch: dict.fromkeys(SEEDS) for patch in (BASELINE, *study.graph.ablations)}
    waiting = iter([request_run(study, "explore", seed, patch=patch) for seed in SEEDS for patch in values])
    sandbox, jobs = open_sandbox(study.settings.sandbox), study.settings.jobs

    async def work(runner: Runner, slot: Slot) -> None:
        for request in waiting:
            result = await runner.run(request, slot, Limits(request.timeout, machine.memory()))
            readings = () if result.failure else result.readings
            value = next((each.value for each in readings if each.name == study.bandit.metric), None)
            values[request.patch][request.seed] = value
        await slot.stop()

    with scratch_folder() as scratch, open_repository(folder) as repository:
        data = DataStore(scratch / "data", repository.load, read_only_mounts=sandbox.enforces_access)
        slots = [Slot(scratch / str(n), sandbox, max(1, machine.cores() // jobs), None) for n in range(jobs)]
        await asyncio.gather(*(work(Runner(repository, data, sandbox), slot) for slot in slots))
    return values


@click.command(help=__doc__)
@click.argument("path", metavar="STUDY", type=click.Path(exists=True, path_type=Path))
@click.argument("out", type=click.Path(path_type=Path))
def main(path: Path, out: Path) -> None:
    study = Study.fold(read_events(StudyFolder(path)))
    record = {
        "repository": study.source.name,
        "command": study.recipe.command,
        "metric": study.baseline.metric,
        "higher_is_better": study.baseline.higher_is_better,
        "tolerance": study.reproduced.tolerance,
        "priors": {name: patch.prior for name, patch in study.graph.ablations.items()},
        "study": grid.study_ranking(study),
        "values": asyncio.run(measure(study, StudyFolder(path))),
    }
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(json.dumps(record) + "\n")


if __name__ == "__main__":
    main()
