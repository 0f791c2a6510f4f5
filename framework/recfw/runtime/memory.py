"""The memory limit, and what keeps large tables within it."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import numpy as np
import psutil
from numpy.typing import NDArray

from recfw.errors import RecfwError
from recfw.keywords import check_keywords

BLOCK_CELLS = 2**24  # 64 MiB of float32
# The peak for each event of the costliest commands, where all events are in memory.
EVENT_BYTES = 320
LEAST_BYTES = 2**29  # that one job may take under any limit, as the libraries alone do
UNITS = {"k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}

_own_limit: ContextVar[int | None] = ContextVar("own_limit", default=None)
_data_limit: ContextVar[int | None] = ContextVar("data_limit", default=None)


@check_keywords()
@contextmanager
def memory_limit(size: str | None) -> Iterator[None]:
    """Inside this context, data that would not fit in this much memory is worked on in blocks.

    Args:
        size: Such as "6GB" or "800MB". None keeps the limit that holds: that of RECFW_MEMORY, or
            else the machine's or the container's.
    """
    token = _own_limit.set(_parse_size(size) if size else _own_limit.get())
    try:
        yield
    finally:
        _own_limit.reset(token)


@contextmanager
def lower_limit(n_bytes: int | None) -> Iterator[None]:
    """For the data alone, since it must fit other processes too."""
    token = _data_limit.set(n_bytes)
    try:
        yield
    finally:
        _data_limit.reset(token)


def max_events() -> int:
    """The most events that are held in memory as a whole."""
    return max(min(allowed_memory(), _data_limit.get() or allowed_memory()) // EVENT_BYTES, 1)


def allowed_memory() -> int:
    """The bytes that this process may take."""
    given = _own_limit.get() or _parse_size(os.environ.get("RECFW_MEMORY") or "1000TB")
    return min(given, _machine_memory())


def _parse_size(text: str) -> int:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmgt])i?b?", str(text).strip().lower())
    if not found or not float(found[1]):
        raise RecfwError(f"{text!r} is no amount of memory; write it as 6GB or 800MB.")
    return round(float(found[1]) * UNITS[found[2]])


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
    below_limit = _machine_memory() - psutil.Process().memory_info().rss
    chosen = max(allowed_memory(), LEAST_BYTES)
    return max(min(psutil.virtual_memory().available, below_limit, chosen), 0)


@cache
def _machine_memory() -> int:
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
