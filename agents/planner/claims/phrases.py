"""How running text names a metric."""

import re
from dataclasses import replace
from functools import lru_cache

from knockout.agents.measures.vocabulary import (
    BEST,
    FILLER,
    SPLITS,
    SUMMARIES,
    VARIANTS,
    Meaning,
    Split,
    meaning_of,
    mentions,
    word_set,
    words_of,
)

# Before a metric's name these leave it the same metric, where "robust" or "energy" would not.
NEUTRAL = FILLER | word_set(
    "classification prediction predictive node its their our this that these following report reported get "
    "reach achieve achieved obtain obtained yield give see expect expected has have had be by as or similar "
    "good high low same resulting median percent approximately around roughly should will"
)
_MODIFIERS = {*SPLITS, *VARIANTS, *SUMMARIES, *BEST, "set"}
_ON_SPLIT = re.compile(r"(?i)\b([a-z]+)[ -](?:set|split|data|results?|performance|scores?|images)\b")


@lru_cache(maxsize=1024)
def metrics_named(text: str) -> tuple[Meaning, ...]:
    meanings = []
    for clause in re.split(r"[,;:(]|\. ", text):
        words = words_of(clause)
        for _, start, end in mentions(words):
            while start and (words[start - 1] in _MODIFIERS or re.fullmatch(r"top\d+", words[start - 1])):
                start -= 1
            before = words[start - 1] if start else "the"
            neutral = before in NEUTRAL or before.removesuffix("s").removesuffix("e") in _STEMS
            start -= not (neutral or before.isdigit())
            meanings.append(meaning_of(" ".join(words[start:end])))
    return tuple(dict.fromkeys(meanings))


_STEMS = {word.removesuffix("e") for word in NEUTRAL}


def split_named(text: str) -> Split | None:
    """The data that a text says its figures are from. Of several, the one least like a test set."""
    splits = {SPLITS[word.lower()] for word in _ON_SPLIT.findall(text) if word.lower() in SPLITS}
    order: tuple[Split, ...] = ("validation", "test", "train")
    return next((split for split in order if split in splits), None)


def complete(meaning: Meaning, scopes: tuple[str, ...]) -> Meaning | None:
    """A name with its measure and split filled in from the text around it. None where that names several."""
    for scope in scopes:
        named = metrics_named(scope)
        if meaning.measure is None and named:
            if len({each.quantity for each in named}) > 1:
                return None
            meaning = replace(named[0], split=meaning.split, housekeeping=meaning.housekeeping)
        splits = {each.split for each in named if each.measure == meaning.measure} - {None}
        if meaning.split is None and len(splits) > 1:
            return None
        meaning = replace(meaning, split=meaning.split or next(iter(splits), None) or split_named(scope))
    return meaning
