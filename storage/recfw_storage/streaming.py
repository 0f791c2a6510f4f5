"""Writes a source that is too large for memory, one block of users after another."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from recfw import Dataset, Progress, SuppressionList
from recfw.toolkit import Stream, stable_order
from recfw_storage import catalog
from recfw_storage.database import Database, bound_memory
from recfw_storage.stored_set import tables_of
from recfw_storage.tables import Columns, Table


def write_stream(
    stream: Stream, folder: Path, progress: Progress, database: Database, schema: str
) -> tuple[Dataset, dict[str, Columns]]:
    """Returns the set's `meta`, and each table's columns."""
    bound_memory(database)
    tables = _Tables(database, schema, catalog.suppression_list(database))
    meta = stream.clean(tables.add, folder, progress)
    items = tables_of(meta)["items"]
    # An item that only the forgotten had is gone with them.
    items = items.filter(pl.col("_listed") | pl.col("item").is_in(tables.items.implode()))
    tables.write(
        "items", items.with_columns(_position=tables.codes_of(items["item"]).cast(pl.Int64))
    )
    return replace(meta, settings=tables.people.carried_by(meta.settings)), tables.columns


@dataclass
class _Tables:
    """Events are stored by user, so that a block or a history is a small part of the file."""

    database: Database
    schema: str
    people: SuppressionList
    columns: dict[str, Columns] = field(default_factory=dict)
    items: pl.Series = field(default_factory=lambda: pl.Series("item", dtype=pl.String))
    n_users: int = 0

    def add(self, block: Dataset) -> None:
        block = self.people.erase(block) if len(block) else block
        assert block.ledger.origins is not None
        tables, codes = tables_of(block), self.codes_of(block.items.ids)
        events = block.events.with_columns(
            user=block.user + np.int32(self.n_users),
            item=codes.gather(block.item),
            _position=block.ledger.origins["row"],
        )
        self.n_users += block.n_users
        for name, rows in (tables | {"events": events[stable_order(block.user)]}).items():
            if name != "items":
                self.write(name, rows)

    def codes_of(self, ids: pl.Series) -> pl.Series:
        """New items get the next ones."""
        self.items = pl.concat([self.items, ids.filter(~ids.is_in(self.items.implode()))])
        return ids.replace_strict(self.items, range(len(self.items)), return_dtype=pl.Int32)

    def write(self, name: str, rows: pl.DataFrame) -> None:
        table = Table(self.database, self.schema, name, self.columns.get(name, {}))
        if name not in self.columns:
            table.create(rows.drop("_position", strict=False).clear())
        if "_position" not in rows:
            rows = table.positioned(rows.with_columns(_position=pl.lit(None, pl.Int64)))
        self.columns[name] = table.change(1, rows["_position"].clear(), rows)
