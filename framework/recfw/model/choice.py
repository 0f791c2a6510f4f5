"""Which items may be listed, and how lists are diversified."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from recfw.data.arrays import Array
from recfw.data.vocabulary import Vocabulary
from recfw.errors import RecfwError, first_few, warn
from recfw.ingest.loading import load_ids, load_items
from recfw.model.conditions import attribute, matching
from recfw.model.diversity import Cap, category_codes


@dataclass(frozen=True)
class Choice:
    """The filters of `Model.recommend` and `Model.similar`, which take them as keywords.

    Attributes:
        allow: List only these items: ids, or a file or frame of them.
        deny: Never list these items.
        where: Conditions on item attributes, such as "stock>0" or "category=tea|coffee".
        items: A table of today's item attributes, which take the place of the model's.
        cap: The most items with one value of an attribute, as in `{"category": 2}`.
        diversity: From 0 to 1, the penalty on an item for being like one above it.
        reading: The reading options of `load`, for any files.
    """

    allow: Any = None
    deny: Any = None
    where: str | Sequence[str] = ()
    items: Any = None
    cap: Mapping[str, int] = field(default_factory=dict)
    diversity: float = 0.0
    reading: Mapping[str, Any] = field(default_factory=dict)

    def resolve(self, catalog: Vocabulary, allowed_items: Array) -> tuple[Array, list[Cap]]:
        """The items that may be listed, and the caps.

        Args:
            catalog: The model's items.
            allowed_items: All items, in the order of ties.
        """
        if not 0 <= self.diversity <= 1 or min(self.cap.values(), default=1) < 1:
            raise RecfwError("Diversity runs from 0 to 1, and a cap is at least 1.")
        for name, source in (("allow", self.allow), ("deny", self.deny)):
            if source is not None:
                ids = load_ids(source, catalog, **self.reading)
                items = catalog.index(ids)
                if len(unknown := ids.filter(items < 0)):
                    warn(
                        f"{len(unknown):,} of the ids to {name} are unknown: {first_few(unknown)}."
                    )
                allowed_items = allowed_items[np.isin(allowed_items, items, invert=name == "deny")]
        table = self._attributes(catalog)
        if self.where:
            allowed_items = allowed_items[
                matching(table, [self.where] if isinstance(self.where, str) else self.where)[
                    allowed_items
                ]
            ]
        return allowed_items, [
            (category_codes(attribute(table, name)), limit) for name, limit in self.cap.items()
        ]

    def _attributes(self, catalog: Vocabulary) -> pl.DataFrame:
        """The item table with today's columns. Items missing from today's get nulls in those."""
        if self.items is None:
            return catalog.table
        today = load_items(self.items, **self.reading)
        today = today.with_columns(catalog.normalize_ids(today["item"])).unique("item", keep="last")
        stored = catalog.table.drop(today.columns[1:], strict=False)
        return stored.join(today, "item", "left", maintain_order="left")
