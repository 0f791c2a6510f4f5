"""Today's items: the model's own with their current attributes, and then any new ones."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from recfw.data.arrays import Array, Sparse
from recfw.data.features import Features
from recfw.data.info import DatasetInfo
from recfw.data.vocabulary import find_sorted
from recfw.ingest.tables import load_items


@dataclass(frozen=True, eq=False)
class Catalog:
    """An item that the model knows has the same index here. The others follow, by id."""

    info: DatasetInfo
    table: pl.DataFrame

    @classmethod
    def of(cls, info: DatasetInfo, items: Any, reading: Mapping[str, Any]) -> Self:
        """An item that today's table leaves out gets nulls in its columns, but keeps its title."""
        known = info.items
        if items is None:
            return cls(info, known.table)
        today = load_items(items, **reading)
        today = today.with_columns(known.normalize_ids(today["item"])).drop_nulls("item")
        today = today.unique("item", keep="last")
        stored = known.table.drop(today.columns[1:], strict=False)
        table = stored.join(today, "item", "left", maintain_order="left")
        if "title" in known.table:
            table = table.with_columns(
                table["title"].cast(pl.String).fill_null(known.table["title"])
            )
        new = today.filter(known.index(today["item"]) < 0).sort("item")
        return cls(info, pl.concat([table, new], how="diagonal_relaxed", rechunk=True))

    def __len__(self) -> int:
        return len(self.table)

    @property
    def n_known(self) -> int:
        return len(self.info.items)

    @cached_property
    def ids(self) -> pl.Series:
        return self.table["item"]

    def index(self, ids: Iterable[Any]) -> Array:
        """The index of each id, or -1."""
        found = self.info.items.index(ids := self.info.items.normalize_ids(ids))
        if len(self) > self.n_known and (found < 0).any():
            new = find_sorted(self.ids[self.n_known :], ids)
            found = np.where((found < 0) & (new >= 0), self.n_known + new, found)
        return found

    @cached_property
    def order(self) -> Array:
        """The items apart from fees, in the order of ties."""
        return np.append(self.info.listable, np.arange(self.n_known, len(self), dtype=np.int32))

    @cached_property
    def popularity(self) -> Array:
        """Each item's users, which a new one has none of."""
        return np.pad(self.info.popularity, (0, len(self) - self.n_known))

    @cached_property
    def content(self) -> Sparse:
        """Unit rows of the attributes that are text. Numbers, such as stock, make nothing alike."""
        texts = self.table.select("item", pl.selectors.string().exclude("item"))
        return Features.fit(texts).encode(texts)
