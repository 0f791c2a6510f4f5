"""Keeps large tables within a budget."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import psutil
from numpy.typing import NDArray

from recfw.errors import RecfwError

BLOCK_CELLS = 2**24  # 64 MiB of float32


def block_rows(width: int) -> int:
    """How many dense rows of this width fit the budget of one block."""
    return max(1, BLOCK_CELLS // max(width, 1))


def blocks(n_rows: int, width: int) -> Iterator[NDArray[np.intp]]:
    """Consecutive row numbers, as many at a time as fit the budget at this width."""
    step = block_rows(width)
    for start in range(0, n_rows, step):
        yield np.arange(start, min(start + step, n_rows))


def require_memory(n_bytes: float, job: str, remedy: str) -> None:
    """Raise an error that names the `job` and the `remedy` if `n_bytes` are not free."""
    if n_bytes > BLOCK_CELLS and n_bytes > (free := free_memory()):
        raise RecfwError(
            f"{job} needs about {n_bytes / 1e9:,.1f} GB and {free / 1e9:,.1f} GB is free; {remedy}."
        )


def free_memory() -> int:
    """The bytes that this process can still allocate."""
    below_limit = memory_limit() - psutil.Process().memory_info().rss
    return max(min(psutil.virtual_memory().available, below_limit), 0)


@cache
def memory_limit() -> int:
    """The machine's memory, or the limit of a container (cgroup v1 or v2) or a Slurm job.

    psutil sees only the machine. DuckDB knows the others, and a limit of 100% resolves to them.
    """
    import duckdb

    with duckdb.connect(config={"memory_limit": "100%", "threads": 1}) as database:
        query = "SELECT parse_formatted_bytes(current_setting('memory_limit'))"
        return database.execute(query).fetchall()[0][0]


@contextmanager
def peak_memory() -> Iterator[list[float]]:
    """Yields a list whose one value tracks the peak growth of the process, in bytes."""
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
