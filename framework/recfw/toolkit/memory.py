"""Keeps large tables within a budget."""

from collections.abc import Iterator

import numpy as np
import psutil

from recfw.data.arrays import Array
from recfw.errors import RecfwError

BLOCK_CELLS = 2**24  # 64 MiB of float32


def blocks(n_rows: int, width: int) -> Iterator[Array]:
    """Consecutive row numbers, as many at a time as fit the budget at this width."""
    step = max(1, BLOCK_CELLS // max(width, 1))
    for start in range(0, n_rows, step):
        yield np.arange(start, min(start + step, n_rows))


def require_memory(n_bytes: float, job: str, remedy: str) -> None:
    """Refuse a job that cannot fit, before it allocates."""
    free = psutil.virtual_memory().available
    if n_bytes > free:
        raise RecfwError(
            f"{job} needs about {n_bytes / 1e9:,.1f} GB and {free / 1e9:,.1f} GB is free; {remedy}."
        )
