"""A baseline to trust: seeds that differ, a seed that repeats, and warm starts that change nothing."""

import pytest
from support import knockout, project, study

from knockout.eventstore.folder import StudyFolder
from knockout.eventstore.projections.study import Study
from knockout.eventstore.reader import read_events


def reproduced(tmp_path, script, *flags):
    repo = project(tmp_path / "repo", {"train.py": script})
    ended = study("reproduce", repo, tmp_path / "out", "--cmd", "python train.py", *flags)
    assert ended.status == 0, ended.stderr
    return Study.fold(read_events(StudyFolder(ended.folder)))


def test_where_a_warm_start_changes_the_result_all_evidence_is_cold(tmp_path):
    script = """
        import random, sys
        bonus = 10 * ("numpy" in sys.modules)
        import numpy
        print("test accuracy:", 80 + bonus + random.random())
    """
    state = reproduced(tmp_path, script)
    assert (state.reproduced.preload, state.reproduced.repeats) == (None, True)
    assert [int(value) for value in state.baseline.values.values()] == [80, 80, 80]


def test_a_seed_that_does_not_repeat_is_reported(tmp_path):
    state = reproduced(tmp_path, "import random; print('test accuracy:', random.SystemRandom().random())")
    assert state.reproduced.repeats is False


def test_seeds_vary_where_the_code_uses_only_its_own_generator(tmp_path):
    state = reproduced(
        tmp_path, "import numpy; print('test accuracy:', numpy.random.default_rng(0).random())"
    )
    assert len(set(state.baseline.values.values())) == 3


def test_a_small_budget_still_measures_once(tmp_path):
    state = reproduced(tmp_path, "import random; print('test accuracy:', random.random())", "--budget", "2")
    assert (state.runs_made, len(state.baseline.values), state.baseline.sd) == (2, 1, None)


def test_an_ambiguous_metric_stops_with_the_choices_and_can_be_named_afterwards(tmp_path):
    script = "import random\nfor model in 'cnn', 'mlp': print(model, 'test accuracy:', random.random())"
    repo = project(tmp_path / "repo", {"train.py": script})
    ended = study("reproduce", repo, tmp_path / "out", "--cmd", "python train.py")
    runs = ended.result["runs"]
    assert ended.status == 1
    assert '"test cnn accuracy", "test mlp accuracy"' in ended.stderr
    assert knockout("resume", ended.folder, "--metric", "mlp test accuracy").returncode == 0
    assert (ended.result["baseline"]["metric"], ended.result["runs"]) == ("test mlp accuracy", runs)


def test_a_repeated_study_makes_only_the_run_that_checks_repeatability(tmp_path):
    repo = project(tmp_path / "repo", {"train.py": "import random; print('test accuracy:', random.random())"})

    def run(out):
        return study("reproduce", repo, tmp_path / out, "--cmd", "python train.py", cache=True).result

    first, second = run("first"), run("second")
    project(repo, {"train.py": "import random; print('test accuracy:', 1 + random.random())"})
    edited = run("edited")
    assert (first["runs"], second["runs"], second["cached_runs"], edited["runs"]) == (5, 1, 4, 5)
    assert second["baseline"] == first["baseline"]
    assert edited["baseline"]["mean"] == pytest.approx(first["baseline"]["mean"] + 1)
