"""Requests that start from an item: similar items, items bought together, and audiences."""

import numpy as np
import polars as pl

from recfw.data.arrays import Array, Sparse, batches, rows_of
from recfw.data.dataset import Dataset
from recfw.data.queries import Queries
from recfw.inference.batches import score_batches
from recfw.model.catalog import Catalog
from recfw.model.histories import HistoryLookup
from recfw.model.running import Runner
from recfw.roles.stages import Ranker
from recfw.scoring.selection import TopK, top_k

SHRINKAGE = 2.0  # baskets added to the cosine's divisor, so that one shared basket is no pattern
# How far shared users count beside attributes, and the users at which they count half.
BEHAVIOR, HALF_TRUST = 0.7, 3
UNSEEN = 0.5  # for an item without events, its likeness by attributes stands in at this share


def similarities(data: Dataset, buyers: Sparse, catalog: Catalog, items: Array) -> Array:
    """Each catalog item's mean likeness to these, from 0 to 1. `buyers` are items by users.

    Items are alike if their users correlate, which unlike a count or a model's score does not favor
    best sellers, and if their attributes do.
    """
    users, total = max(len(data.active_users), 1), np.zeros(len(catalog))
    counts = np.pad(data.popularity.astype(float), (0, len(catalog) - data.n_items))
    spread = np.sqrt(counts * (1 - counts / (users + 1)))
    for item in items:
        content = (catalog.content @ catalog.content[[item]].T).toarray().ravel()
        behavior = np.zeros(len(catalog))
        if counts[item]:
            shared = (buyers[[item]] @ data.seen).toarray().ravel()
            shared = np.pad(shared, (0, len(catalog) - len(shared)))
            excess = (shared - counts * counts[item] / (users + 1)).clip(0)
            behavior = excess / (spread * spread[item]).clip(1e-9) * shared / (shared + HALF_TRUST)
            behavior[items] = behavior[data.fees] = 0
            behavior /= behavior.max() or 1
        weight = BEHAVIOR * counts[item] / (counts[item] + HALF_TRUST) if content.any() else 1
        total += weight * np.where(counts > 0, behavior, UNSEEN * content) + (1 - weight) * content
    return total / len(items)


def basket_cosines(data: Dataset, items: Array, size: int) -> Array:
    """The mean cosine of `size` items with these, over orders, guests' included, or else sessions,
    or else whole histories."""
    keys = ["user", *[name for name in ("order", "session") if name in data.events][:1]]
    events = data.events.drop_nulls(keys).select(*keys, "item").unique()
    if "order" in keys and len(guests := data.guest_lines()):
        sold = guests.filter(pl.col("spend") >= 0).drop_nulls("order")
        index = data.items.index(sold["item"])
        sold = sold.select(user=pl.lit(-1, pl.Int32), order="order", item=index).filter(index >= 0)
        events = pl.concat([events, sold.unique()], how="vertical_relaxed")
    totals, cosines = np.bincount(events["item"], minlength=size), np.zeros(size)
    for item in items:
        shared = events.join(events.filter(item=item), keys, "semi")["item"].to_numpy()
        cosines += np.bincount(shared, minlength=size) / (
            np.sqrt(totals * totals[item]) + SHRINKAGE
        )
    return cosines / len(items)


def best_items(
    scores: Array, cart: Array, n_fillers: int, _: Queries, length: int, allowed: Array
) -> TopK:
    """A `Ranking` by fixed scores. Of the items without one, the first few may fill a list."""
    allowed = allowed[~np.isin(allowed, cart)]
    allowed = allowed[(scores[allowed] > 0) | (allowed < n_fillers)]
    top = top_k(scores[None].astype(np.float32), length, allowed)
    return top._replace(scored=top.score > 0)


def best_users(
    run: Runner,
    ranker: Ranker,
    item: int,
    repeats: bool,
    k: int,
    get: HistoryLookup,
    ids: pl.Series,
) -> pl.DataFrame:
    """The `user` and `score` of those among these for whom the item stands out most."""
    queries = (get(ids[rows]) for rows in batches(len(ids)))
    z_scores = np.concatenate([run(_z_scores, ranker, some, item, repeats) for some in queries])
    top = top_k(z_scores[None], k, np.flatnonzero(~np.isnan(z_scores)))
    return pl.DataFrame({"user": ids[top.column[0]], "score": top.score[0]})


def _z_scores(ranker: Ranker, queries: Queries, item: int, repeats: bool) -> Array:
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
