"""Named data sets in one DuckDB file."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, cast

import polars as pl

import recfw
from recfw import (
    Blocks,
    Dataset,
    Histories,
    Model,
    Progress,
    Reading,
    RecfwError,
    SuppressionList,
    option,
)
from recfw.toolkit import Stream, max_events
from recfw_storage import appending, catalog, erasure, filtering, ledgers
from recfw_storage.batches import Origin, source_name
from recfw_storage.blocks import StoredBlocks
from recfw_storage.database import Database, bound_memory, scratch_folder
from recfw_storage.formats import open_store, request_rewrite
from recfw_storage.journal import Journal
from recfw_storage.ledgers import Overview
from recfw_storage.live import LiveHistories, with_live_events
from recfw_storage.stored_set import StoredSet
from recfw_storage.streaming import write_stream

MAX_COPIES = 5  # of files, the latest


@dataclass
class Store:
    """A data set is either the user's, under a name they chose, or a copy that follows a file.

    Only a copy is ever replaced without being asked. A set's `recipe` is a digest of the files and
    options that it was read from, or null once something was appended.
    """

    path: str | None = option(None, "The store's file; by default RECFW_STORE, or recfw.duckdb")

    general: ClassVar = True

    @property
    def file(self) -> Path:
        return Path(self.path or os.environ.get("RECFW_STORE") or "recfw.duckdb")

    @property
    def journal(self) -> Journal:
        """The events that servers have taken in. Each set is read with its own."""
        return Journal(self.file.with_name(f"{self.file.name}.live"))

    def accepts(self, source: Any) -> bool:
        return isinstance(source, str) and (
            source in self.names() or source in self.journal.names()
        )

    def paths(self, source: Any) -> list[Path]:
        return []

    def load(self, source: Any, reading: Reading | None = None) -> Dataset:
        return self.read(source)

    def blocks(self, source: Any) -> StoredBlocks | None:
        """None for a set of live events alone."""
        if not self.file.exists():
            return None
        with open_store(self.file) as database:
            return next(map(self._as_blocks, catalog.stored_sets(database, name=source)), None)

    def read(self, name: str, columns: Collection[str] | None = None, **filters: Any) -> Dataset:
        """A set with the `filters` of `recfw.narrow`, which the query applies where it can.

        Given `columns`, its events have only those and what makes the matrix, with the event type.
        """
        if (live := self.journal.events(name)) is None:
            with self._opened(name) as stored:
                return filtering.read(stored, filters, columns)
        data = None
        if name in self.names():
            with self._opened(name) as stored:
                data = filtering.read(stored, {}, None)
        data = recfw.narrow(with_live_events(data, live), **filters)
        return filtering.with_columns(data, columns)

    def open(self, name: str, filters: Mapping[str, Any], live: bool = True) -> Dataset | Blocks:
        """`read`, or blocks for a set that is beyond the memory limit.

        A set that stands for a file is opened without its `live` events.
        """
        has_live = live and name in self.journal.names()
        blocks = None
        if not has_live or name in self.names():
            with self._opened(name) as stored:
                blocks = Blocks.if_large(self._as_blocks(stored, live))
                if blocks is None and not has_live:
                    return filtering.read(stored, filters, None)
        return self.read(name, **filters) if blocks is None else recfw.narrow(blocks, **filters)

    def entries(self) -> pl.DataFrame:
        """One row per data set, or an empty frame where there is no store yet."""
        if not self.file.exists():
            return pl.DataFrame(schema={"name": pl.String})
        with open_store(self.file) as database:
            entries = catalog.entries(database)
        return entries.drop("recipe").with_columns(pl.col("imported").dt.truncate("1s"))

    def names(self) -> list[str]:
        return self.entries()["name"].to_list()

    def add(
        self,
        name: str,
        data: Dataset | Stream,
        source: str,
        recipe: str | None = None,
        replace: bool = False,
        options: Mapping[str, Any] | None = None,
        progress: Progress | None = None,
    ) -> None:
        """Store a data set as the first batch under a name. Its `options` are for the log."""
        with open_store(self.file, write=True) as database:
            if isinstance(data, Dataset):
                data = catalog.erase_once(catalog.suppression_list(database), data)
            own = {} if name in catalog.served(database) else {"is_copy": False}
            for stored in [] if replace else catalog.stored_sets(database, name=name, **own):
                is_alike = isinstance(data, Dataset) and stored.n_events == len(data)
                if not (is_alike and stored.load().frame().equals(cast(Dataset, data).frame())):
                    raise RecfwError(
                        f"{name!r} is stored already with other events; add to it with --append, "
                        "overwrite it with --replace, or choose another --name."
                    )
            if name in catalog.entries(database)["name"]:
                request_rewrite(database)
            origin = Origin(source, {**(options or {})}, recipe)
            self._put(database, name, data, origin, False, progress)

    def overview(self, name: str) -> Overview:
        """A set's totals, without reading its events."""
        with self._opened(name) as stored:
            return ledgers.overview(stored)

    def mark_served(self, name: str) -> None:
        """A model has its histories in this set, so that even a copy is never dropped unasked."""
        with self._opened(name, write=True) as stored:
            catalog.mark_served(stored.database, name, True)

    def append(self, name: str, source: Any, **given: Any) -> tuple[dict[str, Any], Overview]:
        """Add a batch as `recfw.append` would, or start the set with it.

        Returns its line of the log, and the set's totals. The file is held throughout, so two
        appends at once both count.
        """
        options = given.pop("options", None) or {}
        origin = Origin(source_name(source), given | options)
        given["options"] = options | {"store.path": str(self.file)}  # for a source that is stored
        stream = Stream.of(source, **given)
        with open_store(self.file, write=True) as database:
            if found := catalog.stored_sets(database, name=name):
                if stream:
                    raise RecfwError(
                        f"{origin.source} is too large to append within the memory limit; raise "
                        "--memory, append its files one by one, or import all with --replace."
                    )
                if found[0].n_events > max_events():
                    bound_memory(database)
                stored = appending.append(found[0], source, origin, given)
                database.execute("UPDATE datasets SET is_copy = false WHERE name = ?", [name])
            else:
                data = stream or recfw.load(source, **given)
                stored = self._put(database, name, data, origin, False, None)
            return ledgers.batch_log(stored)[-1], ledgers.overview(stored)

    def log(self, name: str) -> list[dict[str, Any]]:
        """A set's batches, oldest first, each with its origin and what became of its rows."""
        with self._opened(name) as stored:
            return ledgers.batch_log(stored)

    def undo(self, name: str) -> tuple[dict[str, Any], Overview]:
        """Take back the last batch. Returns its line of the log, and the set's totals."""
        with self._opened(name, write=True) as stored:
            batch = ledgers.batch_log(stored)[-1]
            return batch, ledgers.overview(stored.undo())

    def live_histories(self, name: str, model: Model) -> Histories:
        """A model's histories with a set's live events, to which `add` adds without any lock."""
        if isinstance(source := model.history_source, StoredBlocks):  # which would bring them too
            model = model.with_histories_in(replace(source, journal=None))
        return LiveHistories(self.journal, name, model.info, model.histories)

    def remove(self, name: str) -> None:
        """No byte of the set or of its live events stays."""
        if name in self.journal.names():
            self.journal.remove(name)
            if name not in self.names():
                return
        with self._opened(name, write=True) as stored:
            catalog.drop(stored.database, name)
            catalog.mark_served(stored.database, name, False)
            request_rewrite(stored.database)

    def suppression_list(self) -> SuppressionList:
        """The people who were forgotten."""
        if not self.file.exists():
            return SuppressionList()
        with open_store(self.file) as database:
            return catalog.suppression_list(database)

    def forget(self, users: Any) -> dict[str, int]:
        """Erase people from every set, now and later. Returns how many users each set has lost."""
        with open_store(self.file, write=True) as database:
            bound_memory(database)
            people = catalog.suppression_list(database).with_users(users)
            catalog.write_suppression_list(database, people)
            request_rewrite(database)
            names = catalog.entries(database)["name"]
            erased = {
                name: erasure.erase(catalog.stored_set(database, name), people) for name in names
            }
        # The journal gets the list in any case, for a server that starts later.
        return erased | ({"live events": live} if (live := self.journal.forget(people)) else {})

    def find(self, recipe: str | None, **properties: Any) -> str | None:
        """The name of a set that was read by this recipe."""
        if recipe is None or not self.file.exists():
            return None
        with open_store(self.file) as database:
            found = catalog.stored_sets(database, recipe=recipe, **properties)
            return found[0].name if found else None

    def keep_copy(
        self,
        source: str,
        recipe: str | None,
        data: Dataset | Stream,
        progress: Progress | None = None,
    ) -> str:
        """Store a source's data in place of any earlier copy of it, and return its name."""
        with open_store(self.file, write=True, patient=isinstance(data, Stream)) as database:
            is_free = ~pl.col("name").is_in(catalog.served(database))
            copies = catalog.entries(database).filter(
                "is_copy", is_free, pl.col("source") != source
            )
            for age, entry in enumerate(
                copies.sort("imported", descending=True).iter_rows(named=True), 1
            ):
                if age >= MAX_COPIES or _is_gone(entry["source"]):
                    catalog.drop(database, entry["name"])
            entries = catalog.entries(database)
            earlier = entries.filter(is_free, is_copy=True, source=source)["name"]
            stem = default_name(Path(source))
            names = (stem, *(f"{stem}-{number}" for number in range(2, len(entries) + 2)))
            name = next(iter(earlier), None) or next(n for n in names if n not in entries["name"])
            origin = Origin(source, recipe=recipe)
            self._put(database, name, data, origin, True, progress)
        return name

    def _as_blocks(self, stored: StoredSet, live: bool = True) -> StoredBlocks:
        journal = self.journal if live else None
        return StoredBlocks(self.file.resolve(), stored.name, journal, stored.n_events)

    def _put(
        self,
        database: Database,
        name: str,
        data: Dataset | Stream,
        origin: Origin,
        is_copy: bool,
        progress: Progress | None,
    ) -> StoredSet:
        if isinstance(data, Dataset):
            return catalog.put(database, name, data, origin, is_copy)
        write = partial(write_stream, data, scratch_folder(self.file), progress or (lambda _: None))
        stored = catalog.put(database, name, write, origin, is_copy)
        people = catalog.suppression_list(database)
        # Only the whole shows that its items are people too.
        if people and "exclude_self" in stored.batch.metadata.settings:
            erasure.erase(stored, people)
            request_rewrite(database)
        return catalog.stored_set(database, name)

    @contextmanager
    def _opened(self, name: str, write: bool = False) -> Iterator[StoredSet]:
        if not self.file.exists():
            raise RecfwError(f"There is no store at {self.file} to hold {name!r}; import it first.")
        with open_store(self.file, write) as database:
            yield catalog.stored_set(database, name)


def default_name(source: Path) -> str:
    return source.name.partition(".")[0].rpartition(":")[2] or "data"


def _is_gone(source: str) -> bool:
    """A source such as public:ml-1m has no file of its own."""
    return ":" not in Path(source).name and "://" not in source and not Path(source).exists()
