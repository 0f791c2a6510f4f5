"""Keeps large tables within a budget."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
from numpy.typing import NDArray

from recfw.errors import RecfwError

BLOCK_CELLS = 2**24  # 64 MiB of float32
CGROUP = Path("/sys/fs/cgroup")


def block_rows(width: int) -> int:
    return max(1, BLOCK_CELLS // max(width, 1))


def blocks(n_rows: int, width: int) -> Iterator[NDArray[np.intp]]:
    """Consecutive row numbers, as many at a time as fit the budget at this width."""
    step = block_rows(width)
    for start in range(0, n_rows, step):
        yield np.arange(start, min(start + step, n_rows))


def require_memory(n_bytes: float, job: str, remedy: str) -> None:
    """Refuse a job that cannot fit, before it allocates."""
    if n_bytes > BLOCK_CELLS and n_bytes > (free := free_memory()):
        raise RecfwError(
            f"{job} needs about {n_bytes / 1e9:,.1f} GB and {free / 1e9:,.1f} GB is free; {remedy}."
        )


def free_memory() -> int:
    """The machine's, or less in a container: psutil does not see its limit."""
    free = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # there is no such file, or it says "max"
        limit = int((CGROUP / "memory.max").read_text())
        free = min(free, limit - psutil.Process().memory_info().rss)
    return max(free, 0)


@contextmanager
def peak_memory() -> Iterator[list[float]]:
    """Yields a list whose one value follows the most that the process has grown by."""
    process, finished = psutil.Process(), threading.Event()
    start, peak = process.memory_info().rss, [0.0]

    def watch() -> None:
        for last in iter(lambda: finished.wait(0.01), None):
            peak[0] = max(peak[0], process.memory_info().rss - start)
            if last:
                return

    (watcher := threading.Thread(target=watch, daemon=True)).start()
    try:
        yield peak
    finally:
        finished.set()
        watcher.join()
