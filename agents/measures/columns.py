"""Printed tables: a header that names metrics, and rows of numbers under it."""

import re
from dataclasses import dataclass

from knockout.agents.measures.lines import NUMBER, PLUS_MINUS, VALUE, Named, name_from, to_number
from knockout.agents.measures.vocabulary import SPLITS, meaning_of, words_of

_BORDERS = "|│┃║"
_DIVIDERS = (re.compile(f"[{_BORDERS}]"), re.compile(r"\t| {2,}"), re.compile(","), re.compile(" +"))
_CELL = re.compile(rf"({VALUE}) ?(%)?(?: *{PLUS_MINUS} *{NUMBER} ?(%)?)?")


@dataclass(frozen=True)
class Header:
    divider: re.Pattern[str]
    columns: tuple[str, ...]

    @classmethod
    def parse(cls, line: str) -> "Header | None":
        for divider in _DIVIDERS:
            columns = _cells(divider, line)
            if len(columns) > 1:
                meanings = [meaning_of(column) for column in columns]
                telling = any(meaning.measure or meaning.split for meaning in meanings)
                numeric = any(_CELL.fullmatch(column) for column in columns)
                return cls(divider, tuple(columns)) if telling and not numeric else None
        return None

    @property
    def per_class(self) -> bool:
        """Whether this is scikit-learn's classification report."""
        return "support" in self.columns

    def read(self, line: str) -> list[Named]:
        """A row's values, or nothing where the line is no row of this table."""
        if re.search(r"[^\W\d] ?[:=]", line):
            return []
        rows = (_cells(divider, line) for divider in (self.divider, _DIVIDERS[-1]))
        cells = next((row for row in rows if len(row) - len(self.columns) in (0, 1)), [])
        values = [_CELL.fullmatch(cell) for cell in cells]
        label = [
            word for cell, value in zip(cells, values, strict=True) if not value for word in words_of(cell)
        ]
        row_names_measure = meaning_of(" ".join(label)).measure
        single = sum(map(bool, values)) == 1
        if row_names_measure and (single or self.per_class or self.divider is _DIVIDERS[-1]):
            return []  # a name and its value, which read as any other line does
        if self.per_class and "avg" not in label:
            label = ["class"]
        return [
            Named(name, to_number(value[1]), bool(value[2] or value[3] or "%" in column))
            for column, value in zip(reversed(self.columns), reversed(values), strict=False)
            if value and (name := name_from(label + words_of(column))) and name not in SPLITS
        ][::-1]


def _cells(divider: re.Pattern[str], line: str) -> list[str]:
    return [cell.strip() for cell in divider.split(line.strip().strip(_BORDERS).strip())]
