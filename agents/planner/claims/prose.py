"""The claims in sentences, and in output pasted into a document."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate

from knockout.agents.measures.lines import has_counter
from knockout.agents.measures.printed import read_text
from knockout.agents.measures.vocabulary import SPLITS, Meaning, meaning_of, mentions, words_of
from knockout.agents.planner.claims.blocks import Block
from knockout.agents.planner.claims.claim import FIGURE, Claim, Figure
from knockout.agents.planner.claims.documents import Document
from knockout.agents.planner.claims.phrases import NEUTRAL, complete, metrics_named, split_named
from knockout.schemas.runs import Reading

_SENTENCE = re.compile(r"(?:[^.!?]|[.!?](?!\s+[A-Z(]|\s*$)){1,600}[.!?]?")
_CLAUSE = re.compile(r"(?:(?![,;] |[()]| (?:and|but|while|whereas|vs\.?|versus) ).)+")
_ABOUT_OTHERS = re.compile(
    r"(?i)\b(previous(ly)?|prior|earlier|baselines?|other|most|existing|compared?|than|versus|vs|without|w/o"
    r"|if|until|unless|respectively|random|chance|instead|ensembl\w+|humans?)\b"
)
_NO_RESULT = re.compile(
    r"(?i)\b(by|from|within|above|below|under|over|least|up to|weight|threshold"
    r"|improvement|gain|drop|increase)"
    r"( of)? $|[<>+±] ?$|\w-$"
)
_CHANGE = re.compile(
    r"(?i) ?(\w+ )?(points?|higher|lower|better|worse|improvement|gain|drop|increase|faster)\b"
)
_LINKS = NEUTRAL | {*SPLITS, "score", "reaches", "reached", "converges"}


def prose_claims(document: Document, block: Block, scopes: tuple[str, ...]) -> Iterator[Claim]:
    text = block.text
    ends = list(accumulate(len(line) + 1 for line in block.lines))
    for sentence in _SENTENCE.finditer(text):
        carried: Meaning | None = None  # "an accuracy of 81% on one set and 70% on another"
        clauses = list(_CLAUSE.finditer(re.sub(r"\((%|±[^()]*)\)", r" \1 ", sentence[0])))
        for number, clause in enumerate(clauses):
            lead = " ".join(each[0] for each in clauses[:number] if not re.search(r"\d\.\d|%", each[0]))
            if _ABOUT_OTHERS.search(f"{lead} {clause[0]}") or "respectively" in sentence[0]:
                carried = None
                continue
            for match in FIGURE.finditer(clause[0]):
                figure = Figure.of(match)
                before, after = clause[0][: match.start()], clause[0][match.end() :]
                if not figure or match[0].isdigit() or _NO_RESULT.search(before) or _CHANGE.match(after):
                    continue
                named = _named_after(after) or _named_before(before)
                if not named and carried and before.strip() in ("", "and"):
                    named = carried
                if not named:
                    continue
                carried = named = replace(named, split=split_named(clause[0]) or named.split)
                around = (clause[0], lead, text[max(0, sentence.start() - 600) : sentence.start()], *scopes)
                if meaning := complete(named, (lead, *block.headings)):
                    line = block.start + bisect_right(ends, sentence.start() + clause.start() + match.start())
                    quote = sentence[0].strip() if len(sentence[0]) <= 160 else clause[0].strip()
                    yield Claim(
                        "prose",
                        figure,
                        meaning,
                        document.name,
                        document.place(line),
                        quote,
                        settings=_counts(f"{lead} {clause[0]}"),
                        scopes=around,
                    )


def output_claims(document: Document, block: Block, scopes: tuple[str, ...]) -> Iterator[Claim]:
    if re.search(r"(\.\.\.|…)$", block.text.rstrip()):
        return  # the run's beginning, and not its result
    shown = [line if not re.search(r"\s--?[a-z]", line) else "" for line in block.lines]  # no commands
    for reading in read_text("\n".join(shown)):
        if (figure := figure_of(reading)) and not (
            has_counter(reading.text) or re.fullmatch(r"\w+ = \S+", reading.text)
        ):
            offset = max(i for i, line in enumerate(shown) if reading.text in line.strip() or not i)
            yield Claim(
                kind="output",
                figure=figure,
                meaning=meaning_of(reading.name),
                file=document.name,
                place=document.place(block.start + offset),
                quote=reading.text,
                scopes=(reading.text, " ".join(block.lines[:offset]), *scopes),
            )


def figure_of(reading: Reading) -> Figure | None:
    """A reading's value with the digits and the spread that it was printed with."""
    if reading.value is None:
        return None
    printed = (Figure.of(match) for match in FIGURE.finditer(reading.text))
    same = next((each for each in printed if each and each.value == reading.value), Figure(reading.value))
    return replace(same, percent=reading.percent)


def _counts(text: str) -> tuple[tuple[str, float], ...]:
    """As in "with 8 layers" and "after 200 epochs"."""
    return tuple((word, float(count)) for count, word in re.findall(r"(?<![\w.,-])(\d+)[ -]([a-z]+)", text))


def _named_after(text: str) -> Meaning | None:
    """As in "81.5% test accuracy"."""
    words = words_of(text)[:5]
    found = mentions(words)
    if not found or found[0][1] > 3 or {"on", "with", "at", "for", "after"} & set(words[: found[0][1]]):
        return None
    return next(iter(metrics_named(" ".join(words[: found[0][2]]))), None)


def _named_before(text: str) -> Meaning | None:
    """As in "a test loss of about 1.92" and "accuracy on SVHN is 96.2"."""
    text = re.sub(r"(?i) (?:on|for) (?:[\w-]+ ){0,3}[\w-]+(?=:| is | of | was )", "", text)
    words = words_of(text)
    found = mentions(words)
    if not found or not _LINKS.issuperset(words[found[-1][2] :]):
        return None
    named = [each for each in metrics_named(text) if each.measure and each.measure.name != "score"]
    return named[-1] if named else None
