"""The items that the rules place in a list, whatever the model says: pins, and one to explore."""

import zlib

import numpy as np
import polars as pl

from recfw.data.arrays import Array, Sparse, unit_rows
from recfw.data.queries import Queries
from recfw.model.frames import EXPLORE, FALLBACK, MODEL, PIN
from recfw.model.merchandising import Merchandising
from recfw.runtime.memory import blocks
from recfw.scoring.selection import TopK

JITTER = 0.1  # of a cosine, so that new items that suit alike are spread over the users


def placed_items(
    merchandising: Merchandising, users: pl.Series, queries: Queries, repeats: bool, k: int
) -> tuple[list[int], Array]:
    """The places among the first k, and queries by the item for each, or -1.

    An item is placed only where it may be listed.
    """
    pins = {
        place: item
        for place, item in merchandising.pins.items()
        if place < k and merchandising.is_allowed[item]
    }
    columns = {place: np.full(len(queries), item) for place, item in pins.items()}
    explore = merchandising.rules and merchandising.rules.explore
    if explore and explore.rank <= k and len(merchandising.unexplored):
        columns[explore.rank - 1] = _to_explore(merchandising, users, queries)
    items = np.array(list(columns.values()), np.int32).reshape(len(columns), len(queries)).T
    if items.size and (excluded := queries.excluded(repeats)) is not None:
        row, place = np.nonzero(items < queries.n_items)
        is_excluded = excluded[row, items[row, place]] > 0 if len(row) else np.zeros(0, bool)
        items[row[is_excluded], place[is_excluded]] = -1
    return list(columns), items


def with_placed(
    lists: TopK, places: list[int], items: Array, k: int, pins: list[int]
) -> tuple[TopK, Array]:
    """The lists with those items in their places, or last in a shorter list, and their sources."""
    sources = np.where(lists.scored, MODEL, FALLBACK)
    if not places:
        return lists, sources
    width = lists.column.shape[1]
    # An entry's place is its own, plus one for each placed item at or before that.
    keys = np.tile(np.arange(width), (len(items), 1))
    for number in np.argsort(places):
        keys += (keys >= places[number]) & (items[:, [number]] >= 0)
    column = np.hstack([lists.column, items])
    keys = np.where(column >= 0, np.hstack([keys, np.tile(places, (len(items), 1))]), np.inf)
    order, padding = np.argsort(keys, axis=1)[:, :k], ((0, 0), (0, len(places)))
    own = np.tile([PIN if place in pins else EXPLORE for place in places], (len(items), 1))
    parts = (
        column,
        np.pad(lists.score, padding),
        np.pad(lists.scored, padding),
        np.hstack([sources, own]),
    )
    *merged, sources = (np.take_along_axis(part, order, 1) for part in parts)
    return TopK(*merged), sources


def _to_explore(merchandising: Merchandising, users: pl.Series, queries: Queries) -> Array:
    """For each query, the new item whose attributes are most like its history's."""
    content, new = merchandising.catalog.content, merchandising.unexplored
    seen = queries.seen
    seen = Sparse((seen.data, seen.indices, seen.indptr), shape=(len(queries), content.shape[0]))
    tastes, attributes = unit_rows(seen @ content), content[new].T.tocsr()
    seeds = np.array([zlib.crc32(str(user).encode()) for user in users], np.uint64)
    best = np.empty(len(queries), np.int32)
    for rows in blocks(len(queries), 4 * len(new)):
        jitter = ((seeds[rows, None] + 1) * (new.astype(np.uint64) * 2654435761 % 2**31 + 1)) % 1009
        best[rows] = new[
            ((tastes[rows] @ attributes).toarray() + JITTER * jitter / 1009).argmax(axis=1)
        ]
    return best
