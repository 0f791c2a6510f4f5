"""Holds the current model, follows its folder, and answers concurrent requests as one batch."""

import asyncio
import logging
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import polars as pl

import recfw
from recfw import Model

WATCH_SECONDS, QUICK_SECONDS = 0.5, 0.05
GATHERING_TURNS, LARGEST_BATCH = 3, 256
Rows = list[dict[str, Any]]


class Serving:
    def __init__(self, folder: Path) -> None:
        self.folder, self._stamp = folder, self._stamp_of(folder)
        self.model, self._seconds = _warm(folder), 0.0
        self._waiting: defaultdict[int, list[tuple[str, asyncio.Future[Rows]]]] = defaultdict(list)
        self._worker: asyncio.Task[None] | None = None

    async def watch(self) -> None:
        """A request keeps the model that it began with, so a switch fails none."""
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            if (stamp := self._stamp_of(self.folder)) != self._stamp:
                self._stamp = stamp
                try:
                    self.model = await asyncio.to_thread(_warm, self.folder)
                except Exception:
                    logging.getLogger("uvicorn.error").exception("Keeping the earlier model.")

    async def list_for(self, user: str, k: int) -> Rows:
        """The requests that arrive during one call to the model share the next."""
        answer: asyncio.Future[Rows] = asyncio.get_running_loop().create_future()
        self._waiting[k].append((user, answer))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await answer

    async def _work(self) -> None:
        while self._waiting:
            await self._gather()
            batch = self._waiting.pop(k := next(iter(self._waiting)))
            lists = await self._answer([user for user, _ in batch], k)
            for place, (_, answer) in enumerate(batch):
                if answer.cancelled():
                    continue
                if isinstance(lists, Exception):
                    answer.set_exception(lists)
                else:
                    answer.set_result(lists[place])

    async def _gather(self) -> None:
        """Lets the event loop take in requests for as long as more keep arriving."""
        counts = [0] * GATHERING_TURNS
        while (count := sum(map(len, self._waiting.values()))) > counts[
            -GATHERING_TURNS
        ] and count < LARGEST_BATCH:
            counts.append(count)
            await asyncio.sleep(0)

    async def _answer(self, users: list[str], k: int) -> list[Rows] | Exception:
        """A quick model runs right here, since a thread would spend longer waiting for the GIL."""
        try:
            if self._seconds < QUICK_SECONDS:
                lists, self._seconds = _lists(self.model, users, k)
            else:
                lists, self._seconds = await asyncio.to_thread(_lists, self.model, users, k)
        except Exception as error:
            return error
        return lists

    @staticmethod
    def _stamp_of(folder: Path) -> tuple[int, int] | None:
        try:
            status = (folder / "manifest.json").stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns


def rows_of(frame: pl.DataFrame) -> Rows:
    return frame.drop(frame.columns[0]).to_dicts()


def _lists(model: Model, users: list[str], k: int) -> tuple[list[Rows], float]:
    """Each user's list, and the seconds that they took."""
    started = time.perf_counter()
    ids = model.info.users.normalize_ids(users)
    found: defaultdict[str, Rows] = defaultdict(list)
    for row in model.recommend(ids, k).to_dicts():
        found[row.pop("user")].append(row)
    return [found[user] for user in ids], time.perf_counter() - started


def _warm(folder: Path) -> Model:
    """A first answer compiles the kernels and fills the caches."""
    model = recfw.load_model(folder, "cpu")
    model.recommend(model.data.users.ids[model.data.active_users[:1]], 1)
    return model
