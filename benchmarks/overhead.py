"""What Knockout adds to each run, for worktree, sandbox, bus and log together, and the time of `--help`.

    python benchmarks/overhead.py

A study of a script that does nothing makes its runs one at a time, on NATS. All the time from one result to
the next counts as overhead, the fork and the script's own few milliseconds included.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from knockout.eventstore.folder import StudyFolder
from knockout.eventstore.reader import read_events

KNOCKOUT = Path(sys.executable).with_name("knockout")
SCRIPT = "import random, sys\nprint('test accuracy:', 50 + random.random() - 5 * len(sys.argv))\n"
ABLATIONS = "".join(f'[[ablation]]\nname = "part {n}"\nflags = "--without {n}"\n' for n in range(20))


def overhead(data_files: int) -> float:
    """The mean, in milliseconds, for a repository of 100 source files and this many of 20 MB."""
    with tempfile.TemporaryDirectory() as name:
        repo, out = Path(name, "repo"), Path(name, "study")
        (repo / "data").mkdir(parents=True)
        (repo / "train.py").write_text(SCRIPT)
        (repo / "knockout.toml").write_text(ABLATIONS)
        for number in range(99):
            (repo / f"module_{number}.py").write_text(f"value = {number}\n" * 500)
        for number in range(data_files):
            (repo / f"data/{number}.bin").write_bytes(bytes([number]) * 20 * 2**20)
        flags = ["--cmd", "python train.py", "--python", sys.executable, "--jobs", "1", "--no-cache"]
        subprocess.run([KNOCKOUT, "run", repo, "--out", out, *flags], check=True, capture_output=True)
        events = read_events(StudyFolder(out))
    start = next(event.seq for event in events if event.type == "WarmStartChecked")
    ends = [event.time for event in events[start:] if event.type == "RunFinished"]
    return 1000 * statistics.fmean((later - earlier).total_seconds() for earlier, later in pairwise(ends))


def help_seconds() -> float:
    times = []
    for _ in range(9):
        start = time.perf_counter()
        subprocess.run([KNOCKOUT, "--help"], check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


if __name__ == "__main__":
    print(f"Overhead of a run: {overhead(0):.0f} ms, and {overhead(103):.0f} ms with 2 GB of data")
    print(f"knockout --help: {help_seconds():.2f} s")
