"""A whole study's time beside that of the same patches on five seeds as fresh processes, in one run.

    python benchmarks/speed.py --out STUDY REPO [flags of `knockout run`]

The study's time counts everything but building the environment, which both sides use. It bypasses the result
cache. The follow-ups are timed apart. With --all, the figures that need no repository follow.
"""

import json
import os
import platform
import statistics
import subprocess
import sys
import time
from pathlib import Path

import click
import grid

from knockout.eventstore.folder import StudyFolder
from knockout.eventstore.projections.study import Study
from knockout.eventstore.reader import read_events
from knockout.schemas.runs import FOLLOW_UPS, SMOKES
from knockout.services.executor import machine

SEEDS = range(5)
OTHERS = ("overhead.py", "simulation_ranking.py", "recorded_grids.py", "log_throughput.py")


def follow_up_seconds(events) -> float:
    first = next(
        (each for each in events if (each.service, each.type) == ("reflector", "HypothesesProposed")), None
    )
    return (events[-1].time - first.time).total_seconds() if first else 0.0


def print_levers(study: Study, seconds: float, grid_runs: int, grid_seconds: float) -> None:
    """Three factors whose product is the whole ratio."""
    runs = [run for run in study.runs.values() if run.request.purpose not in (*SMOKES, *FOLLOW_UPS)]
    warm = (
        statistics.fmean(run.result.seconds for run in runs if run.result.start != "cold")
        / study.settings.jobs
    )
    shared = sum(run.result.start == "prefix" for run in runs)
    print(f"  fewer runs    {grid_runs / len(runs):.2f}x  ({len(runs)} full runs against {grid_runs})")
    print(f"  cheaper runs  {grid_seconds / grid_runs / warm:.2f}x  (warm, {shared} with data loaded)")
    print(f"  fixed costs   {warm * len(runs) / seconds:.2f}x  (tracing, smoke tests, imports, cold checks)")


def print_agreement(study: Study, fresh: grid.Grid, truth_file: Path | None) -> None:
    trials = [
        t
        for t in study.bandit.trials.values()
        if t.purpose not in SMOKES and t.seed in fresh.get(t.patch, ())
    ]
    warm = [trial for trial in trials if trial.result.start != "cold"]
    equal = sum(trial.value == fresh[trial.patch][trial.seed] for trial in warm)
    print(f"Warm runs equal to the fresh process of the same patch and seed: {equal} of {len(warm)}")
    rankings = {"study": grid.study_ranking(study)}
    if truth_file:
        truth, against = grid.effects(json.loads(truth_file.read_text())["values"]), truth_file.name
        rankings["grid"] = grid.ranking(grid.effects(fresh))
    else:
        truth, against = grid.effects(fresh), "the five-seed grid, whose seeds the study shares"
    for name, chosen in rankings.items():
        strict, lenient = (grid.accuracy(chosen, truth, slack) for slack in (0, study.reproduced.tolerance))
        print(f"Acc@5 of the {name}: {strict:.1f} ({lenient:.1f} within the tolerance), against {against}")


@click.command(context_settings={"ignore_unknown_options": True}, help=__doc__)
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The study's folder.")
@click.option("--truth", type=click.Path(exists=True, path_type=Path), help="A grid from record_grid.py.")
@click.option("--all", "everything", is_flag=True)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def main(out: Path, truth: Path | None, everything: bool, arguments: tuple[str, ...]) -> None:
    command = [Path(sys.executable).with_name("knockout"), "run", *arguments, "--no-cache", "--out", out]
    start = time.perf_counter()
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
    middle = time.perf_counter()
    events = read_events(StudyFolder(out))
    study = Study.fold(events)
    fresh = grid.run_grid(study, StudyFolder(out), SEEDS)
    grid_seconds, later = time.perf_counter() - middle, follow_up_seconds(events)
    seconds = middle - start - later

    facts = f"{machine.cores()} cores, {machine.memory() >> 30} GB, load {os.getloadavg()[1]:.1f}"
    print(f"\n{platform.machine()}, {facts}, {study.settings.jobs} jobs, {len(fresh) - 1} patches")
    print(f"Study {seconds:.1f} s, grid {grid_seconds:.1f} s: {grid_seconds / seconds:.2f}x")
    print_levers(study, seconds, len(SEEDS) * len(fresh), grid_seconds)
    follow_ups = sum(run.request.purpose in FOLLOW_UPS for run in study.runs.values())
    print(f"Follow-ups: {follow_ups} runs, {later:.1f} s")
    print_agreement(study, fresh, truth)
    for script in OTHERS if everything else ():
        print(f"\n{script}", flush=True)
        subprocess.run([sys.executable, Path(__file__).with_name(script)], check=False)


if __name__ == "__main__":
    main()
