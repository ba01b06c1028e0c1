"""The whole command line, on projects that print a good number which they did not earn."""

import json

from support import project, study

FIT = """
import json, random, sys

class Model:
    def fit(self):
        if "--break" in sys.argv:
            raise RuntimeError("the loss is undefined")
        return 0.6 + random.random() / 100
"""
SHOW = "import json\nprint('test accuracy:', json.load(open('results.json'))['score'])"
OLD = {"results.json": json.dumps({"score": 0.99}), "model.py": FIT, "evaluate.py": SHOW}
TRAIN = "from model import *\nscore = Model().fit()\njson.dump({'score': score}, open('results.json', 'w'))"


def reproduce(tmp_path, files, *flags):
    repo = project(tmp_path / "repo", files)
    return study("reproduce", repo, tmp_path / "study", "--budget", 2, "--jobs", 1, "--nats", "none", *flags)


def assert_refused(ended, cause):
    assert (ended.status, ended.result["baseline"]) == (1, None), ended.stderr
    assert cause in ended.result["reason"]


def test_a_crash_that_exits_0(tmp_path):
    command = "python train.py --break || true; python evaluate.py"
    assert_refused(reproduce(tmp_path, {**OLD, "train.py": TRAIN}, "--cmd", command), "the loss is undefined")


def test_an_exception_that_is_printed_and_swallowed(tmp_path):
    train = """
        import traceback
        from model import Model
        score = 0.5
        try:
            score = Model().fit()
        except Exception:
            traceback.print_exc()
        print("test accuracy:", score)
    """
    ended = reproduce(tmp_path, {"model.py": FIT, "train.py": train}, "--cmd", "python train.py --break")
    assert_refused(ended, "went on after printing RuntimeError: the loss is undefined")


def test_a_committed_result_read_back_after_training_failed_in_silence(tmp_path):
    train = (
        "from model import *\ntry:\n    json.dump(Model().fit(), open('results.json', "
        "'w'))\nexcept Exception:\n    pass"
    )
    command = "python train.py --break && python evaluate.py"
    assert_refused(reproduce(tmp_path, {**OLD, "train.py": train}, "--cmd", command), "results.json")


def test_a_command_that_only_evaluates_what_was_committed(tmp_path):
    assert_refused(reproduce(tmp_path, OLD, "--cmd", "python evaluate.py"), "this run did not write")


def test_a_committed_checkpoint_does_not_stand_in_for_training(tmp_path):
    train = """
        import os
        from model import *
        if not os.path.exists("saved/best.ckpt"):
            json.dump(Model().fit(), open("saved/best.ckpt", "w"))
        print("test accuracy:", json.load(open("saved/best.ckpt")))
    """
    ended = reproduce(tmp_path, {"model.py": FIT, "train.py": train, "saved/best.ckpt": "0.99"})
    assert 0.6 <= ended.result["baseline"]["mean"] <= 0.61, ended.stderr


def test_a_similarly_named_metric_is_not_compared_with_the_claim(tmp_path):
    files = {
        "model.py": FIT,
        "train.py": "from model import Model\nprint('test accuracy:', Model().fit())",
        "README.md": "Run `python train.py`. It reaches a top-5 test accuracy of 60.5%.",
    }
    assert reproduce(tmp_path, files).result["baseline"]["verdict"] in ("no-claim", "not-comparable")


def test_a_shortened_run_is_not_compared_with_the_claim(tmp_path):
    train = """
        import argparse
        from model import Model
        parser = argparse.ArgumentParser()
        parser.add_argument("--epochs", type=int, default=200)
        parser.parse_args()
        print("test accuracy:", Model().fit())
    """
    files = {
        "model.py": FIT,
        "train.py": train,
        "README.md": "`python train.py` reaches a test accuracy of 60.5%.",
    }
    assert reproduce(tmp_path / "whole", files).result["baseline"]["verdict"] == "reproduced"
    shortened = reproduce(tmp_path / "short", files, "--cmd", "python train.py --epochs 2")
    assert shortened.result["baseline"]["verdict"] == "not-comparable"
    edited = reproduce(tmp_path / "edited", files, "--cmd", "sed -i s/200/2/ train.py && python train.py")
    assert edited.result["baseline"]["verdict"] == "not-comparable"
