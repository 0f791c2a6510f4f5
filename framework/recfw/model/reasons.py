"""For each listed item, the item of the history that adds the most to its score."""

import numpy as np
import polars as pl

from recfw.data.arrays import Array
from recfw.data.event_types import is_sale
from recfw.data.info import DatasetInfo
from recfw.data.queries import Pairs, Queries
from recfw.data.titles import titles_of
from recfw.inference.explaining import explain
from recfw.model.frames import EXPLORE, FALLBACK, PIN
from recfw.roles.stages import Ranker
from recfw.runtime.memory import blocks
from recfw.scoring.selection import TopK, top_k

UNSCORED = {FALLBACK: "popular with everyone", PIN: "featured", EXPLORE: "new in the catalog"}


def reasons_for(
    ranker: Ranker, info: DatasetInfo, queries: Queries, lists: TopK, sources: Array
) -> list[pl.Series]:
    """The columns `because` (an item's id, or null) and `reason`, for the listed entries."""
    row, place = np.nonzero(lists.column >= 0)
    item, scored = lists.column[row, place], lists.scored[row, place]
    cause = np.full(len(row), -1)
    pairs = Pairs(row, item, queries.as_of[row]).take(scored)
    cause[scored] = _main_causes(ranker, queries, pairs, info.listable)
    causes, place_of = np.unique(cause, return_inverse=True)
    verbs = ("rated", "rated") if "rating" in info.event_schema else ("chose", "bought")
    things = ["it before", *titles_of(info, causes)]
    because = [f"because you {verb} {thing}" for verb in verbs for thing in things]
    own = np.where(cause == item, 0, 1 + place_of) + len(things) * _was_bought(queries, row, cause)
    others = [*UNSCORED.values(), "ranks high whatever the history"]
    tests = [*(sources[row, place] == source for source in UNSCORED), cause < 0]
    text = np.select(tests, range(len(others)), len(others) + own)
    return [
        info.items.rows(cause).to_series(0).alias("because"),
        pl.Series("reason", [*others, *because]).gather(text),
    ]


def _main_causes(ranker: Ranker, queries: Queries, pairs: Pairs, products: Array) -> Array:
    """The product of the history with the largest positive contribution to each pair, or -1."""
    causes = np.full(len(pairs), -1)
    # Each pair has an entry for each item of its history, which takes the memory of 8 scores.
    entries = int(queries.lengths[pairs.query].sum())
    for rows in blocks(len(queries), 8 * entries // max(len(queries), 1)):
        positions, batch_pairs = pairs.within(rows)
        best = top_k(explain(ranker, queries.take(rows), batch_pairs), 1, np.sort(products))
        causes[positions] = np.where(best.score[:, 0] > 0, best.column[:, 0], -1)
    return causes


def _was_bought(queries: Queries, row: Array, item: Array) -> Array:
    """Whether each of these queries has a known purchase of its item, and not a mere click."""
    sold = is_sale(queries.events).to_numpy()
    shape = queries.shape
    sales = np.ravel_multi_index((queries.row[sold], queries.item[sold]), shape)
    return np.isin(np.ravel_multi_index((row, item), shape, mode="clip"), sales)
