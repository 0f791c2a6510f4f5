"""Tables that keep every version of their rows, so that a batch can be taken back.

A row's `_position` is its place in the order of arrival, which an edit keeps. The row holds from
the batch that it was `_added` in until the one that it was `_removed` in.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import duckdb
import polars as pl

from recfw_storage.database import Database, quoted, registered, select

BOOKKEEPING = ("_position", "_added", "_removed")
IS_CURRENT = "_removed IS NULL"

Columns = Mapping[str, str]  # names and SQL types


@dataclass(frozen=True)
class Table:
    """The `columns` are the present ones. A batch that was taken back may have left others.

    With `as_of`, it is read as that batch left it, whatever was appended since.
    """

    database: Database
    schema: str
    name: str
    columns: Columns
    as_of: int | None = None

    @property
    def versions(self) -> str:
        return f"{quoted(self.schema)}.versioned_{self.name}"

    def selection(self, columns: Iterable[str] | None = None) -> list[str]:
        """The SQL for each column. Its type is parsed first, so that it can be nothing else."""
        names = self.columns if columns is None else [c for c in self.columns if c in columns]
        return [f"{quoted(c)}::{duckdb.sqltype(self.columns[c])} AS {quoted(c)}" for c in names]

    def read(
        self, condition: str = "true", columns: Iterable[str] | None = None, **given: Any
    ) -> pl.DataFrame:
        """The current rows that meet a condition, with their `_position`, in no set order."""
        cells = ", ".join([*self.selection(columns), "_position"])
        holds = IS_CURRENT
        if self.as_of is not None:
            holds = f"_added <= {self.as_of:d} AND ({IS_CURRENT} OR _removed > {self.as_of:d})"
        query = f"SELECT {cells} FROM {self.versions} stored WHERE {holds} AND {condition}"
        return select(self.database, query, **given)

    def read_versions(self) -> pl.DataFrame:
        return select(self.database, f"FROM {self.versions}")

    def write_versions(self, rows: pl.DataFrame) -> None:
        with registered(self.database, {"incoming": rows}):
            self.database.execute(f"CREATE OR REPLACE TABLE {self.versions} AS FROM incoming")

    def delete_versions(self, rows: pl.DataFrame) -> None:
        """Those with these rows' `_position` and `_added`."""
        with registered(self.database, {"gone": rows}):
            self.database.execute(
                f"DELETE FROM {self.versions} stored USING gone "
                "WHERE stored._position = gone._position AND stored._added = gone._added"
            )

    def create(self, rows: pl.DataFrame) -> Columns:
        """Writes the first batch, and returns its columns."""
        position = pl.int_range(len(rows), eager=True).alias("_position")
        with registered(self.database, {"incoming": pl.DataFrame([*rows, position])}):
            self.database.execute(
                f"CREATE TABLE {self.versions} AS "
                "SELECT *, 1 AS _added, NULL::INTEGER AS _removed FROM incoming"
            )
        return self._columns_of(self.versions)

    def positioned(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows, with the next free `_position` for each that has none."""
        query = f"SELECT coalesce(max(_position), -1) FROM {self.versions}"
        [(last,)] = self.database.execute(query).fetchall()
        position = pl.col("_position")
        return rows.with_columns(
            position.fill_null(position.is_null().cum_sum().cast(pl.Int64) + last)
        )

    def change(self, batch: int, removed: pl.Series, added: pl.DataFrame) -> Columns:
        """Ends the rows at the `removed` positions, adds others, and returns the new columns."""
        with registered(self.database, {"incoming": added, "removed": removed.to_frame()}):
            incoming, stored = self._columns_of("incoming"), self._columns_of(self.versions)
            for name, kind in incoming.items():
                if name not in stored:
                    self._alter(f"ADD {quoted(name)} {kind}")
                elif kind != stored[name]:
                    self._widen(name, kind)
            if len(removed):
                self.database.execute(
                    f"UPDATE {self.versions} SET _removed = ? "
                    f"WHERE {IS_CURRENT} AND _position IN (FROM removed)",
                    [batch],
                )
            self.database.execute(
                f"INSERT INTO {self.versions} BY NAME SELECT *, ? AS _added FROM incoming", [batch]
            )
        return {**self.columns, **incoming}

    def undo(self, batch: int) -> None:
        self.database.execute(f"DELETE FROM {self.versions} WHERE _added = ?", [batch])
        self.database.execute(
            f"UPDATE {self.versions} SET _removed = NULL WHERE _removed = ?", [batch]
        )

    def _widen(self, name: str, kind: str) -> None:
        """To a type that holds the old values and the new: a float for numbers, or else text."""
        kinds = {kind, self._columns_of(self.versions)[name]}
        wide = "DOUBLE" if kinds == {"BIGINT", "DOUBLE"} else "VARCHAR"
        self._alter(f"ALTER {quoted(name)} TYPE {wide}")

    def _alter(self, change: str) -> None:
        self.database.execute(f"ALTER TABLE {self.versions} {change}")

    def _columns_of(self, table: str) -> dict[str, str]:
        relation = self.database.sql(f"FROM {table}")
        kinds = zip(relation.columns, relation.types, strict=True)
        return {name: str(kind) for name, kind in kinds if name not in BOOKKEEPING}
