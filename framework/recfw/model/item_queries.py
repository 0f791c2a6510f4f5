"""Requests that start from an item: similar items, items bought together, and audiences."""

import numpy as np
import polars as pl

from recfw.data.arrays import Array, Sparse, pair_matrix, rows_of
from recfw.data.dataset import Dataset
from recfw.data.info import DatasetInfo
from recfw.data.queries import Queries
from recfw.inference.batches import score_batches
from recfw.roles.stages import Ranker

SHRINKAGE = 2.0  # baskets added to the cosine's divisor, so that one shared basket is no pattern


def single_item_query(info: DatasetInfo, item: int) -> Queries:
    """A newcomer whose whole history is that item, just now, with the top rating."""
    event = {"user": [0], "item": [item]} | ({"rating": [info.scale[1]]} if info.scale else {})
    return info.queries(pl.Series([None], dtype=pl.String), pl.DataFrame(event))


def basket_cosines(data: Dataset, item: int) -> Sparse:
    """One row: the item's cosine with every item over orders, guests' included, or else sessions,
    or else whole histories."""
    keys = ["user", *[name for name in ("order", "session") if name in data.events][:1]]
    events = data.events.drop_nulls(keys).select(*keys, "item").unique()
    if "order" in keys and len(guests := data.guest_lines()):
        sold = guests.filter(pl.col("spend") >= 0).drop_nulls("order")
        index = data.items.index(sold["item"])
        sold = sold.select(user=pl.lit(-1, pl.Int32), order="order", item=index).filter(index >= 0)
        events = pl.concat([events, sold.unique()], how="vertical_relaxed")
    shared = events.join(events.filter(item=item), keys, "semi")["item"].to_numpy()
    counts, totals = (
        np.bincount(items, minlength=data.n_items) for items in (shared, events["item"].to_numpy())
    )
    others = np.flatnonzero(counts)
    cosines = counts[others] / (np.sqrt(totals[others] * totals[item]) + SHRINKAGE)
    return pair_matrix(np.zeros_like(others), others, cosines, (1, data.n_items))


def item_z_scores(ranker: Ranker, queries: Queries, item: int, repeats: bool) -> Array:
    """The item's standardized score for each query, or NaN where it could not be listed."""
    z_scores = np.full(len(queries), np.nan, np.float32)
    eligible = queries.lengths > 0
    if (excluded := queries.excluded(repeats)) is not None:
        eligible[rows_of(excluded.indptr)[excluded.indices == item]] = False
    asked = np.flatnonzero(eligible)
    for rows, [scores] in score_batches([ranker], queries.take(asked)):
        query = np.arange(len(rows))
        values, stats = scores.score_pairs_with_stats(query, np.full(len(rows), item))
        z_scores[asked[rows]] = (stats.fill(query, values) - stats.mean) * stats.inv_std
    return z_scores
