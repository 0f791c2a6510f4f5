"""Runs the jobs of a loop locally or on a Dask cluster. Loops inside a job run locally.

Jobs and results travel as bytes, so that workers need no shared disk.
"""

import threading
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.metadata import version
from typing import Any, TypeAlias

from recfw.errors import RecfwError, needs_extra
from recfw.keywords import check_keywords
from recfw.runtime.devices import current_device, on_device
from recfw.runtime.threads import map_threads, thread_count

Progress: TypeAlias = Callable[[str], None]

WAIT_SECONDS = 30  # for the scheduler and its first worker
MAX_PENDING = 64  # jobs, so that results which are consumed slowly do not pile up

_client: ContextVar[Any] = ContextVar("client", default=None)
# On a worker. One job runs at a time, since torch's seed belongs to the whole process.
_worker_lock, _worker_cache = threading.Lock(), dict[str, Any]()


def no_progress(message: str) -> None:
    """A progress callback that does nothing."""


@check_keywords()
@contextmanager
def cluster(scheduler: str | None) -> Iterator[None]:
    """Inside this context, folds, trials, per-segment fits and batches of lists run on Dask.

    Args:
        scheduler: The scheduler's address, such as "tcp://10.0.0.1:8786". None runs locally.
    """
    if scheduler is None:
        yield
        return
    with _connect(scheduler) as client:
        token = _client.set(client)
        try:
            yield
        finally:
            _client.reset(token)


def map_jobs[Job, Result](
    work: Callable[[Job, Progress], Result],
    jobs: Sequence[Job],
    progress: Progress = no_progress,
    threads: bool = False,
) -> Iterator[Result]:
    """Yield `work(job, progress)` for each job, in order. A cluster is sent `work` only once.

    Without a cluster, and with `threads`, jobs that are enough to fill the cores get one each.
    """
    client = _client.get()
    if client is None and threads and len(jobs) >= thread_count():
        for done, result in enumerate(map_threads(lambda job: work(job, no_progress), jobs), 1):
            progress(f"{done} of {len(jobs)} jobs done")
            yield result
        return
    if client is None or len(jobs) < 2:
        yield from (work(job, progress) for job in jobs)
        return
    import cloudpickle
    from distributed import KilledWorker

    executor: Executor = client.get_executor(pure=False)
    pending: deque[Future[bytes]] = deque()
    name = uuid.uuid4().hex
    try:
        # As a task of its own, which the scheduler can repeat if the workers that hold it die.
        with warnings.catch_warnings(action="ignore"):  # Dask warns of its size
            shared = client.submit(
                bytes, cloudpickle.dumps((work, current_device())), key=f"work-{name}"
            )
        for done in range(len(jobs)):
            with warnings.catch_warnings(action="ignore"):
                for job in jobs[done + len(pending) : done + MAX_PENDING]:
                    pending.append(executor.submit(_run, name, shared, cloudpickle.dumps(job)))
            progress(f"{done} of {len(jobs)} jobs done on the cluster")
            result, raised = cloudpickle.loads(pending.popleft().result())
            for warning in raised:
                warnings.warn(warning, stacklevel=2)
            yield result
    except (KilledWorker, CancelledError) as error:
        raise RecfwError(
            "The scheduler stopped, or one job killed several workers; check their logs and memory."
        ) from error
    finally:
        for future in pending:
            future.cancel()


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


def _run(name: str, work: bytes, job: bytes) -> bytes:
    import cloudpickle

    with _worker_lock, warnings.catch_warnings(record=True) as raised:
        if name not in _worker_cache:
            _worker_cache.clear()
            _worker_cache[name] = cloudpickle.loads(work)
        function, device = _worker_cache[name]
        with on_device(device):
            result = function(cloudpickle.loads(job), no_progress)
        return cloudpickle.dumps((result, [warning.message for warning in raised]))
