"""Each ends with its cause, a next step, the right exit status, and an intact log."""

import pytest
from support import knockout, project, study

from knockout.eventstore.folder import StudyFolder
from knockout.eventstore.log import verified
from knockout.eventstore.reader import read_events

WORKS = "import random; print('test accuracy:', 90 + random.random())"


@pytest.mark.parametrize(
    ("script", "flags", "words"),
    [
        ("raise ValueError('bad shape')", [], ["ValueError: bad shape"]),
        (WORKS, ["--cmd", "no-such-program"], ["no-such-program"]),
        ("print('hello')", [], ["no named number", "--metric"]),
        (WORKS, ["--metric", "bleu"], ["bleu", "test accuracy"]),
        ("print('test loss: nan')", [], ["NaN", "--metric"]),
        ("import time; time.sleep(600)", ["--timeout", "2"], ["2 s", "--timeout"]),
    ],
)
def test_a_study_that_cannot_measure_fails(tmp_path, script, flags, words):
    repo = project(tmp_path / "repo", {"train.py": script})
    ended = study("run", repo, tmp_path / "out", "--cmd", "python train.py", *flags)
    result, events = ended.result, list(verified(read_events(StudyFolder(ended.folder))))
    assert (ended.status, result["status"], result["baseline"], result["findings"]) == (1, "failed", None, [])
    assert [word for word in words if word not in result["reason"]] == []
    assert result["reason"] in ended.stderr
    assert "Knockout's" not in result["reason"]
    assert (events[-1].type, events[-1].hash) == ("StudyEnded", result["head_hash"])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "absent"], "There is no folder absent"),
        (["run", "repo/train.py"], "is a file"),
        (["run", "repo", "--budget", "soon"], "'soon' is not a number of runs"),
        (["run", "repo", "--python", "absent"], "--python absent is not a program"),
        (["run", "repo", "--metric", r"acc (\d+"], "not a valid regular expression"),
        (["run", "repo", "--out", "repo/results"], "inside the repository"),
        (["run", "repo", "--out", "."], "not an empty folder"),
        (["run", "repo", "--remote"], "--remote needs --nats"),
        (["resume", "repo"], "is not a study"),
        (["log", "repo"], "is not a study"),
        (["serve", "oracle", "--nats", "nats://127.0.0.1:1"], "no service 'oracle'"),
    ],
)
def test_wrong_usage_is_refused_before_anything_is_made(tmp_path, arguments, words):
    project(tmp_path / "repo", {"train.py": WORKS})
    done = knockout(*arguments, cwd=tmp_path)
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["repo", "train.py"]
