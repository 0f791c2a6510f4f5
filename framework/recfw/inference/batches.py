"""A ranker's scores for a batch of queries, computed only as far as they are asked for.

This is where the framework derives `top_n` and `score_pairs` for a ranker that has only `score`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import issparse, vstack

from recfw.data.arrays import Array, Sparse
from recfw.data.queries import Pairs, Queries
from recfw.errors import RecfwError
from recfw.roles.capabilities import Capabilities
from recfw.roles.context import ItemFilter
from recfw.roles.stages import Ranker
from recfw.runtime.memory import block_rows
from recfw.scoring.lookup import RowStats, look_up, scores_at, sparse_stats
from recfw.scoring.scores import PRODUCT_ROWS, Product, dense_scores
from recfw.scoring.selection import TopK, top_k

PROBED_QUERIES = 8  # scored first, to see what form and size a ranker's scores have
# For a ranker with `top_n` and `score_pairs`, a row's mean and deviation are estimated from its
# best items and an even sample of the rest. That gives the deviation to within about 4%.
HEAD_ITEMS, SAMPLED_ITEMS = 100, 400


@dataclass(eq=False)
class BatchScores:
    """One ranker and one batch. `score` is called at most once, and not if it can be avoided.

    Attributes:
        max_batch_size: The most queries that `score` may be given at once.
    """

    ranker: Ranker
    queries: Queries
    max_batch_size: int

    def top(self, n: int, allowed: ItemFilter) -> TopK:
        """Each query's best `n` allowed items, filled up with unscored ones."""
        if not (top_n := Capabilities(self.ranker).top_n):
            return top_k(self._scores, n, allowed.items, allowed.excluded)
        queries, asked = self.queries, n
        best, rows = TopK.empty(len(queries), min(n, len(allowed.items))), np.arange(len(queries))
        while len(rows):
            batch, batch_filter = queries.take(rows), allowed.take(rows)
            found = _checked(self.ranker, "top_n", top_n(batch, asked, batch_filter), batch.shape)
            best.put(rows, top := top_k(found, n, batch_filter.items, batch_filter.excluded))
            # Where the filters removed too many, the ranker may have more to give.
            exhausted = np.diff(found.indptr) < asked if issparse(found) else True
            rows = rows[~(top.scored.all(axis=1) | exhausted | (asked >= queries.n_items))]
            asked = min(4 * asked, queries.n_items)
        return best

    def score_pairs(self, query: Array, item: Array) -> Array:
        """The score of each pair, or NaN. The pairs must be sorted by query."""
        if not (score_pairs := Capabilities(self.ranker).score_pairs):
            return scores_at(self._scores, query, item)
        found = score_pairs(self.queries, Pairs(query, item, self.queries.as_of[query]))
        return _checked(self.ranker, "score_pairs", found, query.shape)

    def score_pairs_with_stats(self, query: Array, item: Array) -> tuple[Array, RowStats]:
        """`score_pairs`, and what standardizes each query's scores."""
        if _offers(self.ranker, "top_n", "score_pairs"):
            return self.score_pairs(query, item), self._estimated_stats()
        return look_up(self._scores, query, item)

    @cached_property
    def _scores(self) -> Any:
        queries = self.queries
        if len(queries) <= self.max_batch_size:
            return checked_scores(self.ranker, queries)
        chunks = np.split(
            np.arange(len(queries)), range(self.max_batch_size, len(queries), self.max_batch_size)
        )
        parts = [checked_scores(self.ranker, queries.take(rows)) for rows in chunks]
        if all(map(issparse, parts)):
            return vstack(parts, format="csr")
        return np.vstack([dense_scores(part) for part in parts])

    def _estimated_stats(self) -> RowStats:
        n_queries, width = self.queries.shape
        head = self.top(HEAD_ITEMS, ItemFilter(np.arange(width)))
        sample = np.linspace(0, width - 1, min(SAMPLED_ITEMS, width)).round().astype(np.int32)
        query = np.repeat(np.arange(n_queries, dtype=np.int32), len(sample))
        tail = self.score_pairs(query, np.tile(sample, n_queries)).reshape(n_queries, -1)
        in_tail = ~(tail >= head.score[:, -1:])
        # Each sampled item below the head stands for an equal share of all items below it.
        share = (width - head.score.shape[1]) / in_tail.sum(axis=1, keepdims=True).clip(1)
        scores = np.hstack([head.score, tail]).astype(np.float64)
        weights = np.hstack([head.scored, in_tail * share]) * np.isfinite(scores)
        scores = np.where(weights > 0, scores, 0)
        count, total, squares = ((weights * scores**power).sum(axis=1) for power in range(3))
        return sparse_stats(count, total, squares, scores.min(axis=1), width)


