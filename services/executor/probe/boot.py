"""Starts the probe in a Python process of a run, before any of the repository's code."""

import atexit
import json
import os
import time
from typing import Any, Dict

from . import invocation, seeds, witness

RUN_VARIABLE = "KNOCKOUT_RUN"
SHARED_FOLDERS = ("/tmp", "/dev/shm")  # in a sandbox, private to its runs but outside their folders

_process: Dict[str, Any] = {}


def install() -> None:
    """The part that is the same for every run."""
    seeds.install()
    witness.install()


def start(how: str) -> None:
    if RUN_VARIABLE not in os.environ:
        return
    run = json.loads(os.environ[RUN_VARIABLE])
    seeds.start(run["seed"], run["reseed_generators"])
    if run["smoke"]:
        from . import tracing

        tracing.install(run["root"])
        witness.watch_reads()
    _process["folder"] = os.getcwd()
    take_over(run, how)
    atexit.register(_write_report)


def take_over(run: Dict[str, Any], how: str = "prefix") -> None:
    """This process now carries out this run."""
    _process.update(run=run, start=how, pid=os.getpid())
    witness.end_if_diverged(run["end_if_diverged"])


def compiler() -> invocation.Compiler:
    if not _process["run"]["smoke"]:
        return invocation.plain_compile
    from . import tracing

    return tracing.compile_source


def _write_report() -> None:
    run = _process["run"]
    if os.getpid() != _process["pid"]:  # a worker that the repository forked
        return
    report = dict(witness.report(run["root"], _process["folder"]), start=_process["start"])
    if run["smoke"]:
        from . import tracing

        report["trace"] = tracing.report()
    name = "{:020.6f}-{}.json".format(time.time(), os.getpid())
    with open(os.path.join(run["reports"], name), "w") as file:
        json.dump(report, file)
