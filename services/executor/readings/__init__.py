"""Every metric that a run printed, or wrote to a file."""

import re
from collections import deque
from collections.abc import Callable, Mapping
from itertools import accumulate, islice
from pathlib import Path

from knockout.agents.measures.lines import VALUE, to_number
from knockout.agents.measures.printed import latest, read_text, without_escapes
from knockout.agents.measures.vocabulary import meaning_of
from knockout.schemas.runs import PATTERN_READING, Reading
from knockout.services.executor.readings.changes import new_text
from knockout.services.executor.readings.files import LARGEST_FILE, is_readable, read_file

MOST_READINGS = 200
_MOST_FILES = 40
_RESULT_FILE = re.compile(r"result|metric|score|eval|test|summary|history|log", re.IGNORECASE)


def read_metrics(
    output: str,
    files: Mapping[str, Path],
    pattern: str | None,
    before: Callable[[str], bytes | None] = lambda path: None,
) -> tuple[Reading, ...]:
    """The last value under each name, in the order of last appearance: the files', then the output's.

    `files` are those that the run made or changed, and `before` gives what one held until then.
    """
    written = {path: new_text(files[path], before(path)) for path in _worth_reading(files)}
    found = [reading for path, text in written.items() for reading in read_file(path, text)]
    found += read_text(output)
    readings = _bounded(latest(found))
    if pattern:
        sources = [(None, without_escapes(output)), *reversed(written.items())]
        readings += islice(filter(None, (_last_match(pattern, *source) for source in sources)), 1)
    return tuple(readings)


def _worth_reading(files: Mapping[str, Path]) -> list[str]:
    """In the order of their names, which unlike their times is the same in every run."""
    paths = [path for path in files if is_readable(path) and files[path].stat().st_size <= LARGEST_FILE]
    likeliest = sorted(paths, key=lambda path: (not _RESULT_FILE.search(path), path))[:_MOST_FILES]
    sizes = accumulate(files[path].stat().st_size for path in likeliest)
    return sorted(path for path, total in zip(likeliest, sizes, strict=True) if total <= 2 * LARGEST_FILE)


def _bounded(readings: list[Reading]) -> list[Reading]:
    """Known metrics are the last to be dropped, and the latest of them last of all."""
    ranked = sorted(readings, key=lambda reading: meaning_of(reading.name).measure is not None)
    kept = {reading.name for reading in ranked[-MOST_READINGS:]}
    return [reading for reading in readings if reading.name in kept]


def _last_match(pattern: str, file: str | None, text: str) -> Reading | None:
    matches = re.finditer(pattern, text.replace("\r\n", "\n").replace("\r", "\n"), re.MULTILINE)
    numbers = ((match, number) for match in matches if (number := re.search(VALUE, match[1] or "")))
    for count, (match, number) in deque(enumerate(numbers, 1), maxlen=1):
        return Reading(
            name=PATTERN_READING,
            value=to_number(number[0]),
            percent=match.string.startswith("%", match.start(1) + number.end()),
            count=count,
            text=match[0].strip()[-200:],
            file=file,
        )
    return None
