"""Appends an export by reading the stored rows that it bears on, and writing what changes."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from recfw import COLUMNS, Array, Dataset
from recfw.errors import collecting_warnings
from recfw.toolkit import SIDE_TABLES, Scope, append_to_part, equal_rows
from recfw_storage.batches import Batch, Metadata, Origin
from recfw_storage.stored_set import (
    ID_TABLES,
    ROW_TABLES,
    StoredSet,
    tables_of,
    united,
)
from recfw_storage.tables import Columns, Table

EDITABLE = ("quantity", "price", "weight")  # a row stays the same row if these change
NO_POSITION = pl.lit(None, pl.Int64).alias("_position")


def append(stored: StoredSet, source: Any, origin: Origin, given: dict[str, Any]) -> StoredSet:
    """`given` has the keyword arguments of `recfw.append`."""
    part = Part(stored)
    with collecting_warnings() as warned:
        joined, index = append_to_part(
            stored.dataset(stored.meta_rows), part.select, source, **given
        )
    number, columns = stored.batch.number + 1, {}
    old, new = part.rows, tables_of(joined)
    for key, name in ID_TABLES.items():
        codes, columns[name] = _write_ids(stored, number, key, new[name])
        new["events"] = new["events"].with_columns(codes.gather(new["events"][key]))
    new["events"] = new["events"].with_columns(_positions(old["events"], index))
    columns["events"] = _write_rows(stored.table("events"), number, old["events"], new["events"])
    for name in SIDE_TABLES:
        same = equal_rows(new[name].drop(EDITABLE, strict=False), old[name])
        rows = new[name].with_columns(_positions(old[name], same))
        columns[name] = _write_rows(stored.table(name), number, old[name], rows)
    rejects = new["rejects"].slice(len(old["rejects"])).with_columns(NO_POSITION)
    table = stored.table("rejects")
    columns["rejects"] = table.change(
        number, rejects["_position"].clear(), table.positioned(rejects)
    )
    return stored.after(Batch(number, origin, Metadata.of(joined, columns, warned)))


@dataclass
class Part:
    """The `rows` of each table that were selected last."""

    stored: StoredSet
    rows: dict[str, pl.DataFrame] = field(default_factory=dict)

    def select(self, scope: Scope | None) -> Dataset:
        for name in ROW_TABLES:
            self.rows[name] = self._in_scope(name, scope) if scope else self.stored.rows(name)
        return self.stored.dataset(self.rows)

    def _in_scope(self, name: str, scope: Scope) -> pl.DataFrame:
        table, pairs, found = self.stored.table(name), scope.pairs, [self.stored.meta_rows[name]]
        if name != "rejects" and found[0].is_empty():
            return found[0]
        if name == "events":
            codes = [ids.codes_of(pairs[key]) for key, ids in self.stored.ids.items()]
            pairs = pl.DataFrame(codes).drop_nulls()
        of_pairs = """EXISTS (FROM pairs WHERE pairs."user" IS NOT DISTINCT FROM stored."user"
            AND pairs.item IS NOT DISTINCT FROM stored.item)"""
        period: dict[str, Any] = {}
        if scope.period and "timestamp" in table.columns:
            period = dict(zip(("first", "last"), scope.period, strict=True))
            untimed = "OR timestamp IS NULL" if name == "rejects" else ""
            of_pairs += f" AND (timestamp BETWEEN $first AND $last {untimed})"
        found.append(table.read(of_pairs, pairs=pairs, **period))
        if "order" in table.columns and len(scope.orders):
            found.append(table.read('"order" IN (FROM orders)', orders=scope.orders.to_frame()))
        return united(name, found)


def _write_ids(
    stored: StoredSet, batch: int, key: str, new: pl.DataFrame
) -> tuple[pl.Series, Columns]:
    """Writes the ids that are new or have other attributes. Returns the codes of all."""
    table, ids = stored.table(ID_TABLES[key]), stored.ids[key]
    index = ids.vocabulary.index(new[key])
    known = index[index >= 0]
    old = ids.vocabulary.to_frame()[known].with_columns(_position=ids.codes[known].astype("int64"))
    new = table.positioned(new.with_columns(_position=ids.codes_of(new[key]).cast(pl.Int64)))
    return new["_position"].cast(pl.Int32).alias(key), table.change(batch, *_difference(old, new))


def _write_rows(table: Table, batch: int, old: pl.DataFrame, new: pl.DataFrame) -> Columns:
    new = pl.concat([old.clear(), new], how="diagonal_relaxed")
    columns = table.change(batch, *_difference(old, table.positioned(new)))
    return {name: columns[name] for name in COLUMNS if name in columns}


def _difference(old: pl.DataFrame, new: pl.DataFrame) -> tuple[pl.Series, pl.DataFrame]:
    """The positions of the rows that are gone or changed, and the rows that are new or changed."""
    if any(new.schema[name] != kind for name, kind in old.schema.items()):
        return old["_position"], new
    old = pl.concat([new.clear(), old], how="diagonal")
    gone = old.join(new, new.columns, "anti", nulls_equal=True)["_position"]
    return gone, new.join(old, new.columns, "anti", nulls_equal=True, maintain_order="left")


def _positions(old: pl.DataFrame, index: Array) -> pl.Series:
    return old["_position"].extend_constant(None, 1).gather(index)  # -1 picks the null at the end
