"""The time and memory that a very long log takes to verify and fold.

    python benchmarks/long_log.py STUDY [--events 1000000] [--keep FOLDER]

STUDY is any finished study. Its sampler's runs are repeated on new seeds, as if it had had a vast budget,
and it is ranked again each time it has grown by the ranker's own share.
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import click
from msgspec.structs import replace

from knockout.agents.ranker.agent import GROWTH
from knockout.eventstore.codec import derive_id, unwrap, wrap
from knockout.eventstore.folder import StudyFolder
from knockout.eventstore.log import Log, seal
from knockout.eventstore.projections.study import Study
from knockout.eventstore.reader import read_events
from knockout.schemas import events as e
from knockout.schemas.envelope import Event


def endless_study(folder: StudyFolder) -> Iterator[Event]:
    """Unsealed events: the study up to its sampler's first run, and then runs without end."""
    events = read_events(folder)
    study = Study.fold(events)
    assert study.ranking, "the study must have been ranked"
    first = next(each for each in events if (each.service, each.type) == ("sampler", "RunRequested"))
    yield from events[: first.seq - 1]
    started = {body.run: body for body in map(unwrap, events) if isinstance(body, e.RunStarted)}
    models = [run for run in study.runs.values() if run.result and run.request.informed_by]
    cause, ranked = first.cause, 0
    for number, model in enumerate(itertools.cycle(models), 1):
        assert model.result
        run = derive_id(number)
        said: list[tuple[str, e.Body]] = [
            ("sampler", replace(model.request, run=run, seed=1000 + number, informed_by=number)),
            ("executor", replace(started[model.request.run], run=run)),
            ("executor", replace(model.result, run=run)),
        ]
        if number > ranked * (1 + GROWTH):
            ranked = number
            said.append(("ranker", study.ranking))
        for service, body in said:
            parent = f"{first.traceparent[:36]}{run[:16]}-01"
            event = wrap(body, study=study.id, service=service, cause=cause, position=0, traceparent=parent)
            cause = event.id
            yield event


def write_log(source: StudyFolder, target: StudyFolder, count: int) -> None:
    events, previous = enumerate(itertools.islice(endless_study(source), count), 1), ""
    with closing(Log(target.log)) as log:
        while batch := list(itertools.islice(events, 10_000)):
            sealed = []
            for seq, event in batch:
                sealed.append(seal(event, seq, previous))
                previous = sealed[-1].hash
            log.append(sealed)


# The peak comes from /proc, since getrusage would count what the child inherited at the fork.
_MEASURED = """
import re, sys
from pathlib import Path
from knockout.ops.cli import main
main(sys.argv[1:], standalone_mode=False)
print(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
"""


@click.command(help=__doc__)
@click.argument("study", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--events", "count", default=1_000_000)
@click.option("--keep", type=click.Path(path_type=Path), help="Make the log here, or use the one that is.")
def main(study: Path, count: int, keep: Path | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        target = StudyFolder(keep or Path(scratch))
        if not target.log.exists():
            target.path.mkdir(exist_ok=True)
            write_log(StudyFolder(study), target, count)
        command = [sys.executable, "-c", _MEASURED, "replay", str(target.path), "--until", str(count)]
        start = time.perf_counter()
        *state, peak = subprocess.check_output(command, text=True).splitlines()
        seconds, used = time.perf_counter() - start, os.times()
        print(state[0])
        print(f"{count:,} events in {target.log.stat().st_size / 1e6:.0f} MB, verified and folded")
    processor = used.children_user + used.children_system
    print(
        f"{seconds:.1f} s ({processor:.1f} s of processor time), {int(peak) * 1024 / 1e6:.0f} MB at the peak"
    )
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
