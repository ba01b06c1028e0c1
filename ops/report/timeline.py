"""The study's decisions in order, with the runs between them counted rather than listed."""

from collections import Counter
from dataclasses import dataclass
from itertools import groupby

from knockout.eventstore.codec import unwrap
from knockout.ops.describe import describe
from knockout.ops.report.fitting import shortened
from knockout.ops.report.record import Record
from knockout.ops.terminal import counted
from knockout.schemas import events as e
from knockout.schemas.envelope import Event

MOST_STEPS = 80
_LONGEST_STEP = 400
_ROUTINE = {kind.__name__ for kind in (e.RunRequested, e.RunStarted, e.RunFinished, e.Ranked)}


@dataclass(frozen=True)
class Step:
    event: Event  # the last one that it covers
    service: str
    words: str
    decision: bool = True


def timeline(record: Record) -> list[Step]:
    steps: list[Step] = []
    for routine, events in groupby(record.events, lambda event: event.type in _ROUTINE):
        if routine:
            steps += _runs(record, [event for event in events if event.type == e.RunFinished.__name__])
            continue
        for event in events:
            words = describe(unwrap(event), record.study) or event.type
            steps.append(Step(event, event.service, shortened(words, _LONGEST_STEP)))
    if len(steps) <= MOST_STEPS:
        return steps
    kept = MOST_STEPS // 2
    gap = f"{len(steps) - 2 * kept:,} more steps, which knockout log lists."
    return [*steps[:kept], Step(steps[-kept - 1].event, "", gap, decision=False), *steps[-kept:]]


def _runs(record: Record, endings: list[Event]) -> list[Step]:
    results = [body for body in map(unwrap, endings) if isinstance(body, e.RunFinished)]
    if not results:
        return []
    purposes = Counter(record.study.runs[result.run].request.purpose for result in results)
    words = f"{counted(len(results), 'run')}: " + ", ".join(
        purpose if len(purposes) == 1 else f"{count:,} {purpose}" for purpose, count in purposes.items()
    )
    if failures := [result.failure for result in results if result.failure]:
        words += f". {len(failures):,} failed, the last with: {failures[-1].message}"
    return [Step(endings[-1], "executor", shortened(words, _LONGEST_STEP), decision=False)]
