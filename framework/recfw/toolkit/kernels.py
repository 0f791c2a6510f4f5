"""Compiles hot loops and spreads them over the cores.

Kernels are serial and release the GIL, and a thread pool runs them. numba's own parallel mode
would reset torch's thread count, die after a fork, and abort under concurrent calls.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

CHUNKS_PER_THREAD = 8  # rows differ in cost, so threads take small chunks as they come free
LEAST_CHUNK = 16


def kernel(function: Function) -> Function:
    """Compile with numba, and keep the result on disk where a folder is writable."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):
        compiled.enable_caching()
    return compiled


def in_parallel(work: Callable[..., None], n_rows: int, *arguments: Any) -> None:
    """Call `work(start, stop, *arguments)` on ranges that cover `n_rows` between them."""
    threads = numba.config.NUMBA_NUM_THREADS
    step = max(LEAST_CHUNK, -(-n_rows // (threads * CHUNKS_PER_THREAD)))
    if n_rows <= step:
        work(0, n_rows, *arguments)
        return
    with ThreadPoolExecutor(threads) as pool:
        starts = range(0, n_rows, step)
        for job in [pool.submit(work, at, min(at + step, n_rows), *arguments) for at in starts]:
            job.result()