def score_batches(
    rankers: Sequence[Ranker],
    queries: Queries,
    methods: Sequence[str] = ("top_n", "score_pairs"),
    max_rows: int = PRODUCT_ROWS,
) -> Iterator[tuple[Array, list[BatchScores]]]:
    """Split the queries into batches whose scores fit the memory budget.

    Args:
        rankers: Fitted rankers.
        queries: The queries to split.
        methods: What the caller will ask for. A ranker that has these is never asked to `score`.
        max_rows: The most queries in a batch.

    Yields:
        A batch's positions among the queries, and each ranker's scores for it.
    """
    for leaves, positions in follow_routes(rankers, queries):
        group, size = queries.take(positions), max_rows
        limits = [block_rows(queries.n_items)] * len(leaves)
        for place, leaf in enumerate(leaves):
            if len(group) > limits[place] and not _offers(leaf, *methods):
                probe = checked_scores(
                    leaf, group.take(np.arange(min(PROBED_QUERIES, limits[place])))
                )
                if isinstance(probe, Product):
                    limits[place] = size
                else:
                    # A sparse result may have been dense inside the ranker, so its limit stays.
                    size = min(size, block_rows(probe.size // probe.shape[0]))
        for start in range(0, len(group), size):
            rows = np.arange(start, min(start + size, len(group)))
            batch = group.take(rows)
            yield (
                positions[rows],
                [
                    BatchScores(leaf, batch, max_batch_size)
                    for leaf, max_batch_size in zip(leaves, limits, strict=True)
                ],
            )


def follow_routes(
    rankers: Sequence[Ranker], queries: Queries
) -> Iterator[tuple[list[Ranker], Array]]:
    """Group the queries by who scores them, with every ranker that has `routes` replaced."""
    for place, ranker in enumerate(rankers):
        if routes := Capabilities(ranker).routes:
            for inner, rows in routes(queries):
                replaced = [*rankers[:place], inner, *rankers[place + 1 :]]
                for leaves, inner_rows in follow_routes(replaced, queries.take(rows)):
                    yield leaves, rows[inner_rows]
            return
    if len(queries):
        yield list(rankers), np.arange(len(queries))


def checked_scores(ranker: Ranker, queries: Queries) -> Any:
    """`ranker.score(queries)`, as a float32 array, a CSR matrix or a `Product`."""
    return _checked(ranker, "score", ranker.score(queries), queries.shape)


def _offers(ranker: Ranker, *methods: str) -> bool:
    return all(getattr(Capabilities(ranker), method) for method in methods)


def _checked(ranker: Ranker, method: str, scores: Any, expected: tuple[int, ...]) -> Any:
    if (shape := np.shape(scores)) != expected:
        wanted = "an array of queries by items" if len(expected) == 2 else "one score per pair"
        raise RecfwError(
            f"{type(ranker).__name__}.{method} returned the shape {shape} for {expected}; "
            f"it must return {wanted}."
        )
    if isinstance(scores, Product | Sparse):
        return scores
    return Sparse(scores) if issparse(scores) else np.asarray(scores, np.float32)
