"""Several rankers as one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, cast

import numpy as np

from recfw.data.arrays import (
    Array,
    Sparse,
    assemble_rows,
    offsets_of,
    scaled_rows,
    sorted_pair_matrix,
    stable_order,
)
from recfw.data.dataset import Dataset
from recfw.data.queries import Pairs, Queries
from recfw.inference.batches import BatchScores, checked_scores, follow_routes, score_batches
from recfw.inference.explaining import explain
from recfw.keywords import check_keywords
from recfw.roles.capabilities import Capabilities, predicts
from recfw.roles.context import Change, Context, ItemFilter
from recfw.roles.stages import Predictor, Ranker
from recfw.runtime.memory import block_rows
from recfw.scoring.blending import mean_z_scores
from recfw.scoring.lookup import row_stats
from recfw.scoring.scores import dense_scores
from recfw.scoring.selection import TopK, as_sparse, top_k, union_of

# Each ranker proposes this many items for a list of up to this length. It is far more than most
# lists show, so that their top nearly always matches a blend over the whole catalog.
CANDIDATES = 100


@dataclass
class Blend:
    """The weighted mean of several rankers' scores, over the union of their best items.

    Scores are standardized per query first, since each ranker has a scale of its own. Predicted
    ratings share one scale, and are averaged as they are.
    """

    wraps: ClassVar = True
    learns_in_blocks: ClassVar = True

    def fit(self, data: Dataset, context: Context) -> None:
        self.rankers_ = [part.fit(data, context) for part in context.parts]
        self.weights_ = [part.weight for part in context.parts]

    def update(self, data: Dataset, change: Change, context: Context) -> None:
        held = zip(context.parts, self.rankers_, strict=True)
        self.rankers_ = [part.update(ranker, data, change, context) for part, ranker in held]

    def top_n(self, queries: Queries, n: int, allowed: ItemFilter) -> Sparse:
        """A long list grows page by page, so that a shorter list is always a prefix of it."""
        if n <= CANDIDATES:
            return self._candidates(queries, CANDIDATES, allowed)
        pages: list[TopK] = []
        ceiling, listed = np.full((len(queries), 1), np.inf, np.float32), 0
        while listed < min(n, len(allowed.items)):
            size = max(3 * listed, CANDIDATES)
            page = top_k(self._candidates(queries, size, allowed), size, allowed.items)
            pages.append(page._replace(score=np.minimum(page.score, ceiling)))
            ceiling = np.nextafter(pages[-1].score[:, -1:], -np.inf)
            shown = as_sparse([page._replace(score=page.scored)], queries.n_items)
            excluded = shown if allowed.excluded is None else shown + allowed.excluded
            allowed, listed = ItemFilter(allowed.items, excluded), listed + size
        joined = TopK(*map(np.hstack, zip(*pages, strict=True)))
        return as_sparse([joined], queries.n_items, -np.inf)

    def score_pairs(self, queries: Queries, pairs: Pairs) -> Array:
        blended = np.empty(len(pairs), np.float32)
        for rows, scorers in score_batches(self.rankers_, queries):
            positions, batch_pairs = pairs.within(rows)
            blended[positions] = self._blend(scorers, batch_pairs.query, batch_pairs.item)
        return blended

    def score(self, queries: Queries) -> Array:
        blended = np.empty(queries.shape, np.float32)
        for leaves, rows in follow_routes(self.rankers_, queries):
            batch, offsets = queries.take(rows), np.arange(len(rows) + 1) * queries.n_items
            found = (checked_scores(leaf, batch) for leaf in leaves)
            parts = ((dense_scores(scores).ravel(), row_stats(scores)) for scores in found)
            blended[rows] = mean_z_scores(offsets, parts, self.weights_).reshape(batch.shape)
        return blended

    def explain(self, queries: Queries, pairs: Pairs) -> Sparse:
        """The rankers' contributions, each scaled as its scores are."""
        factors, order = np.zeros((len(self.rankers_), len(pairs))), stable_order(pairs.query)
        for rows, scorers in score_batches(self.rankers_, queries):
            positions, batch_pairs = pairs.take(order).within(rows)
            for factor, scorer in zip(factors, scorers, strict=True):
                values, stats = scorer.score_pairs_with_stats(batch_pairs.query, batch_pairs.item)
                abstains = np.isnan(stats.fill(batch_pairs.query, values))
                factor[order[positions]] = np.where(
                    abstains, np.nan, stats.inv_std[batch_pairs.query]
                )
        weights = np.array(self.weights_)[:, None] * np.isfinite(factors)
        factors = np.nan_to_num(factors) * weights / weights.sum(axis=0).clip(1e-30)
        scaled = [
            scaled_rows(explain(ranker, queries, pairs), factor)
            for ranker, factor in zip(self.rankers_, factors, strict=True)
        ]
        return sum(scaled[1:], scaled[0])

    @property
    def can_predict(self) -> bool:
        return any(map(predicts, self.rankers_))

    def predict(self, queries: Queries, pairs: Pairs) -> Array:
        total, weights = np.zeros(len(pairs)), np.zeros(len(pairs))
        for ranker, weight in zip(self.rankers_, self.weights_, strict=True):
            if predicts(ranker):
                ratings = cast(Predictor, ranker).predict(queries, pairs)
                total += weight * np.nan_to_num(ratings)
                weights += weight * ~np.isnan(ratings)
        return np.divide(total, weights, out=np.full_like(total, np.nan), where=weights > 0)

    def user_segments(self) -> tuple[Array, Array] | None:
        """Those of the first ranker that has any."""
        methods = (Capabilities(ranker).user_segments for ranker in self.rankers_)
        return next(filter(None, (method() for method in methods if method)), None)

    def _candidates(self, queries: Queries, n: int, allowed: ItemFilter) -> Sparse:
        """The blended scores of the union of each ranker's best `n`."""
        found = []
        for rows, scorers in score_batches(self.rankers_, queries, max_rows=block_rows(8 * n)):
            batch_filter = allowed.take(rows)
            query, item = union_of([scorer.top(n, batch_filter) for scorer in scorers])
            shape = len(rows), queries.n_items
            found.append(
                (rows, sorted_pair_matrix(query, item, self._blend(scorers, query, item), shape))
            )
        return assemble_rows(found, queries.n_items)

    def _blend(self, scorers: list[BatchScores], query: Array, item: Array) -> Array:
        offsets = offsets_of(np.bincount(query, minlength=len(scorers[0].queries)))
        return mean_z_scores(
            offsets,
            (scorer.score_pairs_with_stats(query, item) for scorer in scorers),
            self.weights_,
        )


@check_keywords()
def blend(rankers: Sequence[Ranker], weights: Sequence[float]) -> Blend:
    """A ranker that blends rankers which are fitted already.

    Args:
        rankers: The fitted rankers.
        weights: A positive weight for each.
    """
    blended = Blend()
    blended.rankers_, blended.weights_ = list(rankers), list(weights)
    return blended
