"""A document as paragraphs, code and tables, each under its headings."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from html.parser import HTMLParser
from typing import Literal

from knockout.agents.planner.claims.claim import FIGURE
from knockout.agents.planner.claims.documents import Document, plain

_RULE = re.compile(r"[\s|+:=~^-]*")
_UNDERLINE = re.compile(r"([=~^-])\1{2,}\s*")
_HEADING = re.compile(r"(#{1,6}) *(\S.*)|\s*<h([1-6])[^<>]*>(.*)")
_FENCE = re.compile(r"\s*(```|~~~)[^`]*")
_ITEM = re.compile(r"\s*(?:[-+*]|\d+\.) |Table[ :]")
_WIDEST = 60

Row = tuple[int, list[str]]  # its line's index, and its cells


@dataclass
class Block:
    kind: Literal["prose", "code", "table"]
    start: int
    headings: tuple[str, ...]  # nearest first
    lines: list[str] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)

    @property
    def text(self) -> str:
        return " ".join(self.lines)


def blocks_of(document: Document) -> list[Block]:
    lines = document.lines
    blocks: list[Block] = []
    outline: dict[int, str] = {}
    index, fenced, open_block = 0, False, False
    while index < len(lines):
        line, end = lines[index], index + 1
        headings = tuple(reversed(outline.values()))
        continues, open_block = open_block, False
        if _FENCE.fullmatch(line):
            fenced = not fenced
        elif not fenced and (heading := _heading(lines, index, continues)):
            level, title = heading
            outline = {each: text for each, text in outline.items() if each < level} | {level: title}
        elif table := _html_table(lines, index) or _pipe_table(lines, index) or _spaced_table(lines, index):
            rows, end = table
            blocks.append(Block("table", index, headings, rows=[(i, cells[:_WIDEST]) for i, cells in rows]))
        elif (fenced and continues) or not _RULE.fullmatch(line):
            if not continues or (not fenced and _ITEM.match(line)):
                blocks.append(Block("code" if fenced else "prose", index, headings))
            blocks[-1].lines.append(line if fenced else plain(line))
            open_block = True
        index = end
    return blocks


def _heading(lines: list[str], index: int, in_paragraph: bool) -> tuple[int, str] | None:
    if marked := _HEADING.fullmatch(lines[index]):
        return (len(marked[1]), plain(marked[2])) if marked[1] else (int(marked[3]), plain(marked[4]))
    underline = _UNDERLINE.fullmatch(lines[index + 1]) if index + 1 < len(lines) else None
    columns = re.search(r"\||\S\s{2,}\S", lines[index])
    if underline and not in_paragraph and not columns and not _RULE.fullmatch(lines[index]):
        return 1 + "=-~^".index(underline[1]), plain(lines[index])
    return None


def _pipe_table(lines: list[str], start: int) -> tuple[list[Row], int] | None:
    """Markdown's, and reStructuredText's grid."""
    if _RULE.fullmatch(lines[start]):
        return None
    end = start
    while end < len(lines) and ("|" in lines[end] or (end > start and lines[end].lstrip().startswith("+"))):
        end += 1
    rows = [
        (index, [plain(cell) for cell in re.sub(r"^\||\|$", "", lines[index].strip()).split("|")])
        for index in range(start, end)
        if not _RULE.fullmatch(lines[index])
    ]
    return (rows, end) if len(rows) > 1 else None


def _spaced_table(lines: list[str], start: int) -> tuple[list[Row], int] | None:
    """Columns with only spaces between them: reStructuredText's simple table, plain text, or a PDF's."""
    if _trailing_figures(lines[start])[1] or _RULE.fullmatch(lines[start]):
        return None
    rows: list[Row] = []
    for end in range(start + 1, len(lines) + 1):
        line = lines[end] if end < len(lines) else ""
        if line.strip() and _RULE.fullmatch(line):
            continue
        label, figures = _trailing_figures(line)
        if not figures or re.search(r"[:=]", label) or (rows and len(figures) + 1 != len(rows[0][1])):
            break
        rows.append((end, [label, *figures]))
    if not rows:
        return None
    width = len(rows[0][1])
    for header in (re.split(r"\s{2,}|\t", lines[start].strip()), lines[start].split()):
        if len(header) in (width - 1, width) and (len(rows) > 1 or width > 2):
            return [(start, [""] * (width - len(header)) + [plain(cell) for cell in header]), *rows], end
    return None


def _trailing_figures(line: str) -> tuple[str, list[str]]:
    text = re.sub(r" \(\d+(?:\.\d+)? ?[a-z]+\)", "", plain(line))  # such as a time beside each figure
    figures: list[str] = []
    end = len(text)
    for match in reversed(list(FIGURE.finditer(text))):
        if text[match.end() : end].strip() or (match.start() and text[match.start() - 1] != " "):
            break
        figures.append(match[0])
        end = match.start()
    return text[:end].strip(), figures[::-1]


def _html_table(lines: list[str], start: int) -> tuple[list[Row], int] | None:
    if "<table" not in lines[start].lower():
        return None
    parser = _TableParser()
    for end in range(start, len(lines)):
        parser.feed(lines[end] + "\n")
        if "</table" in lines[end].lower():
            break
    return [(start + line, cells) for line, cells in parser.rows()], end + 1


@dataclass
class _Cell:
    columns: int
    rows: int
    text: str = ""


class _TableParser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self._rows: list[tuple[int, list[_Cell]]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        spans = {name: int(value) for name, value in attrs if value and value.isdecimal()}
        if tag == "tr":
            self._rows.append((self.getpos()[0] - 1, []))
        elif tag in ("td", "th") and self._rows:
            self._rows[-1][1].append(_Cell(min(spans.get("colspan", 1), _WIDEST), spans.get("rowspan", 1)))

    def handle_data(self, data: str) -> None:
        if self._rows and self._rows[-1][1]:
            self._rows[-1][1][-1].text += data

    def rows(self) -> Iterator[Row]:
        """With a spanning cell repeated in every place that it covers."""
        above: dict[int, tuple[str, int]] = {}  # by column: a cell's text, and the row that it ends before
        for number, (line, cells) in enumerate(self._rows):
            row = {column: text for column, (text, end) in above.items() if end > number}
            column = 0
            for cell in cells[:_WIDEST]:
                for _ in range(cell.columns):
                    while column in row:
                        column += 1
                    row[column] = plain(cell.text)
                    above[column] = (row[column], number + cell.rows)
            yield line, [row[column] for column in sorted(row)]
