"""Ends a loop after a few passes, once a training step has happened inside it."""

import contextlib
import itertools
import sys
from collections import Counter
from typing import Any, Callable, Dict, Iterator, Optional, Tuple

PASSES = 3  # counted from the first one that trains
OUTER_PASSES = 2  # of a loop around one that was cut
IDLE_RUNS = 200  # a loop that has run this often without training is left alone
MOST_NAMES = 8


class _Loop:
    __slots__ = ("can_exit", "cuts", "passes", "steps")

    def __init__(self, cutter: "Cutter", can_exit: Optional[Callable[[], Any]]) -> None:
        self.steps, self.cuts, self.passes = cutter.steps, cutter.cuts, 1
        self.can_exit = can_exit  # None where the loop ends by itself


class Cutter:
    def __init__(self) -> None:
        self.steps = 0
        self.cuts = 0
        self.endless = False
        self._active: Dict[Tuple[int, str], _Loop] = {}  # by frame and key
        self._idle: Dict[str, int] = Counter()

    @property
    def cut(self) -> bool:
        return self.cuts > 0

    def each(self, key: str, iterable: Any, can_exit: Callable[[], Any]) -> Any:
        if self._idle[key] > IDLE_RUNS or _lists_names(iterable):
            return iterable
        unbounded = type(iterable) in (itertools.count, itertools.cycle)
        loop = _Loop(self, can_exit if unbounded else None)
        return self._iterate((id(sys._getframe(1)), key), loop, iter(iterable))

    def enter(self, key: str, can_exit: Optional[Callable[[], Any]]) -> None:
        self._active[id(sys._getframe(1)), key] = _Loop(self, can_exit)

    def again(self, key: str, test: Any) -> bool:
        if not test or not self.steps:
            return bool(test)
        loop = self._active[id(sys._getframe(1)), key]
        return self.steps == loop.steps or self._proceeds(loop)

    def due(self, key: str, test: Any) -> Any:
        loop = self._active.get((id(sys._getframe(1)), key))
        return True if loop and self._is_finished(loop) else test

    def _iterate(self, place: Tuple[int, str], loop: _Loop, items: Iterator[Any]) -> Iterator[Any]:
        self._active[place] = loop
        try:
            for item in items:
                if self.steps != loop.steps and not self._proceeds(loop):
                    return
                yield item
        finally:
            self._active.pop(place, None)
            self._idle[place[1]] += 1 if self.steps == loop.steps else -IDLE_RUNS

    def _is_finished(self, loop: _Loop) -> bool:
        return self.steps > loop.steps and loop.passes >= (OUTER_PASSES if self.cuts > loop.cuts else PASSES)

    def _proceeds(self, loop: _Loop) -> bool:
        if not self._is_finished(loop):
            loop.passes += 1
            return True
        self.cuts += 1
        with contextlib.suppress(Exception):  # the setting may exist only on a path that has not run
            self.endless |= loop.can_exit is not None and not loop.can_exit()
        return False


def _lists_names(iterable: Any) -> bool:
    """Phases or models by name: later code looks each one up, so none may be missing."""
    if type(iterable) not in (list, tuple, dict, type({}.keys()), type({}.items())):
        return False
    if len(iterable) > MOST_NAMES:
        return False
    return all(type(each[0] if type(each) is tuple and each else each) is str for each in iterable)
