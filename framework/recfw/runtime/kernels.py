"""Compiles hot loops and spreads them over the cores.

Kernels are serial and release the GIL, and a thread pool runs them. numba's own parallel mode
would reset torch's thread count, die after a fork, and abort under concurrent calls.
"""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from itertools import pairwise
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])

CHUNKS_PER_THREAD = 8  # rows differ in cost, so threads take small chunks as they come free

_blas_lock, _blas_limits = threading.Lock(), list[Any]()


class Kernel:
    """Imports numba on the first call, so that a command that runs no kernel never pays for it."""

    def __init__(self, function: Callable[..., Any], **flags: Any) -> None:
        self.function, self._flags = function, flags
        self.__module__ = function.__module__

    def __reduce__(self) -> str:
        """A worker on a cluster finds its own compiled copy by name."""
        return self.function.__qualname__

    @cached_property
    def compiled(self) -> Any:
        import numba

        compiled = numba.njit(nogil=True, error_model="numpy", **self._flags)(self.function)
        with suppress(RuntimeError):  # where no folder is writable
            compiled.enable_caching()
        return compiled

    @property
    def _numba_type_(self) -> Any:
        """Lets one kernel call another."""
        return self.compiled._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        return self.compiled(*arguments)


def kernel(function: Function) -> Function:
    """Compile with numba, and keep the result on disk."""
    return cast(Function, Kernel(function))


def vector_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered, which lets dot products use vector instructions."""
    return cast(Function, Kernel(function, fastmath={"reassoc", "contract", "nsz", "arcp"}))


@cache
def thread_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(os.environ.get("NUMBA_NUM_THREADS") or cores or 1)


def in_parallel(
    work: Callable[..., None],
    n_rows: int,
    *arguments: Any,
    least: int = 32,
    offsets: NDArray[Any] | None = None,
) -> None:
    """Call `work(start, stop, *arguments)` on ranges that cover `n_rows` between them.

    With the `offsets` of a sparse matrix, the ranges hold equal numbers of entries, not of rows.
    """
    count = min(thread_count() * CHUNKS_PER_THREAD, n_rows // least)
    if count < 2:
        work(0, n_rows, *arguments)
        return
    cuts = np.arange(1, count) * n_rows // count
    if offsets is not None:
        cuts = np.searchsorted(offsets, np.arange(1, count) * int(offsets[-1]) // count)
    pool, ranges = _pool(os.getpid()), pairwise([0, *cuts.tolist(), n_rows])
    for job in [pool.submit(work, start, stop, *arguments) for start, stop in ranges]:
        job.result()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(thread_count())


@contextmanager
def serial_blas() -> Iterator[None]:
    """For loops that alternate kernels with small matrix products: between those, idle BLAS
    threads would spin on the cores that the kernels need."""
    with _blas_lock:  # the limit is the whole process's, so the last one out restores the first's
        _blas_limits.append(_blas_controller().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _blas_lock:
            _blas_limits.pop().restore_original_limits()


@cache
def _blas_controller() -> Any:
    import scipy.linalg  # noqa: F401 (it has a BLAS of its own, which must be loaded to be seen)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
