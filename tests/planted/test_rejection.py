from support import project, study

from knockout.eventstore.folder import StudyFolder
from knockout.eventstore.projections.study import Study
from knockout.eventstore.reader import read_events

FILES = {
    "train.py": """
        import argparse, random
        parser = argparse.ArgumentParser()
        parser.add_argument("--width", type=int, default=1)
        print("test accuracy:", 80 / parser.parse_args().width + random.random())
    """,
    "knockout.toml": """
        [[ablation]]
        name = "no width"
        flags = "--width 0"
    """,
}


def test_a_patch_that_crashes_warm_and_cold_gets_no_full_run(tmp_path):
    flags = ("--cmd", "python train.py", "--nats", "none")
    ended = study("run", project(tmp_path / "repo", FILES), tmp_path / "out", *flags)
    (finding,) = ended.result["findings"]
    assert (finding["verdict"], finding["runs"], ended.result["runs"]) == ("breaks", 0, 6)
    assert finding["note"].startswith("Rejected at the smoke test (crash): ZeroDivisionError")
    last = list(Study.fold(read_events(StudyFolder(ended.folder))).runs.values())[-1]
    assert (last.request.preload is not None, last.result.start) == (True, "cold")
