"""A baseline to trust: seeds that differ, a seed that repeats, and warm starts that change nothing."""

import subprocess
import sys
import threading
import venv
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from support import KNOCKOUT, knockout, project, study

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


def test_a_cached_result_that_no_longer_repeats_is_not_used(tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    installed = next(tmp_path.glob("env/lib/*/site-packages")) / "library.py"
    script = "import library, random; print('test accuracy:', library.score + random.random())"
    repo, flags = project(tmp_path / "repo", {"train.py": script}), ("--cmd", "python train.py")
    for score in (50, 90):
        installed.write_text(f"score = {score}")
        ended = study("reproduce", repo, tmp_path / str(score), *flags, python=tmp_path / "env", cache=True)
        assert [int(value) for value in ended.result["baseline"]["values"].values()] == [score] * 3


def test_a_preparation_run_s_downloads_are_shared_and_its_model_is_not(tmp_path):
    script = """
        import os, random, sys, urllib.request
        if not os.path.exists("table.csv"):
            urllib.request.urlretrieve(sys.argv[1], "table.csv")
        if not os.path.exists("w.txt"):
            print(float(open("table.csv").read()) + random.random(), file=open("w.txt", "w"), flush=True)
        print("test accuracy:", os.read(os.open("w.txt", os.O_RDONLY), 99).decode())
    """
    handler = partial(SimpleHTTPRequestHandler, directory=project(tmp_path / "served", {"table.csv": "70"}))
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        repo, url = (
            project(tmp_path / "repo", {"train.py": script}),
            f"http://127.0.0.1:{server.server_port}/table.csv",
        )
        ended = study("reproduce", repo, tmp_path / "out", "--cmd", f"python train.py {url}")
        assert (ended.status, "--network" in ended.result["reason"]) == (3, True)
        assert knockout("resume", ended.folder, "--network").returncode == 0
        server.shutdown()
    values = ended.result["baseline"]["values"].values()
    assert (len(set(values)), {int(value) for value in values}) == (3, {70})


def test_a_study_goes_on_when_its_progress_is_no_longer_read(tmp_path):
    repo = project(tmp_path / "repo", {"train.py": "import random; print('test accuracy:', random.random())"})
    command = [
        KNOCKOUT,
        "reproduce",
        repo,
        "--cmd",
        "python train.py",
        "--python",
        sys.executable,
        "--out",
        "out",
    ]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE) as running:
        running.stderr.close()
    assert running.returncode == 0
