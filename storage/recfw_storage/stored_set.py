"""A data set as versioned tables in a schema of its own."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from recfw import Array, Dataset, Ledger, RecfwError, Vocabulary
from recfw.toolkit import SIDE_TABLES, require_memory, stable_order
from recfw_storage.batches import Batch, Metadata, Origin, delete_batch, read_batches, write_batch
from recfw_storage.database import Database, quoted
from recfw_storage.tables import IS_CURRENT, Columns, Table

ROW_TABLES = ("events", *SIDE_TABLES, "rejects")
ID_TABLES = {"user": "users", "item": "items"}
LOADED_BYTES = 40  # for each event, at the least
META_ROWS = 100  # from each end of a table: enough to show the precision of its times

Writer = Callable[[Database, str], tuple[Dataset, dict[str, Columns]]]


@dataclass(frozen=True, eq=False)
class Ids:
    """A vocabulary, and the `codes` that stand for its ids in the stored events.

    A code is the id's `_position`, so new ids change no stored event.
    """

    vocabulary: Vocabulary
    codes: Array

    def indices(self, codes: pl.Series) -> pl.Series:
        if np.array_equal(self.codes, np.arange(len(self.codes))):
            return codes
        index = np.zeros(self.codes.max() + 1, np.int32)
        index[self.codes] = np.arange(len(self.codes))
        return pl.Series(codes.name, index[codes.to_numpy()])

    def codes_of(self, ids: pl.Series) -> pl.Series:
        """Null for an unknown id."""
        index = pl.Series(self.vocabulary.index(ids))
        return pl.Series(ids.name, self.codes).gather(index.set(index < 0, None))


@dataclass(frozen=True, eq=False)
class StoredSet:
    """A set as its last `batch` left it. A method that changes it returns the new one."""

    database: Database
    name: str
    schema: str
    batch: Batch
    is_earlier: bool = False  # whether later batches have followed, which it passes over

    @classmethod
    def open(cls, database: Database, name: str, schema: str) -> Self:
        return cls(database, name, schema, read_batches(database, schema, 1)[0])

    @classmethod
    def create(
        cls,
        database: Database,
        name: str,
        schema: str,
        data: Dataset | Writer,
        origin: Origin,
        is_copy: bool,
    ) -> Self:
        """`data` may be a function that writes the tables, and returns `meta` and their columns."""
        database.execute(f"CREATE SCHEMA IF NOT EXISTS {quoted(schema)}")
        database.execute(
            "INSERT INTO datasets (name, schema, is_copy) VALUES (?, ?, ?)", [name, schema, is_copy]
        )
        if callable(data):
            data, columns = data(database, schema)
        else:
            columns = {
                table: Table(database, schema, table, {}).create(rows)
                for table, rows in tables_of(data).items()
            }
        first = cls(
            database,
            name,
            schema,
            Batch(1, origin, Metadata.of(data, columns, data.ledger.warnings)),
        )
        return first.after(first.batch)

    def table(self, name: str) -> Table:
        columns, as_of = self.batch.metadata.columns[name], self.batch.number
        return Table(self.database, self.schema, name, columns, as_of if self.is_earlier else None)

    @cached_property
    def ids(self) -> dict[str, Ids]:
        return {key: self.read_ids(key) for key in ID_TABLES}

    def read_ids(self, key: str, condition: str = "true", **given: Any) -> Ids:
        """Those of the users or of the items that meet a condition."""
        rows = self.table(ID_TABLES[key]).read(condition, **given)
        rows = rows if rows[key].is_sorted() else rows.sort(key)
        vocabulary = Vocabulary.from_frame(
            rows.drop("_position"), key in self.batch.metadata.caseless
        )
        return Ids(vocabulary, rows["_position"].cast(pl.Int32).to_numpy())

    @property
    def n_events(self) -> int:
        query = "SELECT events FROM datasets WHERE name = ?"
        return self.database.execute(query, [self.name]).fetchall()[0][0]

    def load(self) -> Dataset:
        job, remedy = f"Reading all of {self.name!r}", "use it as it was imported, in blocks"
        require_memory(LOADED_BYTES * self.n_events, job, remedy)
        data = self.dataset({name: self.rows(name) for name in ROW_TABLES})
        # An id may have lost its last event to a later batch.
        return data.compact() if self.batch.number > 1 else data

    def rows(
        self, name: str, condition: str = "true", columns: Iterable[str] | None = None, **given: Any
    ) -> pl.DataFrame:
        """Some of a table's current rows, in the order that a data set has them."""
        return in_order(name, self.table(name).read(condition, columns, **given))

    @cached_property
    def meta_rows(self) -> dict[str, pl.DataFrame]:
        """The first and the last rows of each table, and one of each event type."""
        found = {"rejects": self.rows("rejects", "false")}
        for name in ("events", *SIDE_TABLES):
            table = self.table(name)
            current = f"{table.versions} WHERE {IS_CURRENT}"
            key, step = (
                ("timestamp", "INTERVAL 1 DAY")
                if "timestamp" in table.columns
                else ("_position", "1000")
            )
            # This spares a sort of all rows.
            late = f"{key} >= (SELECT max({key}) - {step} FROM {current})"
            ends = [
                f"{rows} ORDER BY {key} {way}, _position {way} LIMIT {META_ROWS}"
                for rows, way in (("true", "ASC"), (late, "DESC"))
            ]
            if "event" in table.columns:
                ends.append(f"_position IN (SELECT min(_position) FROM {current} GROUP BY event)")
            found[name] = united(name, map(table.read, ends))
        return found

    def dataset(
        self, rows: Mapping[str, pl.DataFrame], ids: Mapping[str, Ids] | None = None
    ) -> Dataset:
        """The data set of some rows of each table, by default with all the ids.

        Any table but the events may be left out, and is then empty.
        """
        ids, metadata = ids or self.ids, self.batch.metadata
        frames = {name: table.drop("_position") for name, table in rows.items()}
        events = frames["events"]
        empty = events.clear().cast(dict.fromkeys(ids, pl.String))
        ledger = (
            Ledger(metadata.read, frames["rejects"]) if "rejects" in frames else Ledger(len(events))
        )
        side_tables: dict[str, Any] = {name: frames.get(name, empty) for name in SIDE_TABLES}
        return Dataset(
            events.with_columns(own.indices(events[key]) for key, own in ids.items()),
            ids["user"].vocabulary,
            ids["item"].vocabulary,
            ledger=ledger.with_notes(*metadata.notes).with_warnings(*metadata.warnings),
            settings=metadata.settings,
            **side_tables,
        )

    def counts(self) -> tuple[int, int, int]:
        """The numbers of events, and of the users and the items that have any."""
        events = f"{self.table('events').versions} WHERE {IS_CURRENT}"
        distinct = (
            f'(SELECT count(*) FROM (SELECT 1 FROM {events} GROUP BY "{key}"))' for key in ID_TABLES
        )
        return self.database.execute(
            f"SELECT count(*), {', '.join(distinct)} FROM {events}"
        ).fetchall()[0]

    def after(self, batch: Batch) -> Self:
        """Records a batch whose rows are written, and brings the views and the entry up to it."""
        write_batch(self.database, self.schema, batch)
        stored = replace(self, batch=batch)
        stored._write_views()
        self.database.execute(
            f"""UPDATE datasets SET source = b.source, recipe = b.recipe, imported = b.imported,
                    read = ?, events = ?, users = ?, items = ?
                FROM {quoted(self.schema)}.batches b WHERE name = ? AND b.batch = ?""",
            [batch.metadata.read, *(counts := stored.counts()), self.name, batch.number],
        )
        if not counts[0]:
            raise RecfwError(
                f"No event of {self.name!r} would be left, so it is unchanged; to delete it, use "
                "`recfw data remove`."
            )
        return stored

    def undo(self) -> Self:
        if self.batch.number == 1:
            raise RecfwError(
                f"{self.name!r} has only its first import; to delete it, use `recfw data remove`."
            )
        for name in self.batch.metadata.columns:
            self.table(name).undo(self.batch.number)
        delete_batch(self.database, self.schema, self.batch.number)
        return self.after(read_batches(self.database, self.schema, 1)[0])

    def _write_views(self) -> None:
        """What users' own SQL reads: the current rows, without the bookkeeping."""
        schema, columns = quoted(self.schema), self.batch.metadata.columns["events"]
        views = {}
        for name, own in self.batch.metadata.columns.items():
            table, view = self.table(name), "coded_events" if name == "events" else name
            cells = ", ".join(table.selection(own.keys() - {"_listed"})) or "NULL AS item"
            views[view] = f"SELECT {cells} FROM {table.versions} WHERE {IS_CURRENT}"
        for key, name in ID_TABLES.items():
            views[
                f"{key}_codes"
            ] = f"""SELECT "{key}", _position::INTEGER AS code, _listed AS listed
                FROM {self.table(name).versions} WHERE {IS_CURRENT}"""
        views["events"] = f"""SELECT e.* REPLACE (u."user" AS "user", i.item AS item)
            FROM {schema}.coded_events e JOIN {schema}.user_codes u ON e."user" = u.code
            JOIN {schema}.item_codes i ON e.item = i.code"""
        total = "sum(coalesce(weight, 1))" if "weight" in columns else "count(*)::DOUBLE"
        views["matrix"] = f"""SELECT "user", item, {"max(rating)" if "rating" in columns else total}
            AS value FROM {schema}.events GROUP BY ALL"""
        for view, query in views.items():
            self.database.execute(f"CREATE OR REPLACE VIEW {schema}.{view} AS {query}")


def tables_of(data: Dataset) -> dict[str, pl.DataFrame]:
    ids = {"users": data.users.to_frame(), "items": data.items.to_frame()}
    return data.tables | ids | {"rejects": data.ledger.rejects}


def in_order(name: str, rows: pl.DataFrame) -> pl.DataFrame:
    """By position, and events by time before that. Most are stored in that order."""
    keys = ["_position", *["timestamp"] * (name == "events" and "timestamp" in rows)]
    order = None
    for column in rows.select(keys):
        if not (column := column if order is None else column[order]).is_sorted():
            step = stable_order(column.to_physical().to_numpy())
            order = step if order is None else order[step]
    return rows if order is None else rows[order]


def united(name: str, parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """The rows of several queries of a table, each once."""
    return in_order(name, pl.concat(parts).unique("_position"))
