"""Rules and filters, worked out for today's catalog."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from recfw.data.arrays import Array
from recfw.data.info import DatasetInfo
from recfw.errors import RecfwError, first_few, warn
from recfw.ingest.tables import load_ids
from recfw.model.catalog import Catalog
from recfw.model.choice import Choice
from recfw.model.conditions import attribute, matching
from recfw.model.diversity import Cap, category_codes

if TYPE_CHECKING:  # pydantic takes a tenth of a second, and most commands have no rules
    from recfw.model.rules import Boost, Rules


@dataclass(frozen=True, eq=False)
class Merchandising:
    """What may be listed, and what moves an item up or down.

    Attributes:
        catalog: Today's items.
        is_allowed: A mask over them.
        rules: The standing rules, if there are any.
        files: The files that all this was read from.
        boosts: For each item, what its rank is divided by.
        pins: The item for each place, counted from 0.
    """

    catalog: Catalog
    is_allowed: Array
    caps: Sequence[Cap] = ()
    diversity: float = 0.0
    rules: Rules | None = None
    files: Sequence[Path] = ()
    boosts: Array | None = None
    pins: Mapping[int, int] = field(default_factory=dict)

    @classmethod
    def of(
        cls, info: DatasetInfo, rules: Rules | None, items: Any, reading: Mapping[str, Any]
    ) -> Self:
        items = rules.items if items is None and rules else items
        catalog = Catalog.of(info, items, reading)
        is_allowed = np.zeros(len(catalog), bool)
        is_allowed[catalog.order] = True
        plain = cls(
            catalog, is_allowed, files=[Path(items)] if isinstance(items, str | Path) else []
        )
        if rules is None:
            return plain
        standing = Choice(
            deny=rules.deny, where=rules.where, cap=rules.cap, diversity=rules.diversity
        )
        boosts = [_factors(boost, catalog.table) for boost in rules.boost]
        ranks = [one.rank for one in (*rules.pin, rules.explore) if one]
        if len(set(ranks)) < len(ranks) or len({pin.item for pin in rules.pin}) < len(rules.pin):
            raise RecfwError("The rules give one rank to two items, or two ranks to one.")
        found = list(
            zip(rules.pin, catalog.index([pin.item for pin in rules.pin]).tolist(), strict=True)
        )
        if unknown := [pin.item for pin, item in found if item < 0]:  # as when one has sold out
            warn(f"The rules pin {first_few(unknown)}, which the catalog does not have.")
        pins = {pin.rank - 1: item for pin, item in found if item >= 0}
        product = np.prod(boosts, axis=0) if boosts else None
        return replace(plain.narrowed(standing), rules=rules, boosts=product, pins=pins)

    def narrowed(self, choice: Choice) -> Self:
        """With a request's filters too. They add to the rules, and never lift one."""
        if not 0 <= choice.diversity <= 1 or min(choice.cap.values(), default=1) < 1:
            raise RecfwError("Diversity runs from 0 to 1, and a cap is at least 1.")
        if choice.items is not None:
            today = self.of(self.catalog.info, self.rules, choice.items, choice.reading)
            return today.narrowed(replace(choice, items=None))
        if choice.allow is choice.deny is None and not (
            choice.where or choice.cap or choice.diversity
        ):
            return self  # with what it has cached
        catalog, is_allowed = self.catalog, self.is_allowed.copy()
        for name, source in (("allow", choice.allow), ("deny", choice.deny)):
            if source is not None:
                items = catalog.index(ids := load_ids(source, catalog.info.items, **choice.reading))
                if len(unknown := ids.filter(items < 0)):
                    warn(
                        f"{len(unknown):,} of the ids to {name} are unknown: {first_few(unknown)}."
                    )
                is_allowed &= np.isin(np.arange(len(catalog)), items, invert=name == "deny")
        is_allowed &= matching(
            catalog.table, [choice.where] if isinstance(choice.where, str) else choice.where
        )
        caps = [
            (category_codes(attribute(catalog.table, name)), most)
            for name, most in choice.cap.items()
        ]
        diversity = max(self.diversity, choice.diversity)
        return replace(self, is_allowed=is_allowed, caps=[*self.caps, *caps], diversity=diversity)

    @cached_property
    def allowed(self) -> Array:
        """The allowed items, in the order of ties."""
        return self.catalog.order[self.is_allowed[self.catalog.order]]

    @cached_property
    def rankable(self) -> Array:
        """Those of them that the model knows."""
        return self.allowed[self.allowed < self.catalog.n_known]

    @cached_property
    def unexplored(self) -> Array:
        """Those of them that have no pin and no events, also under their id in another case."""
        ids = self.catalog.ids.str.to_lowercase()
        has_events = ids.is_in(ids.filter(self.catalog.popularity > 0).implode()).to_numpy()
        new = self.allowed[~has_events[self.allowed]]
        return new[~np.isin(new, list(self.pins.values()))]


def _factors(boost: Boost, table: pl.DataFrame) -> Array:
    power = matching(table, boost.where).astype(float)
    if boost.by is not None:
        if not (column := attribute(table, boost.by)).dtype.is_numeric():
            raise RecfwError(f"{column.name} holds no numbers; boost by a condition on it instead.")
        power *= ((column.rank() - 1) / max(column.count() - 1, 1)).fill_null(0).to_numpy()
    return boost.factor**power
