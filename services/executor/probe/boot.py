"""Starts the probe in a Python process of a run, before any of the repository's code."""

import atexit
import json
import os
import time
from typing import Any, Dict

from . import seeds, witness

RUN_VARIABLE = "KNOCKOUT_RUN"


def install() -> None:
    """The part that is the same for every run."""
    seeds.install()
    witness.install()


def start(warm: bool) -> None:
    if RUN_VARIABLE not in os.environ:
        return
    run = json.loads(os.environ[RUN_VARIABLE])
    seeds.start(run["seed"], run["reseed_generators"])
    if run["smoke"]:
        from . import tracing

        tracing.install(run["root"])
        witness.watch_reads()
    atexit.register(_write_report, run, warm, os.getpid(), os.getcwd())


def _write_report(run: Dict[str, Any], warm: bool, pid: int, start_folder: str) -> None:
    if os.getpid() != pid:  # a worker that the repository forked
        return
    report = witness.report(run["root"], start_folder)
    report["warm"] = warm
    if run["smoke"]:
        from . import tracing

        report["trace"] = tracing.report()
    name = "{:020.6f}-{}.json".format(time.time(), pid)
    with open(os.path.join(run["reports"], name), "w") as file:
        json.dump(report, file)
