"""The DuckDB log: one table, in which each event's hash covers the hash before it."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC
from pathlib import Path

import duckdb
import msgspec
from msgspec.structs import replace

from knockout.schemas.envelope import Event

_COLUMNS = {
    "seq": "BIGINT",
    "id": "VARCHAR",
    "study": "VARCHAR",
    "type": "VARCHAR",
    "version": "INTEGER",
    "service": "VARCHAR",
    "time": "TIMESTAMP",  # UTC
    "cause": "VARCHAR",
    "as_of": "BIGINT",
    "traceparent": "VARCHAR",
    "body": "JSON",
    "hash": "VARCHAR",
}
_CREATE = f"CREATE TABLE IF NOT EXISTS events ({', '.join(f'{n} {t}' for n, t in _COLUMNS.items())})"
# One JSON parameter is the quickest way to hand DuckDB many rows without pyarrow.
_SHAPE = msgspec.json.encode([{**_COLUMNS, "body": "VARCHAR"}]).decode()
_INSERT = f"INSERT INTO events SELECT unnest(from_json(?, '{_SHAPE}'), recursive := true)"


class LogHeld(Exception):
    """Another process has the file open. The message names it."""


class LogDamaged(Exception):
    """The file is no log, or its chain of hashes is broken. The message says where."""


def seal(event: Event, seq: int, previous_hash: str) -> Event:
    """The event with its place in the chain."""
    placed = replace(event, seq=seq, hash=previous_hash, time=event.time.astimezone(UTC))
    return replace(placed, hash=hashlib.sha256(msgspec.json.encode(placed)).hexdigest())


def verified(events: Iterable[Event]) -> Iterator[Event]:
    previous_hash = ""
    for seq, event in enumerate(events, 1):
        if event.seq != seq or seal(event, seq, previous_hash).hash != event.hash:
            raise LogDamaged(f"The log was changed at event {seq}: its hash does not follow from the last.")
        previous_hash = event.hash
        yield event


class Log:
    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        try:
            self._db = duckdb.connect(str(path), read_only=read_only, config={"threads": 1})
        except duckdb.Error as error:
            kind = LogHeld if "lock" in str(error).replace(str(path), "").split() else LogDamaged
            raise kind(str(error)) from error
        if not read_only:
            self._db.execute(_CREATE)

    def append(self, events: Sequence[Event]) -> None:
        """Commit sealed events, all or none."""
        rows = [msgspec.structs.asdict(event) | {"body": str(event.body, "utf-8")} for event in events]
        self._db.execute(_INSERT, [msgspec.json.encode(rows).decode()])

    def read(self) -> Iterator[Event]:
        with self._db.cursor() as cursor:
            cursor.execute("SELECT * FROM events ORDER BY seq")
            while rows := cursor.fetchmany(4096):
                for seq, id, study, type, version, service, time, cause, as_of, parent, body, hash in rows:
                    yield Event(
                        seq=seq,
                        id=id,
                        study=study,
                        type=type,
                        version=version,
                        service=service,
                        time=time.replace(tzinfo=UTC),
                        cause=cause,
                        as_of=as_of,
                        traceparent=parent,
                        body=msgspec.Raw(body.encode()),
                        hash=hash,
                    )

    def close(self) -> None:
        self._db.close()
