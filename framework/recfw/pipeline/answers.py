"""Asks a fitted ranker in blocks, and applies the filters, the tie order and the fallback."""

from collections.abc import Iterator
from typing import cast

import numpy as np
import polars as pl
from scipy.sparse import issparse

from recfw.data.arrays import Array, Scores, Sparse
from recfw.data.dataset import Dataset
from recfw.data.queries import Pairs, Queries
from recfw.errors import RecfwError
from recfw.pipeline.roles import Predictor, Ranker
from recfw.toolkit import Top, blocks, require_memory, top_k

BYTES_PER_LIST_ENTRY = 100  # with its ids and title, in the frame that the caller builds


def scored_blocks(ranker: Ranker, queries: Queries) -> Iterator[tuple[Array, Queries, Scores]]:
    """Positions, queries and scores, a block at a time. A blank query gets no opinions."""
    blank = _blank(queries)
    for is_blank in (False, True):
        group = np.flatnonzero(blank == is_blank)
        for block in blocks(len(group), queries.n_items):
            batch = queries.take(group[block])
            scores = Sparse(batch.shape, dtype=np.float32) if is_blank else ranker.score(batch)
            yield group[block], batch, _checked(scores, batch, ranker)


def rank(ranker: Ranker, queries: Queries, k: int, order: Array, repeats: bool) -> Top:
    """Each query's best k among the items in `order`. Where the ranker is silent, `order` leads."""
    shape = len(queries), min(k, len(order))
    require_memory(
        shape[0] * shape[1] * BYTES_PER_LIST_ENTRY,
        f"{shape[0]:,} lists of {shape[1]:,} items",
        "lower k, or ask for fewer users at a time",
    )
    lists = Top(np.empty(shape, np.int32), np.empty(shape, np.float32), np.empty(shape, bool))
    for rows, batch, scores in scored_blocks(ranker, queries):
        top = top_k(scores, k, order, None if repeats else batch.matrix)
        lists.column[rows], lists.scored[rows] = top.column, top.scored
        # A fallback item scores 0, or less where that would lift it over the item before it.
        lists.score[rows] = np.minimum.accumulate(np.where(top.scored, top.score, 0), axis=1)
    return lists


def estimate(ranker: Ranker, data: Dataset, queries: Queries, pairs: Pairs) -> tuple[Array, Array]:
    """A rating on the data's scale for every pair, and whether the ranker itself gave it."""
    ratings = np.full(len(pairs), np.nan)
    asked = np.flatnonzero((pairs.item >= 0) & ~_blank(queries)[pairs.query])
    if len(asked):
        rows = np.unique(pairs.query[asked])
        _, own = pairs.take(asked).within(rows)
        ratings[asked] = cast(Predictor, ranker).predict(queries.take(rows), own)
    scored = np.isfinite(ratings)
    if not scored.all():
        ratings = np.where(scored, ratings, data.biases.predict(queries.ratings, pairs))
    return np.clip(ratings, *data.scale), scored


def _blank(queries: Queries) -> Array:
    """The queries about whom nothing is known: no history, and no attribute besides the id."""
    blank = queries.lengths == 0
    if attributes := queries.attributes.columns[1:]:
        unknown = pl.all_horizontal(pl.nth(range(1, len(attributes) + 1)).is_null())
        blank &= queries.attributes.select(unknown).to_series().to_numpy()
    return blank


def _checked(scores: Scores, queries: Queries, ranker: Ranker) -> Scores:
    shape = getattr(scores, "shape", None)
    if shape != queries.shape:
        raise RecfwError(
            f"{type(ranker).__name__}.score returned the shape {shape} for {queries.shape}; "
            "it must return an array of queries by items."
        )
    return Sparse(scores) if issparse(scores) else np.asarray(scores, np.float32)
