"""What a run is an experiment on, in words that a document might use for it."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from knockout.agents.measures.vocabulary import word_set
from knockout.agents.planner.claims.commands import Invocation, Options, same, to_float
from knockout.agents.planner.claims.departures import INCIDENTAL

Phrase = tuple[str, ...]

_DATASETS = word_set(
    "mnist fashion-mnist fashionmnist fmnist emnist kmnist cifar10 cifar100 svhn stl10 imagenet "
    "tiny-imagenet mini-imagenet miniimagenet "
    "omniglot celeba coco voc cityscapes cora cora-ml citeseer pubmed reddit ppi "
    "flickr chameleon squirrel cornell texas wisconsin mutag imdb sst2 mnli squad ptb wikitext2 wikitext103 "
    "enwik8 text8 fb15k fb15k-237 wn18 wn18rr umls kinship movielens yelp gowalla iris wine metr-la pems-bay"
)
_MODELS = word_set(
    "mlp cnn rnn lstm gru transformer resnet vgg densenet lenet alexnet vit bert gcn gat graphsage gin svm "
    "logistic xgboost forest knn vae gan unet"
)
_SYNONYMS = {"conv": "cnn", "linear": "logistic", "logreg": "logistic"}
_DATA_OPTION = re.compile(r"(data_?set|data|corpus|task|env)(_?name|_str)?$")
_MODEL_OPTION = re.compile(
    r"(model|arch|architecture|method|net|network|backbone|algo\w*|type)(_?name|_type)?$"
)
_SHORTEST_ABBREVIATION = 4


@lru_cache(maxsize=4096)
def tokens(text: str) -> Phrase:
    text = re.sub(r"\bw/o\b|\bwithout\b|\bwo\b", "no", text.lower())
    return tuple(re.findall(r"[^\W\d_]+|\d+", text))


def abbreviates(short: str, long: str) -> bool:
    return short == long or (
        len(short) >= _SHORTEST_ABBREVIATION and short.isalpha() and long.startswith(short)
    )


def synonym_of(word: str) -> str:
    """The well-known model that a class's name stands for, as "convnet" does for "cnn"."""
    starts = {**{model: model for model in sorted(_MODELS)}, **_SYNONYMS}
    return next((model for start, model in starts.items() if word.startswith(start)), word)


@dataclass(frozen=True)
class Choice:
    """One thing that this run is about, such as its dataset, and the others that it might have been."""

    ours: frozenset[Phrase]
    rivals: frozenset[Phrase]
    required: bool = False  # it is not the usual one, so a claim that names none is about another

    def named(self, text: str) -> tuple[bool, bool]:
        """Whether the text names ours, and whether a rival."""
        found = set(_phrases_in(tokens(text), self.ours | self.rivals))
        return bool(found & self.ours), bool(found - self.ours)


@dataclass(frozen=True)
class Subject:
    stated: frozenset[str]  # by the command, the script's defaults and the metric's name
    implied: frozenset[str]  # by the repository's name, title and folders
    removed: frozenset[str]  # as by --no-dropout
    choices: tuple[Choice, ...]
    options: Options
    unused_switches: frozenset[str]
    code: str


def subject_of(
    invocations: list[Invocation], qualifiers: Phrase, surroundings: list[str], readme: str
) -> Subject:
    options = {key: value for each in invocations for key, value in each.options.items()}
    code = "\n".join(each.program.code for each in invocations)
    said = [*qualifiers, *map(synonym_of, qualifiers)]
    said += [text for key, value in options.items() if (text := _option_words(key, value))]
    for each in invocations:
        said.append(posixpath.splitext(posixpath.basename(each.program.entry.path))[0])
        said += _descriptions(each)
    surroundings = [*surroundings, *(posixpath.dirname(each.program.entry.path) for each in invocations)]
    if not any(map(_MODEL_OPTION.search, options)):
        surroundings += [name for each in invocations for name in _classes_built(each)]
    choices = [choice for each in invocations for choice in _option_choices(each)]
    implied = {token for text in surroundings for token in tokens(text)}
    for known, option, texts in ((_DATASETS, _DATA_OPTION, [code, readme]), (_MODELS, _MODEL_OPTION, [code])):
        values = [value for key, value in options.items() if option.search(key) and tokens(value)]
        choices.append(_known_choice(known, values, [" | ".join(said), " | ".join(surroundings), *texts]))
        implied.update(*choices[-1].ours if len(choices[-1].ours) == 1 else ())
    spoken = " ".join(token for text in said for token in tokens(text))
    switches = {
        flag.name
        for each in invocations
        for key, flag in each.program.flags.items()
        if flag.switch and key not in options
    }
    return Subject(
        stated=frozenset(spoken.split()),
        implied=frozenset(implied),
        removed=frozenset(re.findall(r"\bno ?([a-z]{3,})", spoken)),
        choices=tuple(choices),
        options=options,
        unused_switches=frozenset(switches),
        code=code,
    )


