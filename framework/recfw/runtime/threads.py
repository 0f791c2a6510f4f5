"""Runs serial kernels on a thread pool.

Kernels release the GIL, so plain threads use every core. numba's own parallel mode would reset
torch's thread count, die after a fork, and abort under concurrent calls.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

CHUNKS_PER_THREAD = 8  # rows differ in cost, so threads take small chunks as they come free

_in_parallel = ContextVar("in_parallel", default=False)
_blas_lock, _blas_limits = threading.Lock(), list[Any]()


@cache
def thread_count() -> int:
    """`NUMBA_NUM_THREADS`, or else the cores that the affinity and a container's quota allow."""
    from joblib import cpu_count

    return int(os.environ.get("NUMBA_NUM_THREADS") or cpu_count())


def in_parallel(
    work: Callable[..., None],
    n_rows: int,
    *arguments: Any,
    least: int = 32,
    offsets: NDArray[Any] | None = None,
) -> None:
    """Call `work(start, stop, *arguments)` on ranges that cover `n_rows` between them.

    A range has at least `least` rows. Within such a call, another one runs serially.
    With the `offsets` of a sparse matrix, the ranges hold equal numbers of entries, not of rows.
    """
    if n_rows < 2 * least or _in_parallel.get() or thread_count() == 1:
        work(0, n_rows, *arguments)
        return
    count = min(thread_count() * CHUNKS_PER_THREAD, n_rows // least)
    cuts = np.arange(1, count) * n_rows // count
    if offsets is not None:
        cuts = np.searchsorted(offsets, np.arange(1, count) * int(offsets[-1]) // count)
    ranges = deque(pairwise([0, *cuts.tolist(), n_rows]))

    def take_ranges() -> None:
        _in_parallel.set(True)
        while ends := _next_range(ranges):
            work(*ends, *arguments)

    # This thread works too, so a small job is done before another has even woken up.
    pool = _pool(os.getpid())
    others = [pool.submit(take_ranges) for _ in range(min(thread_count(), count) - 1)]
    try:
        copy_context().run(take_ranges)
    finally:
        ranges.clear()
        wait(started := [other for other in others if not other.cancel()])
    for other in started:
        other.result()


def _next_range(ranges: deque[tuple[int, int]]) -> tuple[int, int] | None:
    try:
        return ranges.popleft()
    except IndexError:
        return None


def map_threads[Job, Result](
    work: Callable[[Job], Result], jobs: Iterable[Job]
) -> Iterator[Result]:
    """Yield `work(job)` in order, with one core for each job. Small matrix products and
    decompositions gain far more from that than from BLAS's own threads."""
    if _in_parallel.get():
        yield from map(work, jobs)
        return
    (context := copy_context()).run(_in_parallel.set, True)
    with serial_blas():
        yield from _pool(os.getpid()).map(lambda job: context.copy().run(work, job), jobs)


def prefetched[Item](items: Iterable[Item]) -> Iterator[Item]:
    """The same items, each made in another thread while the one before is used. Reading and
    writing seldom fill every core."""
    context, iterator = copy_context(), map(lambda item: [item], items)  # noqa: C417 (it holds on to none)
    advance = partial(context.run, lambda: next(iterator, list[Item]()))
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(advance)
        while held := coming.result():
            coming = pool.submit(advance)
            yield held.pop()  # so that nothing here keeps it alive


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(thread_count(), "recfw-kernel")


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
