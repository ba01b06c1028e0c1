"""The ways in which a run is not the experiment that its authors describe."""

import re
from collections.abc import Iterator

from knockout.agents.planner.claims.commands import Invocation, Options, same, to_float

_SCHEDULE = re.compile(
    r"epoch|step|iter|split|fold|runs?(_|$)|trial|repeat|seeds|episode|estimators|(^|_)n_est|rounds|patience"
    r"|early_stop|samples|subset|limit|train_size|budget|batches"
)
_NOT_SCHEDULE = re.compile(r"every|interval|freq|warm|decay|step_size|start|accum|per_step")
_SHORTCUT = re.compile(r"quick|fast_dev|dry_run|smoke")
_FOLLOW_UP = re.compile(r"resume|_only$|^(h|help|evaluate|load\w*)$")
INCIDENTAL = re.compile(
    r"(^|[_.])(seed|cuda\w*|gpus?|cpu|mps|dev|devices?|accelerator|workers|threads|jobs|verbose|quiet|debug|log\w*"
    r"|print|save\w*|out\w*|dir|path|root|checkpoint\w*|ckpt|wandb|tensorboard|plot|every|interval|freq|test|eval"
    r"|train|preprocess|download|progress|tqdm|python\w*|mplbackend|tag|id)($|[_.])"
)


def departures(invocation: Invocation, claimed: frozenset[str]) -> Iterator[str]:
    """`claimed` has the options whose values the claim itself states."""
    references = [
        (each.options, each.file)
        for each in invocation.documented
        if not each.trial and not _is_follow_up(each.options, invocation.options)
    ]
    references = references or [(invocation.defaults, "the script's defaults")]
    # Of equally near commands, the one with the longest schedule is the one behind the results.
    reference, where = min(
        references,
        key=lambda each: (
            len(_altered(invocation.options, each[0], frozenset())),
            -len(_shortened(invocation.options, each[0])),
            len(set(invocation.options.items()) ^ set(each[0].items())),
        ),
    )
    shortened = [key for key in _shortened(invocation.options, reference) if key not in claimed]
    for how, keys in (
        ("shortened", shortened),
        ("altered", _altered(invocation.options, reference, claimed)),
    ):
        for key in keys:
            ours, theirs = _shown(invocation.options.get(key)), _shown(reference.get(key))
            yield f"the run is {how}: {key} is {ours}, and {theirs} in {where}"


def _is_follow_up(documented: Options, ours: Options) -> bool:
    """Whether a command uses a finished run, where this one makes it."""
    return any(_FOLLOW_UP.search(key) for key in documented if key not in ours)


def is_schedule(key: str) -> bool:
    return bool(
        _SCHEDULE.search(key) and not _NOT_SCHEDULE.search(key) and not re.search("log|save|print", key)
    )


def _shortened(ours: Options, reference: Options) -> list[str]:
    return [
        key
        for key in sorted({*ours, *reference})
        if not same(ours.get(key), reference.get(key))
        and not _is_placeholder(reference.get(key))
        and (
            (_SHORTCUT.search(key) and key in ours)
            or (is_schedule(key) and _is_less(to_float(ours.get(key)), to_float(reference.get(key))))
        )
    ]


def _is_less(ours: float | None, full: float | None) -> bool:
    """A full value that is unknown, zero or negative is taken to be no limit."""
    if ours is None:
        return full is not None
    return ours >= 0 and (full is None or full <= 0 or ours < full)


def _altered(ours: Options, reference: Options, claimed: frozenset[str]) -> list[str]:
    return [
        key
        for key in sorted({*ours, *reference} - claimed)
        if not (is_schedule(key) or _SHORTCUT.search(key) or INCIDENTAL.search(key))
        and not _is_placeholder(reference.get(key))
        and not same(ours.get(key), reference.get(key))
    ]


def _is_placeholder(value: str | None) -> bool:
    return bool(value and re.search(r"[$<{\[]|path/to", value))


def _shown(value: str | None) -> str:
    return "not set" if value is None else value or "set"
