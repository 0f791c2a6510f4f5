"""Makes finished lists: a ranking, within the filters and by the rules."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from recfw.data.arrays import Array, Sparse, pair_matrix
from recfw.data.queries import Queries
from recfw.data.vocabulary import distinct, find_sorted
from recfw.errors import RecfwError
from recfw.inference.ranking import check_list_length
from recfw.model.diversity import Diversifier
from recfw.model.merchandising import Merchandising
from recfw.model.placing import placed_items, with_placed
from recfw.scoring.item_cosine import ItemCosine
from recfw.scoring.selection import TopK

MAX_SHOWINGS = 50  # that count, so that a boost stays above zero
Ranking = Callable[[Queries, int, Array], TopK]


@dataclass(frozen=True, eq=False)
class Listing:
    """The `k` entries after the first `offset`.

    Attributes:
        cosine: For diversity, if there is any.
        shown: For rotation, a `user` and an `item` for each time that one was shown.
    """

    merchandising: Merchandising
    k: int
    offset: int
    cosine: ItemCosine | None
    shown: pl.DataFrame | None = None

    def __post_init__(self) -> None:
        check_list_length(self.k)
        if not isinstance(self.offset, int | np.integer) or self.offset < 0:
            raise RecfwError(f"offset is {self.offset!r}; give a whole number, at least zero.")

    def for_users(
        self, rank: Ranking, users: pl.Series, queries: Queries, repeats: bool
    ) -> tuple[TopK, Array]:
        """The lists, and each entry's source."""
        merchandising, length = self.merchandising, self.k + self.offset
        places, placed = placed_items(merchandising, users, queries, repeats, length)
        chooser = self._chooser(
            merchandising.rankable, self._boost(users), placed if places else None
        )
        lists, sources = with_placed(
            chooser.lists(rank, queries), places, placed, length, list(merchandising.pins)
        )
        return self._page(lists), sources[:, self.offset :]

    def for_items(self, rank: Ranking, query: Queries) -> TopK:
        """A list beside an item may hold new items, and has no pins."""
        return self._page(
            self._chooser(self.merchandising.allowed, self._boost(None)).lists(rank, query)
        )

    def _chooser(
        self,
        items: Array,
        boost: Callable[[Array, Array], Array] | None,
        placed: Array | None = None,
    ) -> Diversifier:
        merchandising, length = self.merchandising, self.k + self.offset
        return Diversifier(
            length, items, merchandising.caps, merchandising.diversity, self.cosine, boost, placed
        )

    def _page(self, lists: TopK) -> TopK:
        return TopK(*(part[:, self.offset :] for part in lists))

    def _boost(self, users: pl.Series | None) -> Callable[[Array, Array], Array] | None:
        boosts, rules = self.merchandising.boosts, self.merchandising.rules
        if users is None or self.shown is None or not (rules and rules.rotation):
            return None if boosts is None else lambda rows, items: boosts[items]
        return partial(_rotated, boosts, rules.rotation.factor, *self._showings(users, self.shown))

    def _showings(self, users: pl.Series, shown: pl.DataFrame) -> tuple[Array, Sparse]:
        """Each user's row, and in those rows how often each item was shown."""
        ids, catalog = distinct(users), self.merchandising.catalog
        row, item = find_sorted(ids, shown["user"]), catalog.index(shown["item"])
        known = (row >= 0) & (item >= 0)
        shape = len(ids) + 1, len(catalog)
        return find_sorted(ids, users), pair_matrix(
            row[known], item[known], np.ones(known.sum()), shape
        )


def _rotated(
    boosts: Array | None, factor: float, row_of: Array, counts: Sparse, rows: Array, items: Array
) -> Array:
    if not items.size:
        return np.ones(items.shape)
    times = counts[row_of[rows].repeat(items.shape[1]), items.ravel()].reshape(items.shape)
    return (1 if boosts is None else boosts[items]) * factor ** times.clip(max=MAX_SHOWINGS).astype(
        float
    )
