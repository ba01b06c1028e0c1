"""Several operators on one file, whose targets all name places in its original text."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from knockout.agents.coder.operators.editing import Operator
from knockout.schemas.components import Site, Target


@dataclass(frozen=True)
class _Text:
    text: str
    starts: list[int]  # of the lines

    @classmethod
    def of(cls, content: bytes) -> "_Text":
        lines = [line.decode("utf-8-sig", "surrogateescape") for line in content.splitlines(keepends=True)]
        return cls("".join(lines), [0, *itertools.accumulate(map(len, lines[:-1]))])

    def start(self, site: Site) -> int:
        return self.starts[site.line - 1] + site.column

    def end(self, site: Site) -> int:
        return self.starts[site.end_line - 1] + site.end_column

    def place(self, offset: int) -> tuple[int, int]:
        line = sum(start <= offset for start in self.starts)
        return line, offset - self.starts[line - 1]


def apply_together(content: bytes, changes: Iterable[tuple[Operator, Target]]) -> bytes:
    """From the last target to the first and the inside out, so that only enclosing spans have to move."""
    original = now = _Text.of(content)
    moves: list[tuple[int, int]] = []  # text from this offset on has moved by this much

    def moved(offset: int) -> int:
        for since, distance in moves:
            offset += distance * (offset >= since)
        return offset

    def located(site: Site) -> dict[str, int]:
        places = *now.place(moved(original.start(site))), *now.place(moved(original.end(site)))
        return dict(zip(("line", "column", "end_line", "end_column"), places, strict=True))

    for operator, first in sorted(
        changes, key=lambda each: (-original.start(each[1]), original.end(each[1]))
    ):
        target = replace(
            first, **located(first), kept=first.kept and replace(first.kept, **located(first.kept))
        )
        content = operator(content, [target])
        before, now, end = now.text, _Text.of(content), now.end(target)
        if now.text == before:
            raise ValueError(f"two changes overlap on line {first.line}")
        # An operator may add a statement after its target, and leave the target itself in place.
        if not (now.text.startswith(before[:end]) and len(now.text) > len(before)):
            moves.append((end, len(now.text) - len(before)))
    return content
