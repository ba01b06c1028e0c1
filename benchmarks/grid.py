"""A study's time beside a script's, which runs the same patches on five seeds each as fresh processes.

    python benchmarks/grid.py REPO [flags of `knockout run`]

The script has the study's parallelism, thread settings and environment. It has no sandbox, and borrows the
probe only so that its seeds take effect.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import click

from knockout.eventstore.folder import StudyFolder
from knockout.eventstore.projections.study import Study
from knockout.eventstore.reader import read_events
from knockout.schemas.recipe import Revision
from knockout.schemas.runs import BASELINE
from knockout.services.executor import machine
from knockout.services.executor.data import DataStore
from knockout.services.executor.environment import provide
from knockout.services.executor.probe.boot import RUN_VARIABLE
from knockout.services.executor.readings import read_metrics
from knockout.services.executor.sandbox import SYSTEM_PATH, inherited_variables, open_sandbox
from knockout.services.executor.slot import install_probe, thread_variables
from knockout.services.repository import Repository

Grid = dict[str, dict[int, float | None]]


def run_grid(study: Study, folder: StudyFolder, seeds: range) -> Grid:
    recipe = study.recipe
    python = provide(recipe.environment, open_sandbox(study.settings.sandbox)).executable
    revisions = {BASELINE: recipe.revision} | {
        each.id: each.revision for each in study.graph.ablations.values()
    }
    with tempfile.TemporaryDirectory() as name, closing(Repository(Path(name, "git"), folder)) as repository:
        scratch = Path(name)
        install_probe(scratch / "probe")
        data = DataStore(scratch / "data", folder.load, read_only_mounts=False)
        data.visible(recipe)

        def run(patch: str, revision: Revision, seed: int) -> float | None:
            place = scratch / f"{patch}-{seed}"
            work = place / "work"
            repository.renew_worktree(revision, work)
            data.furnish(recipe, work)
            probe = {
                "seed": seed,
                "reseed_generators": recipe.reseed_generators,
                "smoke": False,
                "end_if_diverged": False,
            }
            variables = inherited_variables() | thread_variables(
                max(1, machine.cores() // study.settings.jobs)
            )
            variables |= {
                "PATH": f"{python.parent}:{SYSTEM_PATH}",
                "HOME": str(scratch),
                "PYTHONPATH": f"{scratch / 'probe'}:{work}",
                "PYTHONHASHSEED": "0",
                "MPLBACKEND": "Agg",
                RUN_VARIABLE: json.dumps(probe | {"root": str(work), "reports": str(place)}),
            }
            done = subprocess.run(
                ["bash", "-ec", recipe.command],
                cwd=work / recipe.folder,
                env=variables,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            shutil.rmtree(place)
            readings = (
                read_metrics(done.stdout, {}, recipe.pattern, lambda _: None) if done.returncode == 0 else ()
            )
            return next((each.value for each in readings if each.name == study.bandit.metric), None)

        with ThreadPoolExecutor(study.settings.jobs) as pool:
            runs = {
                patch: {s: pool.submit(run, patch, each, s) for s in seeds}
                for patch, each in revisions.items()
            }
        return {patch: {seed: run.result() for seed, run in row.items()} for patch, row in runs.items()}


def compare(study: Study, grid: Grid) -> None:
    """Wherever the study and the grid ran the same patch on the same seed, they should agree exactly."""
    shared = [
        t
        for t in study.bandit.trials.values()
        if t.result and t.result.start != "cold" and t.seed in grid[t.patch]
    ]
    equal = sum(trial.value == grid[trial.patch][trial.seed] for trial in shared)
    print(f"Warm runs equal to the grid's fresh process on the same patch and seed: {equal} of {len(shared)}")
    means = {patch: statistics.fmean(row.values()) for patch, row in grid.items() if None not in row.values()}
    for patch in sorted(means.keys() - {BASELINE}, key=lambda each: -abs(means[each] - means[BASELINE])):
        print(f"  grid effect {means[patch] - means[BASELINE]:+10.4g}  {patch}")


@click.command(context_settings={"ignore_unknown_options": True}, help=__doc__)
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The study's folder.")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def main(out: Path, arguments: tuple[str, ...]) -> None:
    command = [Path(sys.executable).with_name("knockout"), "run", *arguments, "--no-cache", "--out", out]
    start = time.perf_counter()
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
    study_seconds = time.perf_counter() - start
    folder = StudyFolder(out)
    study = Study.fold(read_events(folder))
    start = time.perf_counter()
    grid = run_grid(study, folder, range(5))
    grid_seconds = time.perf_counter() - start
    compare(study, grid)
    print(f"{machine.cores()} cores, {study.settings.jobs} jobs, load {os.getloadavg()[1]:.1f}")
    print(f"Study: {len(grid) - 1} patches, {study.runs_made} runs, {study_seconds:.0f} s")
    print(f"Grid:  {5 * len(grid)} runs, {grid_seconds:.0f} s ({grid_seconds / study_seconds:.2f}x)")


if __name__ == "__main__":
    main()
