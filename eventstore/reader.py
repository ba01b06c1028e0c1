"""Reading a study, live or not. DuckDB admits one process, so a live study's recorder serves its log."""

import socket
import time
from collections.abc import Iterator

import msgspec

from knockout.eventstore.folder import StudyFolder
from knockout.eventstore.log import Log, LogHeld
from knockout.schemas.envelope import Event

PATIENCE_SECONDS = 10


def read_events(folder: StudyFolder) -> list[Event]:
    """Every event committed so far."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return _from_recorder(folder)
        except (OSError, msgspec.DecodeError):
            pass  # no recorder, or it stopped while answering
        try:
            return list(_from_file(folder))
        except LogHeld:  # a recorder is starting or stopping
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def _from_recorder(folder: StudyFolder) -> list[Event]:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(PATIENCE_SECONDS)
        connection.connect(str(folder.socket.readlink()))
        with connection.makefile("rb") as answer:
            return msgspec.json.decode(answer.read(), type=list[Event])


def _from_file(folder: StudyFolder) -> Iterator[Event]:
    log = Log(folder.log, read_only=True)
    try:
        yield from log.read()
    finally:
        log.close()
