"""Readings from the files that a run wrote."""

import csv
import io
import json
import math
import re
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from knockout.agents.measures.lines import VALUE, name_from, to_number
from knockout.agents.measures.printed import latest, read_text
from knockout.agents.measures.vocabulary import SPLITS, meaning_of, words_of
from knockout.schemas.runs import Reading

LARGEST_FILE = 8 << 20
_LAST_RECORDS = 1000
_MOST_VALUES = 20_000
_DEEPEST = 6
_CELL = re.compile(rf"\s*({VALUE}) ?(%)?\s*")

Leaf = tuple[tuple[str, ...], float | None, bool]  # its keys, its value, and whether that is a percentage


def is_readable(path: str) -> bool:
    return PurePosixPath(path).suffix.lower() in _READERS


def new_text(file: Path, before: bytes | None) -> str:
    """What the run wrote to a file that held `before`. A table keeps its header."""
    lines = _decode(file.read_bytes()).splitlines()
    old = _decode(before or b"").splitlines()
    if file.suffix.lower() == ".json" and lines != old:
        return "\n".join(lines)  # compared value by value instead
    header = lines[:1] if file.suffix.lower() in (".csv", ".tsv") else []
    if lines[: len(old)] == old:
        return "\n".join(header + lines[max(len(old), len(header)) :])
    stale = set(old)
    return "\n".join(header + [line for line in lines[len(header) :] if line not in stale])


def read_file(path: str, text: str, before: bytes | None) -> list[Reading]:
    """The file's readings. Only those that name a known metric are kept: most files hold data or settings."""
    name = PurePosixPath(path)
    context = [word for word in words_of(name.stem) if word in SPLITS]
    readings = _READERS[name.suffix.lower()](text, _decode(before or b""))
    return [
        replace(
            reading, file=path, name=reading.name if meaning.split else " ".join([*context[:1], reading.name])
        )
        for reading in readings
        if (meaning := meaning_of(reading.name)).measure and not meaning.housekeeping
    ]


def _decode(content: bytes) -> str:
    return content.decode("utf-8-sig", errors="replace")


def _read_log(text: str, _: str) -> list[Reading]:
    return read_text(text)


def _read_json(text: str, before: str) -> list[Reading]:
    return _readings(_json_leaves(_changed(_records(text), _records(before)), ()))


def _read_json_lines(text: str, _: str) -> list[Reading]:
    return _read_json(text, "")


def _read_table(text: str, _: str) -> list[Reading]:
    lines = [line for line in text.splitlines() if line.strip()]
    if not lines:
        return []
    rows = io.StringIO("\n".join([lines[0], *lines[1:][-_LAST_RECORDS:]]))
    try:
        records = list(csv.DictReader(rows, delimiter=max(",\t;", key=lines[0].count)))
    except csv.Error:
        return []
    return _readings(_json_leaves(records, ()))


def _records(text: str) -> object:
    """A JSON document, or the last records of JSON lines, which often go by the same suffix."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        lines = text.splitlines()
        return [_records(line) for line in lines[-_LAST_RECORDS:]] if len(lines) > 1 else None


def _changed(new: object, old: object) -> object:
    """What `new` holds that `old` did not."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: _changed(value, old.get(key)) for key, value in new.items()}
    if isinstance(new, list) and isinstance(old, dict):
        old = [old]
    if isinstance(new, list) and isinstance(old, list):
        stale = set(map(repr, old))
        return new[len(old) :] if new[: len(old)] == old else [x for x in new if repr(x) not in stale]
    return None if new == old else new


def _json_leaves(node: object, keys: tuple[str, ...]) -> Iterator[Leaf]:
    if len(keys) > _DEEPEST:
        return
    match node:
        case bool():
            pass
        case int() | float():
            yield keys, float(node) if abs(node) < 1e300 and math.isfinite(node) else None, False
        case str() if cell := _CELL.fullmatch(node):
            yield keys, to_number(cell[1]), bool(cell[2])
        case list():
            for item in node[-_LAST_RECORDS:]:
                yield from _json_leaves(item, (*keys, ""))
        case dict():
            labels = tuple(value for key, value in node.items() if _is_label(key, value))
            for key, value in node.items():
                yield from _json_leaves(value, (*keys, " ".join([*labels, str(key)])))


def _is_label(key: object, value: object) -> bool:
    """Whether a field says what its record's numbers are of, as `"split": "test"` does."""
    if not isinstance(value, str) or _CELL.fullmatch(value):
        return False
    named = str(key).strip().lower() in ("", "model", "method", "metric", "tag", "key")
    return named or value.lower() in SPLITS


def _readings(leaves: Iterator[Leaf]) -> list[Reading]:
    names: dict[tuple[str, ...], str] = {}
    readings = []
    for keys, value, percent in deque(leaves, maxlen=_MOST_VALUES):
        if keys not in names:
            names[keys] = name_from(words_of(" ".join(keys)))
        text = f"{' '.join(filter(None, keys))[-150:]}: {value}"
        readings.append(Reading(name=names[keys], value=value, percent=percent, text=text))
    return latest(readings)


_READERS: dict[str, Callable[[str, str], list[Reading]]] = {
    ".json": _read_json,
    ".jsonl": _read_json_lines,
    ".ndjson": _read_json_lines,
    ".csv": _read_table,
    ".tsv": _read_table,
    ".log": _read_log,
    ".txt": _read_log,
    ".out": _read_log,
}
