"""`knockout log`."""

import sys
from pathlib import Path

import msgspec

from knockout.eventstore.codec import unwrap
from knockout.eventstore.projections.study import Study
from knockout.ops.describe import describe
from knockout.ops.places import stored_events
from knockout.ops.terminal import printable


def print_log(path: Path, *, as_json: bool) -> None:
    events = stored_events(path)
    if as_json:
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(events))
        return
    study = Study.fold(events)
    for event in events:
        words = printable(" ".join(describe(unwrap(event), study).splitlines()))
        print(f"{event.seq:>5} {event.time:%Y-%m-%dT%H:%M:%SZ} {event.service:<9} {event.type:<19} {words}")
