import subprocess
import sys
import textwrap

import pytest
from msgspec.structs import replace

FIXES_ITS_SEEDS = """
    import random
    import numpy as np
    from numpy.random import seed

    random.seed(42)
    seed(seed=42)
    first = np.random.rand()
    np.random.seed(42)
    assert np.random.rand() == first
    assert isinstance(np.random.RandomState(1), np.random.RandomState)
    print(random.random(), first, np.random.default_rng(7).random(), np.random.RandomState(7).rand())
"""


async def draws(bench, recipe, seed):
    result = await bench.run(recipe, seed=seed)
    assert result.failure is None
    return bench.output(result).split()


async def test_seed_0_is_the_authors_own_and_others_differ_but_keep_the_data(bench):
    recipe = bench.recipe({"main.py": FIXES_ITS_SEEDS})
    untouched = subprocess.check_output(
        [sys.executable, "-c", textwrap.dedent(FIXES_ITS_SEEDS)], text=True
    ).split()
    assert await draws(bench, recipe, 0) == untouched
    other = await draws(bench, recipe, 1)
    assert [a == b for a, b in zip(other, untouched, strict=True)] == [False, False, True, True]
    assert not set(await draws(bench, replace(recipe, reseed_generators=True), 1)) & set(untouched)


async def test_code_with_no_seed_repeats(bench):
    script = """
        import random
        import numpy as np
        print(random.random(), np.random.rand(), *(np.random.default_rng().random() for _ in "12"))
        print(np.random.RandomState().rand(), "".join({"a", "b", "c", "d", "e", "f"}))
    """
    recipe = bench.recipe({"main.py": script})
    first, again, other = [await draws(bench, recipe, seed) for seed in (1, 1, 2)]
    assert first == again
    assert first[2] != first[3]
    assert not set(first[:5]) & set(other[:5])


@pytest.mark.parametrize("ways", ["global own", "own global", "both both"])
async def test_two_steps_that_get_the_same_split_in_different_ways_still_do(bench, ways):
    script = """
        import sys
        import numpy as np
        if sys.argv[1] != "own":
            np.random.seed(42)
        print((np.random if sys.argv[1] == "global" else np.random.RandomState(42)).rand())
    """
    recipe = bench.recipe({"main.py": script}, f"for way in {ways}; do python main.py $way; done")
    first, second = await draws(bench, recipe, 1)
    assert first == second


async def test_unseeded_processes_of_one_run_differ_and_repeat(bench):
    script = """
        import os
        import numpy as np
        print(np.random.rand())
        for _ in range(2):
            if not os.fork():
                np.random.seed()
                print(np.random.rand())
                os._exit(0)
            os.wait()
    """
    recipe = bench.recipe({"main.py": script}, "python main.py; python main.py")
    cold = await draws(bench, recipe, 1)
    warm = await bench.run(recipe, seed=1, preload=bench.preload("numpy.random"))
    assert (len(set(cold)), bench.output(warm).split()) == (6, cold)
