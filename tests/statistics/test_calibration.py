from functools import partial
from statistics import fmean

import pytest
from simulation import World, simulate
from simulation_calibration import NOISES, calibrate
from simulation_ranking import grid, make_world, measure, study

from knockout.schemas.request import Settings


@pytest.mark.parametrize("noise", NOISES)
def test_the_whole_procedure_is_calibrated_and_says_something(noise):
    tally = {name: fmean(values) for name, values in calibrate(noise, 100).items()}
    assert tally["coverage"] >= 0.93
    assert tally["null studies with a false finding"] < 0.055
    assert tally["false negligible, at the tolerance"] < 0.055
    assert tally["power, large effects"] > 0.85
    assert tally["power, negligible effects"] > 0.85


@pytest.mark.parametrize("effects", [[-4] * 5, [-4, 4] * 4 + [0] * 7, [-4] * 15])
def test_effects_of_four_standard_deviations_are_found_by_default(effects):
    worlds = [World(effects, seed=seed) for seed in range(25)]
    found = [
        finding.verdict == ("needed" if world.truth[finding.id] < 0 else "harmful")
        for world in worlds
        for finding in simulate(world, Settings(jobs=2))[0]
        if world.truth[finding.id]
    ]
    assert fmean(found) > 0.94


@pytest.mark.parametrize("misleading", [False, True])
def test_the_default_matches_a_grid_of_five_seeds_in_far_fewer_runs(misleading):
    worlds = [make_world(seed, 1.0, misleading) for seed in range(60)]
    runs, strict, lenient = measure(partial(study, "boundary", None), worlds)
    grid_runs, grid_strict, grid_lenient = measure(partial(grid, 5), worlds)
    assert runs < 0.6 * grid_runs
    assert strict > grid_strict - 0.02 and lenient > grid_lenient - 0.01
