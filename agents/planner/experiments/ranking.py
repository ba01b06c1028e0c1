"""Points for and against a candidate, each with the words that explain it."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from knockout.agents.planner.experiments.candidate import Candidate
from knockout.agents.planner.experiments.data import Inventory, Presence, dataset
from knockout.agents.planner.experiments.supply import Supply
from knockout.agents.programs.program import given_options
from knockout.agents.programs.signs import reports_metric, reports_test_metric, trains

_PRESENCE = {
    Presence.HERE: 1.0,
    Presence.UNKNOWN: 0.0,
    Presence.DOWNLOADED: -2.5,
    Presence.PARTIAL: -3.0,
    Presence.ABSENT: -4.0,
}
_NO_TRAINING = re.compile(r"(sample|eval|test|predict|infer\w*)_?only|only_\w+|resume\w*|evaluate|help|h")
_SIDE_SHOW = re.compile(
    r"(?<![a-z])(baselines?|ablat|tun(e|ing)(?!d)|sweep|search|analy[sz]|visuali[sz]|plot|tsne|figure)"
)
_REPEATS = re.compile(r"(n|num|max)?_?(epoch|layer|split|fold|run|rep|seed|trial|est|step|iter)[a-z]*")


@dataclass(frozen=True)
class Context:
    inventory: Inventory
    supply: Supply
    readme: str  # the one at the top, in lower case
    title: str  # of the README nearest to the candidate, in lower case without punctuation


def points(candidate: Candidate, presence: Presence, context: Context) -> Iterator[tuple[float, str]]:
    yield candidate.prominence, f"it is {candidate.origin}"
    programs = [candidate.program, *([candidate.after.program] if candidate.after else [])]
    given = given_options(candidate.step.arguments)
    if trains(candidate.program) and not any(map(_NO_TRAINING.fullmatch, given)):
        yield 4.0, "it trains a model"
    else:
        yield 0.0, "no training was seen in it"
    if any(map(reports_test_metric, programs)):
        yield 1.0, "it reports a test metric"
    elif any(map(reports_metric, programs)):
        yield 0.6, "it reports a metric"
    yield _PRESENCE[presence], presence.value
    name = dataset(candidate)
    if name and re.search(rf"\b{re.escape(name.lower())}\b.{{0,200}}?\d\.\d", context.readme):
        yield 0.5, f"the README gives figures for {name}"
    models = (squash(value) for key, value in given.items() if re.search("model|method|arch", key))
    if any(len(model) > 2 and context.title.startswith(model) for model in models):
        yield 0.8, "it runs the model that the README is named after"
    if _SIDE_SHOW.search(f"{candidate.path} {' '.join(given)}".lower()):
        yield -1.5, "it looks like a side experiment"
    if lacking := context.supply.lacking(candidate):
        yield -3.0, f"no known package supplies {lacking[0]}"
    yield from _framework(candidate)
    yield -0.4 * _log_cost(candidate, name, context.inventory), ""


def squash(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())


def _framework(candidate: Candidate) -> Iterator[tuple[float, str]]:
    imported = {name.partition(".")[0] for module in candidate.program.modules for _, name in module.imports}
    if "torch" in imported:
        yield 0.5, ""
    if imported & {"torch_sparse", "torch_scatter", "torch_cluster", "apex", "cupy"}:
        yield -1.0, "it needs compiled extensions"


def _log_cost(candidate: Candidate, name: str | None, inventory: Inventory) -> float:
    """Orders of magnitude of work, relative to a few hundred epochs on a megabyte. Unknown is 0."""
    counts = [
        int(value)
        for key, value in candidate.options.items()
        if _REPEATS.fullmatch(key) and key != "seed" and value.isdecimal() and int(value)
    ]
    work = math.log10(math.prod(counts) / 500) if counts else 0.0
    size = inventory.size(name) if name else 0
    return min(max(work, -0.5), 3.0) + (max(math.log10(size / 1e6), -0.5) if size else 0.0)
