"""Runs the jobs of a loop locally or on a Dask cluster. Loops inside a job run locally.

Jobs and results travel as bytes, so that workers need no shared disk.
"""

import threading
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.metadata import version
from itertools import cycle, islice, repeat
from typing import Any, TypeAlias

from recfw.errors import RecfwError, needs_extra
from recfw.keywords import check_keywords
from recfw.runtime.devices import current_device, on_device
from recfw.runtime.memory import lower_limit
from recfw.runtime.threads import map_threads, thread_count

Progress: TypeAlias = Callable[[str], None]

WAIT_SECONDS = 30  # for the scheduler and its first worker
MAX_PENDING = 64  # jobs, so that results which are consumed slowly do not pile up
ATTEMPTS = 3

_client: ContextVar[Any] = ContextVar("client", default=None)
# On a worker. One job runs at a time, since torch's seed belongs to the whole process.
_worker_lock, _worker_cache = threading.RLock(), dict[str, Any]()


class WorkLost(RecfwError):
    """The cluster cannot finish a job, nor compute its inputs again."""


def no_progress(message: str) -> None:
    """A progress callback that does nothing."""


@check_keywords()
@contextmanager
def cluster(scheduler: str | None) -> Iterator[None]:
    """Inside this context, blocks of users, folds, trials, per-segment fits and batches of lists
    run on Dask. The smallest memory limit of a worker then holds for the data too.

    Args:
        scheduler: The scheduler's address, such as "tcp://10.0.0.1:8786". None runs locally.
    """
    if scheduler is None:
        yield
        return
    with _connect(scheduler) as client:
        limits = (worker["memory_limit"] for worker in _workers(client))
        token = _client.set(client)
        try:
            with lower_limit(min(filter(None, limits), default=None)):
                yield
        finally:
            _client.reset(token)


def current_client() -> Any:
    return _client.get()


def map_jobs[Job, Result](
    work: Callable[[Job, Progress], Result],
    jobs: Sequence[Job],
    progress: Progress = no_progress,
    threads: bool = False,
    remote: bool = True,
) -> Iterator[Result]:
    """Yield `work(job, progress)` for each job, in order. A cluster is sent `work` only once.

    Without a cluster, and with `threads`, jobs that are enough to fill the cores get one each.
    Unless they are `remote`, the jobs stay here, and leave a cluster to their own loops.
    """
    client = _client.get() if remote else None
    if client is None and threads and len(jobs) >= thread_count():
        for done, result in enumerate(map_threads(lambda job: work(job, no_progress), jobs), 1):
            progress(f"{done} of {len(jobs)} jobs done")
            yield result
        return
    if client is None or len(jobs) < 2:
        yield from (work(job, progress) for job in jobs)
        return
    progress(f"0 of {len(jobs)} jobs done on the cluster")
    results = fetch_all(lambda job: work(job, no_progress), ([job] for job in jobs), MAX_PENDING)
    for done, result in enumerate(results, 1):
        progress(f"{done} of {len(jobs)} jobs done on the cluster")
        yield result


def fetch_all(
    work: Callable[..., Any], jobs: Iterable[Sequence[Any]], ahead: int | None = None
) -> Iterator[Any]:
    """Yield `work(*job)` from the cluster, in order. A future in a job stands for its value."""
    import cloudpickle

    for future in _submitted(_fetched, work, jobs, ahead):
        with _reporting():
            result, raised = cloudpickle.loads(future.result())
        for warning in raised:
            warnings.warn(warning, stacklevel=2)
        yield result


def keep_all(work: Callable[..., Any], jobs: Iterable[Sequence[Any]]) -> list[Any]:
    """Like `fetch_all`, but the results stay with the workers, and these are their futures."""
    return [_finished(future) for future in _submitted(_kept, work, jobs, None)]


def scatter(value: Any, number: int) -> Any:
    """The future of a value that is sent to the worker whose turn that job is."""
    place = next(islice(_places_in_turn(), number, None))
    return _client.get().scatter([value], workers=place, hash=False)[0]


def with_retries[Result](work: Callable[[], Result]) -> Result:
    """Dask computes again what a dead worker held, but not from a block that was sent to it."""
    for _ in range(ATTEMPTS - 1):
        try:
            return work()
        except WorkLost:
            if (client := _client.get()) is None or client.status != "running":
                raise
    return work()


def _submitted(
    run: Callable[..., Any], work: Any, jobs: Iterable[Sequence[Any]], ahead: int | None
) -> Iterator[Any]:
    """The jobs' futures. Only a few are sent `ahead`: by default one to each worker, in turn, so
    that blocks are spread evenly and each is worked on where it is."""
    import cloudpickle
    from distributed import Future

    client, name, pending = _client.get(), uuid.uuid4().hex, deque[Any]()
    jobs, places = iter(jobs), repeat(None) if ahead else _places_in_turn()
    ahead = ahead or max(len(_workers(client)), 1)
    # As a task of its own, which the scheduler can repeat if the workers that hold it die.
    with warnings.catch_warnings(action="ignore"):  # Dask warns of its size
        packed = cloudpickle.dumps((work, current_device()))
        shared = client.submit(bytes, packed, key=f"work-{name}")
    while True:
        for job, place in zip(islice(jobs, ahead - len(pending)), places, strict=False):
            sent = [part if isinstance(part, Future) else cloudpickle.dumps(part) for part in job]
            with warnings.catch_warnings(action="ignore"), _reporting():
                where = {"workers": place, "allow_other_workers": bool(place)}
                pending.append(client.submit(run, name, shared, *sent, pure=False, **where))
        if not pending:
            return
        yield pending.popleft()


def _finished(future: Any) -> Any:
    with _reporting():
        if error := future.exception():
            raise error
        return future


@contextmanager
def _reporting() -> Iterator[None]:
    from distributed import KilledWorker

    try:
        yield
    except (KilledWorker, CancelledError) as error:
        raise WorkLost(
            "The scheduler stopped, or one job killed several workers; check their logs and memory."
        ) from error


def _places_in_turn() -> Iterator[list[str] | None]:
    addresses = sorted(_client.get().scheduler_info(n_workers=-1)["workers"])
    return cycle([[address] for address in addresses] or [None])


def _workers(client: Any) -> list[dict[str, Any]]:
    return list(client.scheduler_info(n_workers=-1)["workers"].values())


def _connect(scheduler: str) -> Any:
    with needs_extra("dask"):
        from distributed import Client
    try:
        client = Client(scheduler, timeout=WAIT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RecfwError(f"No Dask scheduler answers at {scheduler}; check the address.") from error
    try:
        client.wait_for_workers(1, WAIT_SECONDS)
        if set(client.run(version, "recfw").values()) != {version("recfw")}:
            raise ModuleNotFoundError
    except (TimeoutError, ModuleNotFoundError) as error:
        client.close()
        raise RecfwError(
            f"{scheduler} needs workers, each with recfw {version('recfw')}; start or update them."
        ) from error
    return client


def _kept(name: str, work: bytes, *job: Any) -> Any:
    import cloudpickle

    with _worker_lock:
        if name not in _worker_cache:
            _worker_cache.clear()
            _worker_cache[name] = cloudpickle.loads(work)
        function, device = _worker_cache[name]
        with on_device(device):
            return function(*(cloudpickle.loads(p) if isinstance(p, bytes) else p for p in job))


def _fetched(name: str, work: bytes, *job: Any) -> bytes:
    import cloudpickle

    with _worker_lock, warnings.catch_warnings(record=True) as raised:
        result = _kept(name, work, *job)
    return cloudpickle.dumps((result, [warning.message for warning in raised]))
