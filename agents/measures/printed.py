"""Readings from printed text, where a line's meaning can depend on the lines above it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from knockout.agents.measures.columns import Header
from knockout.agents.measures.lines import Named, has_counter, name_from, read_line, without_noise
from knockout.agents.measures.vocabulary import COUNTERS, KNOWN, SPLITS, SUMMARIES, meaning_of, words_of
from knockout.schemas.runs import Reading

REPEAT = "repeat"  # in the name of a model that was trained again later in the output

_ESCAPES = re.compile(r"\x1b\[[0-9;?]{0,30}[A-Za-z]")
_WARNING = re.compile(r":\d+: \w*Warning: ")
_ZEROED = bytes.maketrans(b"123456789", b"000000000")
_RESULT_WORDS = re.compile(rb"[Tt]est|[Vv]al|[Aa]cc|[Ll]oss|[Ss]core|TEST")
_LONGEST_LINE = 4000
_READ_IN_FULL = 400_000  # characters
_LINES_OF_A_SHAPE = 100
_LONGEST_QUOTE = 200
_MODEL_HEADINGS = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"\W*(?:training|initiali[sz]\w+|fitting|running|evaluating) (?:the |an? )?([\w+-]+) model\b.*",
        r"\W*(?:model|method|classifier|architecture) ?[:=] ?([\w+-]+)\W*",
        r"\W*(?:training|fitting|running|results for) (?:model )?((?-i:[A-Z])[\w+-]*)\W*",
        r" *[-=*#]{2,} *([a-z][\w+-]*) *[-=*#]{2,} *",
    )
)
_NO_MODELS = {"done", "end", "start", "summary", "finished", "complete", "config", "new", "started"}


def read_text(text: str) -> list[Reading]:
    """The last value under each name, in the order of last appearance."""
    page = _Page()
    for line in _lines(text):
        page.read(line)
    return page.readings()


def without_escapes(text: str) -> str:
    return _ESCAPES.sub("", text)


def latest(readings: Iterable[Reading]) -> list[Reading]:
    """One reading a name: the last, with the count of all."""
    kept: dict[str, Reading] = {}
    for reading in readings:
        earlier = kept.pop(reading.name, None)
        if earlier:
            first = earlier.first if earlier.count > 1 else earlier.value
            reading = replace(reading, count=reading.count + earlier.count, first=first)
        kept[reading.name] = reading
    return list(kept.values())


def _lines(text: str) -> list[str]:
    """Every line of a short text. Of a long one, the last few of each shape, so that reading stays cheap."""
    lines = without_escapes(text).replace("\b", "").encode(errors="replace").splitlines()
    if len(text) > _READ_IN_FULL:
        lines = list(_thinned(lines))[::-1]
    return [line[-_LONGEST_LINE:].decode(errors="replace") for line in lines]


def _thinned(lines: list[bytes]) -> Iterator[bytes]:
    shapes: Counter[bytes] = Counter()
    spent = 0
    for line in reversed(lines):
        line = line[-_LONGEST_LINE:]
        shape = line.translate(_ZEROED)
        if shapes[shape] < _LINES_OF_A_SHAPE and (spent < _READ_IN_FULL or _RESULT_WORDS.search(line)):
            shapes[shape] += 1
            spent += len(line) + 1
            yield line
            if _model_named(line.decode(errors="replace")):
                shapes.clear()  # the lines above it are another model's
            if spent > 2 * _READ_IN_FULL:
                return


def _model_named(line: str) -> str | None:
    """The model that a heading announces."""
    match = next(filter(None, (heading.fullmatch(line) for heading in _MODEL_HEADINGS)), None)
    model = name_from(words_of(match[1])) if match else ""
    return model if model not in _NO_MODELS and KNOWN.isdisjoint(model.split()) else None


@dataclass
class _Page:
    found: list[tuple[str, Reading]] = field(default_factory=list)  # each with its model
    header: Header | None = None
    split: str | None = None  # from a heading such as "Test results:"
    under_split: set[str] = field(default_factory=set)
    warned: bool = False
    model: str = ""
    models: set[str] = field(default_factory=set)

    def read(self, raw: str) -> None:
        # Python follows a warning with the line of source that caused it.
        warned, self.warned = self.warned, bool(_WARNING.search(raw))
        if self.warned or (warned and raw.startswith("  ")):
            return
        line = without_noise(raw)
        if not any(character.isalnum() for character in line):
            return
        values = self.header.read(line) if self.header else []
        if not values:
            values = list(read_line(line))
            if not values or not (self.header and self.header.per_class):
                self.header = None if values else Header.parse(line)
        if self._model_heading(line) or not values:
            self._split_heading(line)
        elif (self.under_split and has_counter(line)) or any(
            each.name in self.under_split or meaning_of(each.name).split for each in values
        ):
            self.split = None
        for each in values:
            self._keep(each, raw.strip()[-_LONGEST_QUOTE:])

    def readings(self) -> list[Reading]:
        """A name is given its model only where several models share it."""
        models_of: dict[str, set[str]] = {}
        for model, reading in self.found:
            models_of.setdefault(reading.name, set()).update([model] if model else [])
        return latest(
            replace(reading, name=f"{model} {reading.name}")
            if model and len(models_of[reading.name]) > 1
            else reading
            for model, reading in self.found
        )

    def _keep(self, named: Named, text: str) -> None:
        name = named.name
        if self.split and not meaning_of(name).split:
            self.under_split.add(name)
            name = f"{self.split} {name}"
        self.found.append(
            (self.model, Reading(name=name, value=named.value, percent=named.percent, text=text))
        )

    def _split_heading(self, line: str) -> None:
        words = [word for word in words_of(line) if word not in COUNTERS | SUMMARIES | {"dataloader"}]
        name = name_from(words)
        # A bare "Training..." announces a phase, and the results that follow it may be of any split.
        announcement = SPLITS.get(name) == "train" and len(words) == 1 and ":" not in line
        self.split = name if name in SPLITS and not announcement else None
        self.under_split = set()

    def _model_heading(self, line: str) -> bool:
        model = _model_named(line)
        if not model:
            return False
        if model != self.model.removesuffix(f" {REPEAT}"):
            self.model = f"{model} {REPEAT}" if model in self.models else model
            self.models.add(model)
        return True