def _classes_built(invocation: Invocation) -> list[str]:
    """The repository's own that the entry point calls: without an option for it, its model is one of them."""
    defined = {name for module in invocation.program.modules for name in module.parts}
    entry = invocation.program.entry.parts
    called = re.findall(
        r"\b([A-Z]\w+)\(", "\n".join(code for name, code in entry.items() if not name[:1].isupper())
    )
    return [name for name in called if name in defined]


def _descriptions(invocation: Invocation) -> list[str]:
    """How the repository introduces the commands nearest to this one, of those on its data and model."""
    by_distance: dict[int, list[str]] = {}
    for command in invocation.documented:
        ours, theirs = invocation.options, command.options
        keys = [key for key in {*ours, *theirs} if not INCIDENTAL.search(key)]
        differing = [theirs.get(key) for key in keys if not same(ours.get(key), theirs.get(key))]
        if all(value is None or to_float(value) is not None for value in differing):
            by_distance.setdefault(len(differing), []).append(command.description)
    return by_distance[min(by_distance)] if by_distance else []


def _option_words(key: str, value: str) -> str:
    if value.lower() in ("", "true"):
        return key
    if value.lower() in ("false", "none") or to_float(value) is not None:
        return ""
    return "" if INCIDENTAL.search(key) and "data" not in key else _value_words(value)


def _value_words(value: str) -> str:
    return re.sub(r"\.[a-z]{2,4}$", "", posixpath.basename(value.rstrip("/")))


def _option_choices(invocation: Invocation) -> Iterator[Choice]:
    for key, value in invocation.options.items():
        flag = invocation.program.flags.get(key)
        telling = _DATA_OPTION.search(key) or _MODEL_OPTION.search(key) or key in ("config", "cfg")
        if not telling or to_float(value) is not None or not tokens(_value_words(value)):
            continue
        usual = [invocation.defaults.get(key), *(each.options.get(key) for each in invocation.documented)]
        listed = [*map(str, flag.choices if flag else ()), *filter(None, usual)]
        rivals = {tokens(_value_words(each)) for each in listed if not each.isupper() or each.isalpha()}
        stated = list(filter(None, usual[:2]))
        required = bool(stated) and not any(same(value, each) for each in stated)
        yield Choice(frozenset([tokens(_value_words(value))]), frozenset(rivals - {()}), required)


def _known_choice(known: frozenset[str], values: list[str], texts: list[str]) -> Choice:
    """Ours is what an option says, and what the first text that names exactly one of the well known does."""
    phrases = frozenset(map(tokens, known))
    ours = {tokens(_value_words(value)) for value in values} - {()}
    for text in texts[:1] if ours else texts:
        found = set(_phrases_in(tokens(text), phrases | ours))
        if len(found) == 1 or (found and text is texts[0]):
            ours |= found
        if found:
            break
    return Choice(frozenset(ours), phrases)


def _phrases_in(words: Phrase, phrases: Iterable[Phrase]) -> Iterator[Phrase]:
    """The longest at each place, so that "Fashion-MNIST" is not also "MNIST"."""
    by_first: dict[str, list[Phrase]] = {}
    for phrase in sorted(phrases, key=lambda phrase: (-len(phrase), phrase)):
        by_first.setdefault(phrase[0], []).append(phrase)
    start = 0
    while start < len(words):
        fitting = (
            each for each in by_first.get(words[start], ()) if words[start : start + len(each)] == each
        )
        if phrase := next(fitting, ()):
            yield phrase
        start += len(phrase) or 1
