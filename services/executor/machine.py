"""What this machine can give to runs."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

MOST_DEFAULT_JOBS = 8


def cores() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else psutil.cpu_count() or 1
    with suppress(OSError, ValueError):  # a container's quota; "max" where there is none
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        count = min(count, max(1, int(quota) // int(period)))
    return count


def memory() -> int:
    """Bytes that all runs together may use."""
    total: int = psutil.virtual_memory().total
    with suppress(OSError, ValueError):
        total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return int(0.9 * total)


def gpus() -> list[str]:
    """Names for CUDA_VISIBLE_DEVICES."""
    present = [str(index) for index, _ in enumerate(Path("/dev").glob("nvidia[0-9]*"))]
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    if chosen is None or not present:
        return present
    return [name for name in chosen.split(",") if name not in ("", "-1")]


def default_jobs() -> int:
    return min(len(gpus()) or MOST_DEFAULT_JOBS, cores())
