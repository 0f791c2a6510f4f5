"""What the routes do: choose a user's model, answer, keep events, and record what was shown."""

import asyncio
import hashlib
import os
import time
from bisect import bisect
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import polars as pl
from cachetools import LRUCache
from pydantic_core import to_json

from recfw import RecfwError, Vocabulary
from recfw_cli.request_log import open_log
from recfw_cli.server import messages
from recfw_cli.server.batching import Batcher
from recfw_cli.server.served_model import EncodedList, Release, ServedModel, rows_of
from recfw_loaders.identities import VISIT_PREFIX
from recfw_storage.store import Store

ANONYMOUS = "(anonymous)"
MAX_WAITING = 32  # heavy requests
REMEMBERED_USERS, REMEMBERED_ITEMS = 50_000, 100  # for rotation; the items are those of one list


class Busy(Exception):
    """Too many heavy requests are waiting."""


@dataclass(frozen=True)
class Settings:
    """The options of `recfw serve`."""

    models: Mapping[str, Path]
    split: Sequence[float] = ()
    token: str | None = None
    items: str | None = None
    rules: Path | None = None
    log: Path | None = None
    data: str | None = None
    store: Store = field(default_factory=Store)


class Service:
    def __init__(self, settings: Settings) -> None:
        self.journal, data = settings.store.journal, settings.data
        self.models: dict[str, ServedModel] = {}
        for name, folder in settings.models.items():
            served = ServedModel(folder, settings.rules, settings.items, settings.store, data)
            self.models[name], data = served, served.data  # all share the first one's set
        self.first = next(iter(self.models.values()))
        self.name = self.first.data
        weights = settings.split or [1.0] * len(self.models)
        self._shares = {n: w / sum(weights) for n, w in zip(self.models, weights, strict=True)}
        self._names, self._bounds = list(self._shares), list(accumulate(self._shares.values()))
        self._salt = "\0".join(self._names).encode()
        self._log = settings.log and open_log(settings.log, settings.store)
        self._write = Batcher(partial(self.journal.add, self.name))
        self._shown = LRUCache[str, deque[list[str]]](REMEMBERED_USERS)
        # Heavy requests wait only for each other. More threads would only fight for the GIL.
        self._light = ThreadPoolExecutor(1)
        self._heavy, self._waiting = ThreadPoolExecutor(1), 0

    async def recommend(self, request: messages.Recommend) -> bytes:
        user, visitor = await self._identify(request)
        name = self._model_for(user)
        release, given = self.models[name].release, request.model_fields_set
        rules = release.model.merchandising and release.model.merchandising.rules
        count = rules.rotation.lists if rules and rules.rotation else 0
        lists = self._recent_lists(user, count) if user and count else None
        # A later page goes on from the first, so what that one showed must not rotate it.
        earlier = list(lists or ())[: -1 if request.offset else None][-count:]
        asked = user or ANONYMOUS
        if given <= {"user", "visitor", "k"} and not earlier and not request.is_heavy:
            state = self.journal.state(self.name, asked)
            answer = await self.models[name].plain_list(release, asked, request.k, state)
        else:
            shown = [(asked, item) for items in earlier for item in items] or None
            work = partial(release.model.recommend, [asked], shown=shown, **request.keywords())
            answer = await self._answer(work, request.is_heavy)
        if lists is not None and not request.offset:
            lists.append(answer.items[:REMEMBERED_ITEMS])
        return self._body(answer, "recommend", name, release, user, visitor)

    async def similar(self, request: messages.Similar) -> bytes:
        user, visitor = await self._identify(request)
        release = self.models[name := self._model_for(user)].release
        work = partial(release.model.similar, request.item, **request.keywords())
        answer = await self._answer(work, request.is_heavy)
        return self._body(answer, "similar", name, release, user, visitor)

    async def audience(self, request: messages.Audience) -> bytes:
        release = self.first.release
        users = await self._run(partial(release.model.audience, request.item, request.k), True)
        return to_json(
            {"users": users.to_dicts(), **_tags(self._names[0], release)}, inf_nan_mode="null"
        )

    async def add_events(self, events: list[messages.LiveEvent]) -> int:
        """Returns how many are new, once they are on disk."""
        info = self.first.release.model.info
        rows = [
            event.as_dict()
            | {"user": _ids(event, info.users)[0], "item": info.items.normalize_id(event.item)}
            for event in events
        ]
        if not all(row["user"] and row["item"] for row in rows):
            raise RecfwError("Every event needs an item, and a user or a visitor.")
        count = await self._write(rows)
        for event in {(e.user, e.visitor): e for e in events if e.visitor is not None}.values():
            await self._identify(event)
        return count

    def close(self) -> None:
        for pool in (self._light, self._heavy):
            pool.shutdown(wait=False, cancel_futures=True)

    async def _identify(self, request: messages.Person) -> tuple[str | None, str | None]:
        """As `_ids`. A user takes over the events of the visitor that is named beside them.

        Someone who was forgotten is nobody, so that no list or log line comes from their id.
        """
        users = self.first.release.model.info.users
        user, visitor = _ids(request, users)
        if user and visitor and self.journal.is_forgotten(visitor):
            visitor = None
        # A customer's own id, sent as a visitor's, must not hand their events to another.
        if (
            user
            and visitor
            and self.journal.state(self.name, visitor)[0]
            and users.index([visitor])[0] < 0
        ):
            await asyncio.to_thread(self.journal.sign_in, self.name, visitor, user)
        return (None, None) if not user or self.journal.is_forgotten(user) else (user, visitor)

    def _model_for(self, user: str | None) -> str:
        """By a hash of the id and the models' names, so it holds across restarts and machines."""
        if user is None or len(self._names) == 1:
            return self._names[0]
        digest = hashlib.blake2b(self._salt + b"\0" + user.encode(), digest_size=8).digest()
        return self._names[bisect(self._bounds[:-1], int.from_bytes(digest) / 2**64)]

    def _recent_lists(self, user: str, count: int) -> deque[list[str]]:
        if (lists := self._shown.get(user)) is None or lists.maxlen != count + 1:
            lists = self._shown[user] = deque(lists or (), count + 1)
        return lists

    async def _answer(self, work: Callable[[], pl.DataFrame], is_heavy: bool) -> EncodedList:
        return await self._run(lambda: EncodedList.of(rows_of(work())), is_heavy)

    async def _run[T](self, work: Callable[[], T], is_heavy: bool) -> T:
        if not is_heavy:
            return await asyncio.wrap_future(self._light.submit(work))
        if self._waiting >= MAX_WAITING:
            raise Busy
        self._waiting += 1
        try:
            return await asyncio.wrap_future(self._heavy.submit(work))
        finally:
            self._waiting -= 1

    def _body(
        self,
        answer: EncodedList,
        route: str,
        name: str,
        release: Release,
        user: str | None,
        visitor: str | None,
    ) -> bytes:
        tags = _tags(name, release)
        if self._log:
            line = {"time": time.time(), "route": route, "user": user, "visitor": visitor, **tags}
            line |= {"control": self._names[0], "share": self._shares[name], "items": answer.items}
            try:
                os.write(self._log, to_json(line) + b"\n")
            except OSError:  # a full disk must not take the lists off the site
                self.first.problems["log"] = "Lines of the log were lost"
        return b'{"items":' + answer.entries + b"," + to_json(tags)[1:]


def _ids(person: messages.Person, users: Vocabulary) -> tuple[str | None, str | None]:
    """The id to list for, and the visitor's if that is another."""
    user, visitor = (
        None if one is None else users.normalize_id(one) for one in (person.user, person.visitor)
    )
    if visitor and visitor.isdecimal() and visitor != user:
        visitor = VISIT_PREFIX + visitor
    return (user, visitor) if user and user != visitor else (visitor, None)


def _tags(name: str, release: Release) -> dict[str, Any]:
    return {"request_id": os.urandom(12).hex(), "model": name, "model_version": release.version}
