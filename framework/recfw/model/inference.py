"""Asks a fitted ranker in blocks, and applies the filters, the tie order and the fallback."""

from collections.abc import Iterator
from functools import partial
from numbers import Integral
from typing import cast

import numpy as np
import polars as pl
from scipy.sparse import issparse

from recfw.composition.per_segment import PerSegment
from recfw.data.arrays import Array, Sparse, batches
from recfw.data.dataset import Dataset
from recfw.data.queries import Pairs, Queries
from recfw.errors import RecfwError
from recfw.roles.stages import Predictor, Ranker
from recfw.runtime.cluster import Progress, map_jobs
from recfw.runtime.memory import blocks, require_memory
from recfw.scoring.scores import Product, Scores, dense, growing_blocks
from recfw.scoring.selection import Top, top_k


def check_list_length(k: int) -> None:
    if not isinstance(k, Integral) or k < 1:
        raise RecfwError(f"k is {k}; ask for a whole number of items, at least one.")


def dense_blocks(ranker: Ranker, queries: Queries) -> Iterator[tuple[Array, Queries, Array]]:
    """Positions, queries and every score, a block at a time."""
    for own, positions in _routes(ranker, queries):
        for block in blocks(len(positions), queries.n_items):
            batch = queries.take(positions[block])
            yield positions[block], batch, dense(_scores(own, batch))


def rank(ranker: Ranker, queries: Queries, k: int, order: Array, repeats: bool) -> Top:
    """Each query's best k among the items in `order`. Where the ranker is silent, `order` leads."""
    k = min(k, len(order))
    require_memory(20 * len(queries) * k, f"{len(queries):,} lists of {k:,} items", "lower k")
    work = partial(_rank_batch, ranker, queries, k, order, repeats)
    return Top(*map(np.concatenate, zip(*map_jobs(work, batches(len(queries))), strict=True)))


def estimate(ranker: Ranker, data: Dataset, queries: Queries, pairs: Pairs) -> tuple[Array, Array]:
    """A rating on the data's scale for every pair, and whether the ranker itself gave it."""
    ratings = np.full(len(pairs), np.nan)
    asked = np.flatnonzero((pairs.item >= 0) & ~_blank(queries)[pairs.query])
    if len(asked):
        rows = np.flatnonzero(np.bincount(pairs.query[asked]))
        _, own = pairs.take(asked).within(rows)
        ratings[asked] = cast(Predictor, ranker).predict(queries.take(rows), own)
    scored = np.isfinite(ratings)
    if not scored.all():
        ratings = np.where(scored, ratings, data.biases.predict(queries.ratings, pairs))
    return np.clip(ratings, *data.scale), scored


def _rank_batch(
    ranker: Ranker,
    queries: Queries,
    k: int,
    order: Array,
    repeats: bool,
    rows: Array,
    progress: Progress,
) -> Top:
    queries, shape = queries.take(rows), (len(rows), k)
    lists = Top(np.empty(shape, np.int32), np.empty(shape, np.float32), np.empty(shape, bool))
    for own, positions in _routes(ranker, queries):
        group = queries.take(positions)
        answer = partial(_scores_of_rows, own, group)
        for block, scores in growing_blocks(answer, len(group), group.n_items):
            top = top_k(scores, k, order, None if repeats else group.held(block))
            for whole, part in zip(lists, top, strict=True):
                whole[positions[block]] = part
    # A fallback item scores 0, or less where that would lift it over the item before it.
    return lists._replace(score=np.minimum.accumulate(np.where(lists.scored, lists.score, 0), 1))


def _routes(ranker: Ranker, queries: Queries) -> Iterator[tuple[Ranker | None, Array]]:
    """Who answers which queries. Nobody answers a blank one, and each segment answers its own."""
    blank = _blank(queries)
    if blank.any():
        yield None, np.flatnonzero(blank)
    known = np.flatnonzero(~blank)
    if isinstance(ranker, PerSegment):
        yield from ((own, known[rows]) for own, rows in ranker.routes(queries.take(known)))
    else:
        yield ranker, known


def _blank(queries: Queries) -> Array:
    """The queries about whom nothing is known: no history, and no attribute besides the id."""
    blank = queries.lengths == 0
    if attributes := queries.attributes.columns[1:]:
        unknown = pl.all_horizontal(pl.nth(range(1, len(attributes) + 1)).is_null())
        blank &= queries.attributes.select(unknown).to_series().to_numpy()
    return blank


def _scores_of_rows(ranker: Ranker | None, queries: Queries, rows: Array) -> Scores:
    return _scores(ranker, queries.take(rows))


def _scores(ranker: Ranker | None, queries: Queries) -> Scores:
    if ranker is None:
        return Sparse(queries.shape, dtype=np.float32)
    scores = ranker.score(queries)
    shape = getattr(scores, "shape", None)
    if shape != queries.shape:
        raise RecfwError(
            f"{type(ranker).__name__}.score returned the shape {shape} for {queries.shape}; "
            "it must return an array of queries by items."
        )
    if isinstance(scores, Product):
        return scores
    return Sparse(scores) if issparse(scores) else np.asarray(scores, np.float32)
