"""One model as it is served: it follows its folder, its rules and today's items."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from cachetools import LRUCache
from pydantic_core import to_json

import recfw
from recfw import Model, RecfwError
from recfw_cli.server.batching import Batcher
from recfw_storage.blocks import StoredBlocks
from recfw_storage.store import Store

WATCH_SECONDS, QUICK_SECONDS, WARMING_SECONDS = 0.5, 0.05, 3
CACHED_BYTES, USUAL_K = 2**26, 10
UNNAMED_SET = "live"  # for the events of a model from a file
Stamp = tuple[int, int, int] | None
log = logging.getLogger("uvicorn.error")


class EncodedList(NamedTuple):
    """A list as JSON, and its items."""

    entries: bytes
    items: list[str]

    @classmethod
    def of(cls, rows: list[dict[str, Any]]) -> EncodedList:
        return cls(to_json(rows, inf_nan_mode="null"), [row["item"] for row in rows])


@dataclass(frozen=True, eq=False)
class Release:
    """A model with its rules. A request keeps the one that it began with, so a switch fails none.

    `lists` holds plain lists by user, k and the state of the user's live events, and of the
    `store` that has its histories, if one does.
    """

    model: Model
    version: str
    fitted: float
    store: Path | None
    lists: LRUCache[tuple[Any, ...], EncodedList] = field(
        init=False,
        default_factory=lambda: LRUCache(CACHED_BYTES, lambda one: 2 * len(one.entries) + 500),
    )


class ServedModel:
    def __init__(
        self, folder: Path, rules: Path | None, items: str | None, store: Store, data: str | None
    ) -> None:
        self.folder, self.problems = folder, dict[str, str]()
        self._rules, self._items, self._store = rules, items, store
        self._manifest = folder / "manifest.json"
        self._folder_stamp = _stamp(self._manifest)
        model = recfw.load_model(folder, "cpu")
        self.data: str = data or model.metadata.get("stored_set", UNNAMED_SET)
        self._release = self._prepare(model, None)
        self._rule_stamps: list[Stamp] = self._stamps(self._release.model)
        self._lists = Batcher(_plain_lists, QUICK_SECONDS)

    @property
    def release(self) -> Release:
        """With the rules and the items as their files are now, or as they last made sense."""
        if (stamps := self._stamps(self._release.model)) != self._rule_stamps:
            self._rule_stamps = stamps
            model = self._release.model
            self._release = replace(self._release, model=self._with_rules(model, model))
        return self._release

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            if (stamp := _stamp(self._manifest)) != self._folder_stamp:
                self._folder_stamp, stamps = stamp, self._rule_stamps
                try:
                    self._release = await asyncio.to_thread(self._load, self._release.model)
                    self._rule_stamps = stamps  # so that an edit during the loading is taken up
                    self.problems.pop("model", None)
                except Exception as error:
                    self._report("model", "Keeping the earlier model", error)

    async def plain_list(self, release: Release, user: str, k: int, state: Any) -> EncodedList:
        state = state if release.store is None else (state, _stamp(release.store))
        if (found := release.lists.get(key := (user, k, state))) is None:
            found = release.lists[key] = await self._lists((release.model, user, k))
        return found

    def _load(self, earlier: Model) -> Release:
        return self._prepare(recfw.load_model(self.folder, "cpu"), earlier)

    def _prepare(self, model: Model, earlier: Model | None) -> Release:
        model = self._with_rules(model, earlier)
        fitted, saved = model.metadata.get("fitted"), self._manifest.stat().st_mtime
        release = Release(
            model,
            model.metadata.get("version", model.metadata["data_hash"]),
            datetime.fromisoformat(fitted).timestamp() if fitted else saved,
            _store_of(model),
        )
        live = replace(
            release, model=replace(model, histories=self._store.live_histories(self.data, model))
        )
        _warm_up(live, model)
        return live

    def _with_rules(self, model: Model, earlier: Model | None) -> Model:
        """A bad edit to one file must hold back neither the other nor a new model."""
        try:
            found = model.with_rules(self._rules, self._items)
            self.problems.pop("rules", None)
            return found
        except Exception as error:
            if not (last := earlier and earlier.merchandising):
                raise
            self._report("rules", "The rules or the items have a fault; see the output", error)
        rules, table = last.rules and last.rules.model_dump(), last.catalog.table
        for good_rules, items in ((rules, self._items), (self._rules, table)):
            with suppress(Exception):
                return _with_watched_files(model.with_rules(good_rules, items), last.files)
        return _with_watched_files(model.with_rules(rules, table), last.files)

    def _stamps(self, model: Model) -> list[Stamp]:
        files = model.merchandising.files if model.merchandising else []
        return [_stamp(file) for file in (self._rules, *files) if file]

    def _report(self, kind: str, outcome: str, error: Exception) -> None:
        self.problems[kind] = outcome
        log.error("%s: %s", outcome, error, exc_info=not isinstance(error, RecfwError))


def rows_of(frame: pl.DataFrame) -> list[dict[str, Any]]:
    return frame.drop("user", strict=False).to_dicts()


def _store_of(model: Model) -> Path | None:
    source = model.history_source
    return source.file if isinstance(source, StoredBlocks) else None


def _with_watched_files(model: Model, files: Sequence[Path]) -> Model:
    """So that a file which could not be read is still followed."""
    assert model.merchandising is not None
    return replace(model, merchandising=replace(model.merchandising, files=files))


def _plain_lists(jobs: list[tuple[Model, str, int]]) -> list[EncodedList]:
    groups = defaultdict[tuple[int, int], list[str]](list)
    for model, user, k in jobs:
        groups[id(model), k].append(user)
    models, found = {id(model): model for model, _, _ in jobs}, defaultdict[Any, list[Any]](list)
    for (key, k), users in groups.items():
        for row in models[key].recommend(users, k).to_dicts():
            found[key, k, row.pop("user")].append(row)
    return [EncodedList.of(found[id(model), k, user]) for model, user, k in jobs]


def _warm_up(release: Release, fitted: Model) -> None:
    """Compiles the kernels, and makes the usual list of the latest users for a few seconds."""
    if fitted.has_stored_histories:  # then reading them would take most of the time
        fitted.recommend(fitted.info.users.ids[:1], 1, recent=[fitted.info.items.ids[0]])
        return
    data = fitted.data
    latest = data.users.ids[data.events["user"].tail(10**6).reverse().unique(maintain_order=True)]
    item = data.items.ids[int(data.item[-1])]
    fitted.recommend(latest[:1], 1, recent=[item])
    release.model.similar(item, 1)
    deadline = time.monotonic() + WARMING_SECONDS
    for users in latest.to_frame().iter_slices(500):
        jobs = [(fitted, user, USUAL_K) for user in users["user"]]
        for (_, user, k), answer in zip(jobs, _plain_lists(jobs), strict=True):
            release.lists[user, k, (0, None)] = answer
        if time.monotonic() > deadline:
            break


def _stamp(file: Path) -> Stamp:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size
