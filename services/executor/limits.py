"""Watches a run's processes, and says when they pass a limit."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import psutil

from knockout.schemas.runs import Failure
from knockout.services.executor.processes import working

MOST_OUTPUT = 64 * 2**20
HANG_SECONDS = 60.0
_POLL_SECONDS = 0.25


@dataclass(frozen=True)
class Limits:
    seconds: float
    memory: int
    hang_seconds: float = HANG_SECONDS


class Watch:
    def __init__(self, parent: psutil.Process, limits: Limits, output_size: Callable[[], int]) -> None:
        self._parent, self._limits, self._output_size = parent, limits, output_size
        self.peak_memory = 0

    async def breach(self) -> Failure:
        """Returns only if a limit is passed."""
        limits = self._limits
        start = last_active = time.monotonic()
        last_progress = None
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            memory, busy = self._usage()
            self.peak_memory = max(self.peak_memory, memory)
            now, written = time.monotonic(), self._output_size()
            # Whole seconds of processor time, because a process that polls while it waits uses a little.
            if (progress := (written, int(busy))) != last_progress:
                last_progress, last_active = progress, now
            if memory > limits.memory:
                return Failure("memory", f"it used more than {limits.memory >> 20:,} MB of memory (--memory)")
            if written > MOST_OUTPUT:
                return Failure("output", f"it printed more than {MOST_OUTPUT >> 20} MB")
            if now - start > limits.seconds:
                return Failure("timeout", f"it was still running after {limits.seconds:g} s (--timeout)")
            if now - last_active > limits.hang_seconds:
                return Failure("hang", f"it hung: no output and no work for {limits.hang_seconds:g} s")

    def _usage(self) -> tuple[int, float]:
        processes = working(self._parent)
        memory = _total(processes, lambda process: process.memory_info().rss)
        if memory > self._limits.memory:  # forked workers share pages: count exactly, which is slower
            memory = _total(
                processes, lambda process: getattr(info := process.memory_full_info(), "pss", info.uss)
            )
        return int(memory), _total(processes, lambda process: sum(process.cpu_times()[:4]))


def _total(processes: list[psutil.Process], measure: Callable[[psutil.Process], float]) -> float:
    total = 0.0
    for process in processes:
        with suppress(psutil.Error):
            total += measure(process)
    return total
