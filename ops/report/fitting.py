"""Fitting text to a width without knowing the reader's font. Widths count ordinary Latin letters."""

import unicodedata
from itertools import accumulate

from knockout.ops.report.escaping import one_line


def shortened(text: str, width: float) -> str:
    text = one_line(text)
    count = _fitting(text, width)
    return text if count == len(text) else text[: max(count - 2, 0)].rstrip() + "…"


def wrapped(text: str, width: float) -> list[str]:
    text, lines = one_line(text), []
    while (count := _fitting(text, width)) < len(text):
        end = space if (space := text.rfind(" ", 0, count + 1)) > 0 else count
        lines.append(text[:end])
        text = text[end:].lstrip()
    return [*lines, text]


def _fitting(text: str, width: float) -> int:
    """How many of the first characters fit."""
    return next(
        (index for index, used in enumerate(accumulate(map(_width, text))) if used > width), len(text)
    )


def _width(character: str) -> float:
    if unicodedata.east_asian_width(character) in "WF" or character in "MW@%":
        return 1.9
    if character in " .,:;'()[]fijlrt":
        return 0.7
    return 1.6 if character in "mw" else 1.15 if character.islower() else 1.4
