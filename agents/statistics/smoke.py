"""What a patch's smoke test shows. It can spare full runs, and is never evidence of an effect."""

import re
from typing import Literal

from knockout.eventstore.projections.study import Study
from knockout.schemas.events import RunFinished

Outcome = Literal["untried", "breaks", "inert", "not-loaded"]  # "untried" has passed


def judge(study: Study, patch: str, result: RunFinished) -> Outcome:
    control = study.bandit.smoke
    if result.failure:
        return "untried" if control and _cause(control) == _cause(result) else "breaks"
    if _is_never_loaded(study, patched_file(study, patch), result):
        return "not-loaded"
    # Equal parameters alone prove nothing: a schedule, a clip or a warmed-up weight may bite later.
    hypothesis = study.graph.hypotheses.get(patch)
    alike = control and result.fingerprint and _scored(study, result) == _scored(study, control)
    return "inert" if hypothesis and hypothesis.gradient_free and alike else "untried"


def patched_file(study: Study, patch: str) -> str:
    hypothesis = study.graph.hypotheses.get(patch)
    if hypothesis and hypothesis.sites:
        return hypothesis.sites[0].file
    return study.graph.components[study.graph.patches[patch].component].site.file


def _cause(result: RunFinished) -> object:
    """A failure without its numbers, which the patch may have changed."""
    return result.failure and (result.failure.kind, re.sub(r"[\d.]+", "", result.failure.message))


def _is_never_loaded(study: Study, file: str, result: RunFinished) -> bool:
    """A file that only a full run of the baseline loads may have been cut off."""
    full = next(iter(study.bandit.trials.values())).result
    return file.endswith(".py") and file not in result.loaded and not (full and file in full.loaded)


def _scored(study: Study, result: RunFinished) -> object:
    return result.fingerprint, [each.value for each in result.readings if each.name == study.bandit.metric]
