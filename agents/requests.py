"""Run requests, as the planner and the sampler both make them."""

from msgspec.structs import replace

from knockout.eventstore.codec import derive_id
from knockout.eventstore.projections.study import Study
from knockout.schemas.events import RunFinished, RunRequested
from knockout.schemas.recipe import BlobId
from knockout.schemas.runs import BASELINE, SMOKES, Purpose, Shortcuts

FIRST_RUN_TIMEOUT = 24 * 3600.0


def request_run(
    study: Study,
    purpose: Purpose,
    seed: int,
    *,
    patch: str = BASELINE,
    preload: BlobId | None = None,
    scores: dict[str, float] | None = None,
) -> RunRequested:
    """A run of the study's recipe. Asking twice gives one id, so `study.runs` tells if it was made."""
    assert study.recipe is not None
    recipe = study.recipe
    if patch != BASELINE:
        recipe = replace(recipe, revision=study.graph.patches[patch].revision)
    if study.reproduced:
        preload = study.reproduced.preload
    return RunRequested(
        run=derive_id(recipe, patch, seed, purpose, preload is not None),
        purpose=purpose,
        patch=patch,
        seed=seed,
        recipe=recipe,
        preload=preload,
        timeout=study.settings.timeout or _default_timeout(study),
        memory=study.settings.memory,
        shortcuts=_shortcuts(study, purpose, patch),
        scores=scores or {},
    )


def _shortcuts(study: Study, purpose: Purpose, patch: str) -> Shortcuts:
    assert study.recipe is not None
    cache = study.settings.cache and study.recipe.cacheable and purpose not in ("repeat", "prepare")
    if not study.reproduced or purpose in SMOKES:
        return Shortcuts(cache=cache)
    baselines, repeats = _baselines(study), bool(study.reproduced.repeats)
    return Shortcuts(
        cache=cache,
        check_by=study.reproduced.baseline.metric if repeats else None,
        prefix=repeats and all(result.fingerprint for result in baselines),
        # Some code trains into NaN and reports its best epoch. If the baseline does, an ablation may.
        end_if_diverged=patch != BASELINE and not any(result.diverged for result in baselines),
    )


def _default_timeout(study: Study) -> float:
    if not study.reproduced:
        return FIRST_RUN_TIMEOUT
    # Early stopping makes honest runs differ several-fold in length.
    return round(60 + 10 * max(result.seconds for result in _baselines(study)))


def _baselines(study: Study) -> list[RunFinished]:
    assert study.reproduced is not None
    return [result for run in study.reproduced.runs if (result := study.runs[run].result)]
