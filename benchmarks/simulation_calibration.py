"""Calibration of the whole adaptive procedure, on simulated studies with default settings."""

import platform
import random
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from statistics import fmean

import click
from simulation import World, simulate, skewed_effects

from knockout.schemas.request import Settings

PATCHES = (5, 10, 15, 30)
TOLERANCES = (0.25, 1.0, 2.0, 5.0)  # in units of the noise


def _unequal(world: World, source: random.Random) -> World:
    """Each patch has its own noise, and those with large effects have up to three times more."""
    scales = [source.lognormvariate(0, 0.4) * min(1 + abs(effect) / 10, 3) for effect in world.effects]
    return replace(world, scales=scales)


def _paired(world: World, source: random.Random) -> World:
    shifted = frozenset(index for index in range(len(world.effects)) if source.random() < 0.3)
    return replace(world, shared=0.9, unpaired=shifted)


NOISES: dict[str, Callable[[World, random.Random], World]] = {
    "Gaussian": lambda world, source: world,
    "heavy-tailed": lambda world, source: replace(world, heavy=True),
    "unequal": _unequal,
    "partly paired": _paired,
    "discrete": lambda world, source: replace(world, step=2.0, mean=80 + 2 * source.random()),
}

Tally = dict[str, list[float]]


def calibrate(noise: str, studies: int) -> Tally:
    """Of every four studies, one has no effect at all, and one has every effect just beyond the tolerance."""
    tally: Tally = defaultdict(list)
    for seed in range(studies):
        source = random.Random(f"{noise} {seed}")
        patches, tolerance = source.choice(PATCHES), source.choice(TOLERANCES)
        kind = ("null", "edge", "skewed", "skewed")[seed % 4]
        effects = {
            "null": [0.0] * patches,
            "edge": [source.choice((-1.01, 1.01)) * tolerance for _ in range(patches)],
            "skewed": skewed_effects(source, patches),
        }[kind]
        world = NOISES[noise](World(effects, seed=source.getrandbits(32), tolerance=tolerance), source)
        _count(tally, kind, world, Settings(jobs=source.choice((1, 2, 4))))
    return tally


def _count(tally: Tally, kind: str, world: World, settings: Settings) -> None:
    findings, runs = simulate(world, settings)
    if kind == "null":
        tally["null studies with a false finding"].append(
            any(f.verdict in ("needed", "harmful") for f in findings)
        )
    if kind == "skewed":
        tally[f"runs a patch, {len(findings)} patches"].append(runs / len(findings))
    for place, finding in enumerate(findings):
        assert finding.interval is not None
        truth, (low, high) = world.truth[finding.id], finding.interval
        tally["coverage"].append(low <= truth <= high)
        if kind == "edge":
            tally["false negligible, at the tolerance"].append(finding.verdict == "negligible")
        if kind != "skewed":
            continue
        if place < settings.top:
            tally["coverage, top five"].append(low <= truth <= high)
        if finding.verdict in ("needed", "harmful"):
            tally["coverage, needed or harmful"].append(low <= truth <= high)
        if abs(truth) > world.tolerance:
            tally["false negligible"].append(finding.verdict == "negligible")
        if abs(truth) >= max(4, world.tolerance + 3):
            tally["power, large effects"].append(finding.verdict == ("needed" if truth < 0 else "harmful"))
        if world.tolerance - abs(truth) >= 3:
            tally["power, negligible effects"].append(finding.verdict == "negligible")
        tally["unresolved"].append(finding.verdict == "unresolved")


@click.command(help=__doc__)
@click.option("--studies", type=click.IntRange(min=500), default=10_000, help="Over all kinds of noise.")
def main(studies: int) -> None:
    start = time.process_time()
    tallies = {noise: calibrate(noise, studies // len(NOISES)) for noise in NOISES}
    click.echo(f"| | {' | '.join(tallies)} |\n|{' --- |' * (len(tallies) + 1)}")
    for measure in sorted(tallies["Gaussian"], key=lambda name: (name.split(",")[0], len(name), name)):
        style = ".1f" if measure.startswith("runs") else ".1%"
        click.echo(
            f"| {measure} | {' | '.join(format(fmean(t[measure]), style) for t in tallies.values())} |"
        )
    seconds = time.process_time() - start
    click.echo(f"\n{studies} studies in {seconds:.0f} s of one {platform.machine()} core.")


if __name__ == "__main__":
    main()
