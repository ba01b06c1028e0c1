"""What the reading commands share: opening a study, and printing what it holds as plain text."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rich.cells import cell_len

from knockout.eventstore.folder import StudyFolder
from knockout.eventstore.log import LogDamaged, LogHeld
from knockout.eventstore.projections.study import Study
from knockout.eventstore.reader import read_events
from knockout.ops.errors import Failed, WrongUsage
from knockout.ops.terminal import printable
from knockout.schemas.envelope import Event
from knockout.services.replay.integrity import fold_verified


@dataclass(frozen=True)
class Record:
    folder: StudyFolder
    events: list[Event]
    study: Study


@contextmanager
def reading(path: Path) -> Iterator[StudyFolder]:
    """A study's folder. A fault in reading it ends the command with its cause."""
    folder = StudyFolder(path)
    if not folder.log.exists():
        raise WrongUsage(f"{path} is not a study: it has no {folder.log.name}.")
    try:
        yield folder
    except (LogHeld, LogDamaged, PermissionError) as error:
        raise Failed(printable(f"{path}: {error}")) from error


@contextmanager
def verified_record(path: Path) -> Iterator[Record]:
    with reading(path) as folder:
        events = read_events(folder)
        yield Record(folder, events, fold_verified(events))


def say(*lines: str) -> None:
    print(printable("\n".join(lines)), flush=True)


def one_line(text: str) -> str:
    return " ".join(printable(text).splitlines())


def columns(rows: Iterable[Sequence[object]]) -> list[str]:
    """Lines in which these rows' cells line up."""
    cells = [[one_line(str(cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        ).rstrip()
        for row in cells
    ]
