"""The claims in a table: each figure, with the labels of its row and column."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, takewhile

from knockout.agents.measures.vocabulary import Meaning, Measure, meaning_of
from knockout.agents.planner.claims.blocks import Row
from knockout.agents.planner.claims.claim import FIGURE, Claim, Figure, Label
from knockout.agents.planner.claims.documents import Document
from knockout.agents.planner.claims.phrases import complete

_CELL = re.compile(rf"(?:(?P<name>[^\W\d][\w@ -]{{0,30}}): ?)?{FIGURE.pattern}(?: ?\([^()]*\))?")


def table_claims(
    document: Document, rows: list[Row], scopes: tuple[str, ...], usual: Measure | None
) -> Iterator[Claim]:
    """`usual` is what the document's percentages are of, where nothing nearer says."""
    header, body = _split(rows)
    if not body:
        return
    columns = range(len(header[0]))
    numeric = {c for c in columns if any(_CELL.fullmatch(cells[c]) for _, cells in body)}
    headings = [" ".join(dict.fromkeys(level[c] for level in header)).strip() for c in columns]
    _fill_down(body, list(takewhile(lambda c: c not in numeric, columns)))
    across = [tuple(dict.fromkeys(level[c] for c in sorted(numeric))) for level in header]
    down = [
        tuple(dict.fromkeys(cells[o] for o in columns if headings[o] == heading for _, cells in body))
        for heading in headings
    ]
    for group in _groups(headings, numeric):
        section: tuple[str, ...] = ()
        for line, cells in body:
            figures = {c: match for c in group if (match := _CELL.fullmatch(cells[c]))}
            if len(titles := set(filter(None, cells))) == 1 and not figures:
                section = tuple(titles)
            values = {c: figure for c, match in figures.items() if (figure := Figure.of(match))}
            for column, figure in values.items():
                labels = [
                    Label(cells[c], headings[c], down[c]) for c in group if c < column and c not in numeric
                ]
                labels += [Label(level[column], "", each) for level, each in zip(header, across, strict=True)]
                names = [label.text for label in labels]
                figure = replace(figure, percent=figure.percent or any("%" in name for name in names))
                around = (*section, headings[0], *scopes)
                meaning = _meaning([figures[column]["name"] or "", *reversed(names)], around)
                if meaning and meaning.measure is None and figure.percent:
                    meaning = replace(meaning, measure=usual)
                if meaning:
                    yield Claim(
                        kind="table",
                        figure=figure,
                        meaning=meaning,
                        file=document.name,
                        place=document.place(line),
                        quote=" | ".join([*dict.fromkeys(filter(None, names)), cells[column]]),
                        labels=tuple(labels),
                        settings=tuple(
                            (headings[c], each.value) for c, each in values.items() if c != column
                        ),
                        scopes=(" | ".join(names), *around),
                    )


def _split(rows: list[Row]) -> tuple[list[list[str]], list[Row]]:
    """The header's levels and the body, all of one width."""
    width = max((len(cells) for _, cells in rows), default=0)
    padded = [(line, cells + [""] * (width - len(cells))) for line, cells in rows]
    header = [cells for _, cells in padded[:1]]
    for _, cells in padded[1:3]:
        if any(map(_CELL.fullmatch, cells)) or (cells[0] and cells[0] != header[0][0]):
            break
        header.append(cells)
    for level in header[:-1]:
        for column in range(2, width):
            level[column] = level[column] or level[column - 1]  # Markdown has no spans
    return header, padded[len(header) :]


def _fill_down(body: list[Row], columns: list[int]) -> None:
    """An empty label stands for the one above it."""
    for (_, above), (_, cells) in pairwise(body):
        for column in columns:
            cells[column] = cells[column] or above[column]


def _groups(headings: list[str], numeric: set[int]) -> list[range]:
    """The tables that stand side by side in one, each starting with the same heading."""
    starts = [
        0,
        *(c for c, heading in enumerate(headings) if c and heading == headings[0] and c not in numeric),
    ]
    starts = [c for c in starts if not c or c - 1 in numeric]
    return [range(start, end) for start, end in pairwise([*starts, len(headings)])]


def _meaning(names: list[str], scopes: tuple[str, ...]) -> Meaning | None:
    meanings = [meaning_of(name) for name in names]
    named = next((each for each in meanings if each.measure), meaning_of(""))
    meaning = replace(
        named,
        split=named.split or next((each.split for each in meanings if each.split), None),
        variants=frozenset().union(*(each.variants for each in meanings)),
        others=(),  # they are matched as labels
    )
    return complete(meaning, scopes)
