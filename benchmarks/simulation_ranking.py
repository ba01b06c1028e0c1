"""How much of the true top five each sampler finds, against the runs that it takes, on simulated studies."""

import random
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from statistics import fmean

import click
from simulation import World, begin, busy_share, simulate, skewed_effects

from knockout.agents.sampler.policies import POLICIES, ucb
from knockout.schemas.request import Budget, Settings
from knockout.schemas.runs import BASELINE

PATCHES, TOP, GOAL = 30, 5, 0.95
BUDGETS = (45, 60, 75, 90, 120, 150, 210, 300)
GRID_SEEDS = (1, 2, 3, 4, 5, 7, 10, 15, 20)
UCB_CONSTANTS = (0.1, 0.5, 2.0)

Method = Callable[[World], tuple[Sequence[str], int]]  # a ranking, and the runs that it took


def make_world(seed: int, noise: float, misleading: bool = False) -> World:
    """Priors that follow the effects loosely, or that are exactly backwards."""
    source = random.Random(seed)
    effects = skewed_effects(source, PATCHES)
    guesses = [-abs(each) if misleading else abs(each) * source.lognormvariate(0, 1.5) for each in effects]
    priors = [(sorted(guesses).index(guess) + 1) / PATCHES for guess in guesses]
    return World(effects, seed=seed, sd=noise, priors=priors)


def grid(seeds: int, world: World) -> tuple[Sequence[str], int]:
    """Round-robin: every patch and the baseline on the same seeds, and no other run."""
    means = {arm: fmean(world.value(arm, seed) for seed in range(seeds)) for arm in (BASELINE, *world.truth)}
    return sorted(world.truth, key=lambda patch: -abs(means[patch] - means[BASELINE])), seeds * len(means)


def study(sampler: str, runs: int | None, world: World) -> tuple[Sequence[str], int]:
    """`runs` is a limit on full runs, so the budget has a smoke test for each patch on top."""
    budget = Budget(runs=runs and runs + len(world.effects))
    findings, made = simulate(world, Settings(sampler=sampler, budget=budget, jobs=2, follow_ups=False))
    return [finding.id for finding in findings], made


def measure(method: Method, worlds: Sequence[World]) -> tuple[float, float, float]:
    """Mean runs; strict Acc@5; and Acc@5 counting a swap within the tolerance as right."""
    runs, strict, lenient = [], [], []
    for world in worlds:
        ranking, made = method(world)
        fifth = sorted(map(abs, world.effects))[-TOP]
        runs.append(made)
        strict += [abs(world.truth[patch]) >= fifth for patch in ranking[:TOP]]
        lenient += [abs(world.truth[patch]) >= fifth - world.tolerance for patch in ranking[:TOP]]
    return fmean(runs), fmean(strict), fmean(lenient)


def runs_to_goal(curve: Sequence[tuple[float, ...]], column: int) -> str:
    """Interpolated between the first point that reaches it and the one before."""
    if curve[0][column] >= GOAL:
        return f"at most {curve[0][0]:.0f}"
    for before, after in pairwise(curve):
        if after[column] >= GOAL:
            share = (GOAL - before[column]) / (after[column] - before[column])
            return f"{before[0] + share * (after[0] - before[0]):.0f}"
    return f"over {curve[-1][0]:.0f}"


def print_curves(worlds: Sequence[World], budgets: Sequence[int]) -> None:
    curves: dict[str, list[Method]] = {
        "boundary, no budget": [partial(study, "boundary", None)],
        "boundary": [partial(study, "boundary", runs) for runs in budgets],
        "round-robin": [partial(grid, seeds) for seeds in GRID_SEEDS],
    }
    for constant in UCB_CONSTANTS:
        name = f"ucb, c = {constant}"
        POLICIES[name] = partial(ucb.score, exploration=constant)
        curves[name] = [partial(study, name, runs) for runs in budgets]
    click.echo("Mean full runs: strict Acc@5 (counting swaps within the tolerance as right)")
    for name, methods in curves.items():
        curve = [measure(method, worlds) for method in methods]
        click.echo(f"{name}\n  " + "  ".join("{:.0f}: {:.3f} ({:.3f})".format(*point) for point in curve))
        click.echo(f"  runs to reach {GOAL}: {runs_to_goal(curve, 1)} ({runs_to_goal(curve, 2)})")


@click.command(help=__doc__)
@click.option("--studies", type=click.IntRange(min=1), default=200, help="For each point of each curve.")
@click.option("--noise", type=click.FloatRange(min=0), default=1.0, help="Its sd. The tolerance is 0.8.")
@click.option("--misleading", is_flag=True, help="Give the largest effects the smallest priors.")
def main(studies: int, noise: float, misleading: bool) -> None:
    worlds = [make_world(seed, noise, misleading) for seed in range(studies)]
    print_curves(worlds, BUDGETS)
    for jobs in (2, 4, 8):
        shares = [busy_share(begin(w, Settings(jobs=jobs)), w.run, random.Random(w.seed)) for w in worlds]
        click.echo(f"{jobs} workers are busy {fmean(shares):.0%} of the time")


if __name__ == "__main__":
    main()
