"""Answers the requests that arrive together with one call."""

import asyncio
import time
from collections.abc import Callable, Sequence

GATHERING_TURNS, LARGEST_BATCH = 3, 256


class Batcher[Job, Result]:
    """The jobs that arrive during one call of `work` share the next.

    While calls take under `quick` seconds they run on the event loop, since a thread would spend
    longer waiting for the GIL.
    """

    def __init__(self, work: Callable[[list[Job]], Sequence[Result]], quick: float = 0.0) -> None:
        self._work, self._quick, self._seconds = work, quick, 0.0
        self._waiting: list[tuple[Job, asyncio.Future[Result]]] = []
        self._worker: asyncio.Task[None] | None = None

    async def __call__(self, job: Job) -> Result:
        answer: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((job, answer))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._run())
        return await answer

    async def _run(self) -> None:
        while self._waiting:
            await self._gather()
            batch, self._waiting = self._waiting[:LARGEST_BATCH], self._waiting[LARGEST_BATCH:]
            jobs, started = [job for job, _ in batch], time.perf_counter()
            try:
                is_quick = self._seconds < self._quick
                results = (
                    self._work(jobs) if is_quick else await asyncio.to_thread(self._work, jobs)
                )
                for (_, answer), result in zip(batch, results, strict=True):
                    if not answer.done():
                        answer.set_result(result)
            except Exception as error:
                for _, answer in batch:
                    if not answer.done():
                        answer.set_exception(error)
            self._seconds = time.perf_counter() - started

    async def _gather(self) -> None:
        """Lets the event loop take in requests for as long as more keep arriving."""
        counts = [0] * GATHERING_TURNS
        while counts[-GATHERING_TURNS] < len(self._waiting) < LARGEST_BATCH:
            counts.append(len(self._waiting))
            await asyncio.sleep(0)
