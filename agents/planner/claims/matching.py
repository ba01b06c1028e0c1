"""Whether a claim is about this metric of this experiment, and how surely."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from knockout.agents.measures.vocabulary import (
    KNOWN,
    MEASURE,
    Meaning,
    meaning_of,
    word_set,
)
from knockout.agents.planner.claims.claim import Claim, Label
from knockout.agents.planner.claims.commands import to_float
from knockout.agents.planner.claims.departures import is_schedule
from knockout.agents.planner.claims.phrases import NEUTRAL
from knockout.agents.planner.claims.subject import Subject, abbreviates, synonym_of, tokens

_OWN = re.compile(
    r"(?i)\b(ours?|mine|my|proposed|this( \w+)?|re-?(produc|implement)\w*)\b"
    r"( (repo\w*|impl\w*|method|results?))?"
)
_QUOTED = re.compile(r"(?i)\b(paper|reported|published|official|original (paper|impl\w*|code))\b")
_CITATION = re.compile(r"\[\d+\]|\([^()]*\b(19|20)\d\d\w?\)")
_PLACE = re.compile(r"\b[Oo]n (?:the )?(?![CGT]PU|NVIDIA|Colab|[AVH]100|[RG]TX)([A-Z][\w-]+)")
_UNTELLING = NEUTRAL | KNOWN | word_set("regression score std")
_OPTION_NAMES = {
    "depth": "layer", "nlayer": "layer", "learningrate": "lr", "initlr": "lr", "wd": "weightdecay",
    "hiddendim": "hidden", "hiddensize": "hidden", "epoche": "epoch", "data": "dataset", "arch": "model",
    "method": "model", "backbone": "model",
}  # fmt: skip
_LIKELIHOODS = {MEASURE[name] for name in ("nll", "cross entropy", "log likelihood")}

Score = tuple[int, ...]
_NEUTRAL: Score = (0, 0, 0, 0, 0)


@dataclass(frozen=True)
class Fit:
    claim: Claim
    score: Score = ()
    claimed: frozenset[str] = frozenset()  # the options whose values the claim states
    shortfalls: tuple[str, ...] = ()  # where it states a longer schedule than the run had


@dataclass
class Matcher:
    subject: Subject
    metric: Meaning
    final: bool  # the run gave the metric once, as one does a result
    _scores: dict[str, Score | None] = field(default_factory=dict)
    _best: dict[tuple[str, ...], Score] = field(default_factory=dict)

    def same_metric(self, claim: Claim) -> bool:
        ours, theirs = self.metric, claim.meaning
        if ours.measure is None or theirs.housekeeping:
            return False
        splits = {ours.split, theirs.split}
        if len(splits) > 1 and (splits != {None, "test"} or (ours.split is None and not self.final)):
            return False
        if not all(self._knows(token) for word in theirs.others for token in tokens(word)):
            return False
        if ours.measure is MEASURE["loss"] and theirs.measure in _LIKELIHOODS and claim.figure.value > 0:
            return bool(re.search(r"cross_?entropy|nll_?loss", self.subject.code, re.IGNORECASE))
        return ours.quantity == theirs.quantity

    def fit(self, claim: Claim) -> Fit | None:
        """None where the claim is, or may well be, about another experiment."""
        labels = [self._fit_label(label) for label in claim.labels]
        settings = self._settings(claim)
        ours = {key: float(self.subject.options[key]) for key in settings}
        short = [key for key, value in settings.items() if is_schedule(key) and 0 <= ours[key] < value]
        if any(ours[key] != value for key, value in settings.items() if key not in short):
            return None
        named = self._choices_named(claim)
        if None in labels or named is None or not self._names_qualifiers(claim) or self._foreign(claim):
            return None
        quoted, stated, own, implied, unknown = map(sum, zip(_NEUTRAL, *filter(None, labels), strict=True))
        around = {token for scope in claim.scopes for token in tokens(scope)}
        context = len((around - _UNTELLING) & self.subject.stated)
        score = (quoted, own, named, claim.kind == "table", stated, len(settings), implied, context, unknown)
        shortfalls = tuple(
            f"the run is shortened: {key} is {ours[key]:g}, and {settings[key]:g} in the claim"
            for key in short
        )
        return Fit(claim, score, frozenset({*settings, *self._options_spelled(claim)}), shortfalls)

    def _knows(self, token: str) -> bool:
        return _among(token, self.subject.stated) or _among(token, self.subject.implied)

    def _fit_label(self, label: Label) -> Score | None:
        """A label has to be the one, of its alternatives, that describes this run best."""
        if _option_key(label.text, self._numeric_options()) and not label.heading:
            return None  # a column of settings
        if self._counted(label.text):
            return _NEUTRAL
        score = self._score(label.text)
        if score is None:
            lone = len(label.alternatives) == 1 and label.heading and not meaning_of(label.text).measure
            return _NEUTRAL if lone and not _option_key(label.heading, self.subject.options) else None
        if label.alternatives not in self._best:
            self._best[label.alternatives] = max(filter(None, map(self._score, label.alternatives)))
        return score if score >= self._best[label.alternatives] or score == _NEUTRAL else None

    def _score(self, text: str) -> Score | None:
        """None where a word of the label is foreign to this run."""
        if text not in self._scores:
            self._scores[text] = self._weigh(text)
        return self._scores[text]

    def _weigh(self, text: str) -> Score | None:
        rest, own = _OWN.subn(" ", _CITATION.sub(" ", text))
        rest, quoted = _QUOTED.subn(" ", rest)
        meaning = meaning_of(rest)
        if meaning.measure:
            rest = " ".join(meaning.others)
        words = [word for word in tokens(rest) if word not in _UNTELLING or len(word) == 1]
        stated = [word for word in words if _among(word, self.subject.stated)]
        implied = [word for word in words if word not in stated and _among(word, self.subject.implied)]
        unknown = len(words) - len(stated) - len(implied)
        removes = any(word.startswith(part) for word in words for part in self.subject.removed)
        if removes != ("no" in words) or (unknown and not own):
            return None
        return -bool(quoted and not own), len(stated), bool(own), len(implied), -unknown

    def _numeric_options(self) -> dict[str, str]:
        return {key: value for key, value in self.subject.options.items() if to_float(value) is not None}

    @staticmethod
    def _counted(text: str) -> tuple[str, float] | None:
        """A label that states a setting, such as "4 layers" or "dropout=0.5"."""
        match = re.fullmatch(r"(\d+)[ -]([a-z]{3,})|(\w+) ?= ?(\d+(?:\.\d+)?(?:e-\d+)?)", text.lower())
        return (match[2] or match[3], float(match[1] or match[4])) if match else None

    def _settings(self, claim: Claim) -> dict[str, float]:
        """The values that the claim's row or sentence gives to this run's options."""
        options = self._numeric_options()
        counted = filter(None, (self._counted(label.text) for label in claim.labels))
        keyed = ((_option_key(heading, options), value) for heading, value in (*claim.settings, *counted))
        return {key: value for key, value in keyed if key}

    def _foreign(self, claim: Claim) -> bool:
        """Whether the nearest words name a switch that is off, or data that this run knows nothing of."""
        near = " ".join(claim.scopes[:2])
        if any(
            re.search(rf"(?<![\w-]){re.escape(flag)}(?![\w-])", near) for flag in self.subject.unused_switches
        ):
            return True
        places = _PLACE.findall(near) if claim.kind == "prose" else []
        return not all(self._score(name) for name in places)

    def _choices_named(self, claim: Claim) -> int | None:
        """How many of this run's choices the claim names. The nearest text that speaks of one decides."""
        count = 0
        for choice in self.subject.choices:
            ours, rival = next(filter(any, map(choice.named, claim.scopes)), (False, False))
            if not ours and any(self._abbreviated(label, choice.ours) for label in claim.labels):
                ours, rival = True, False
            if (rival and not (ours and claim.kind == "table")) or (choice.required and not ours):
                return None
            count += ours
        return count

    @staticmethod
    def _abbreviated(label: Label, phrases: frozenset[tuple[str, ...]]) -> bool:
        return any(
            len(each) == 1 and abbreviates(word, each[0]) for word in tokens(label.text) for each in phrases
        )

    def _names_qualifiers(self, claim: Claim) -> bool:
        """A claim about "accuracy" is not about "robust accuracy", unless that word names the project."""
        said = frozenset(token for scope in claim.scopes[:2] for token in tokens(scope))
        return all(
            _among(token, said)
            or synonym_of(token) in said
            or any(each.startswith(token) for each in self.subject.implied)
            for word in self.metric.others
            for token in tokens(word)
            if token not in _UNTELLING and token != "total"
        )

    def _options_spelled(self, claim: Claim) -> set[str]:
        """The named and switched options that the claim's own words repeat."""
        said = frozenset(token for scope in claim.scopes for token in tokens(scope))
        near = frozenset(tokens(claim.scopes[0]))
        return {
            key
            for key, value in self.subject.options.items()
            if to_float(value) is None
            and all(_among(each, said if value else near) for each in tokens(value or key))
        }


@lru_cache(maxsize=4096)
def _among(token: str, words: frozenset[str]) -> bool:
    return token in words or any(abbreviates(token, word) or abbreviates(word, token) for word in words)


def _option_key(heading: str, options: dict[str, str]) -> str | None:
    return next((key for key in options if _plain_name(key) == _plain_name(heading) != ""), None)


@lru_cache(maxsize=4096)
def _plain_name(text: str) -> str:
    name = "".join(word for word in tokens(text) if word not in ("n", "num", "number", "of", "name"))
    return _OPTION_NAMES.get(name.removesuffix("s"), name.removesuffix("s"))
