"""Several rankers as one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, cast

import numpy as np

from recfw.data.arrays import Array, Scores, dense, is_absent, rows_of
from recfw.data.dataset import Dataset
from recfw.data.queries import Pairs, Queries
from recfw.pipeline.roles import Change, Context, Predictor, Ranker, predicts


@dataclass
class Blend:
    """The weighted mean of the rankers that have an opinion.

    Scores are standardized per query first, since each ranker has a scale of its own. Predicted
    ratings share one scale and are averaged as they are.
    """

    wraps: ClassVar = True

    def fit(self, data: Dataset, context: Context) -> None:
        self.rankers_ = [part.fit(data, context) for part in context.parts]
        self.weights_ = [part.weight for part in context.parts]

    def update(self, data: Dataset, change: Change, context: Context) -> None:
        held = zip(context.parts, self.rankers_, strict=True)
        self.rankers_ = [part.update(ranker, data, change, context) for part, ranker in held]

    @property
    def can_predict(self) -> bool:
        return any(map(predicts, self.rankers_))

    def score(self, queries: Queries) -> Array:
        total, weights = np.zeros(queries.shape, np.float32), np.zeros(queries.shape, np.float32)
        proposed = np.zeros(queries.shape, bool)
        for ranker, weight in zip(self.rankers_, self.weights_, strict=True):
            scores = ranker.score(queries)
            standard, has_opinion = standardize(dense(scores))
            total += np.float32(weight) * standard
            weights += np.float32(weight) * has_opinion
            proposed |= has_opinion & _stored(scores)
        return np.divide(total, weights, out=np.full_like(total, np.nan), where=proposed)

    def predict(self, queries: Queries, pairs: Pairs) -> Array:
        total, weights = np.zeros(len(pairs)), np.zeros(len(pairs))
        for ranker, weight in zip(self.rankers_, self.weights_, strict=True):
            if predicts(ranker):
                ratings = cast(Predictor, ranker).predict(queries, pairs)
                total += weight * np.nan_to_num(ratings)
                weights += weight * ~np.isnan(ratings)
        return np.divide(total, weights, out=np.full_like(total, np.nan), where=weights > 0)


def blend(rankers: Sequence[Ranker], weights: Sequence[float]) -> Blend:
    """A blend of rankers that are fitted already."""
    blended = Blend()
    blended.rankers_, blended.weights_ = list(rankers), list(weights)
    return blended


def standardize(scores: Array) -> tuple[Array, Array]:
    """Mean 0 and deviation 1 over each row's opinions. A row of equal scores holds none."""
    known = np.isfinite(scores)
    count = np.maximum(known.sum(axis=1, keepdims=True), 1)
    centered = np.where(known, scores, 0).astype(np.float32, copy=False)
    centered -= centered.sum(axis=1, keepdims=True, dtype=np.float64) / count
    centered *= known
    deviation = np.sqrt(np.einsum("ij,ij->i", centered, centered)[:, None] / count)
    centered /= np.where(deviation > 0, deviation, 1).astype(np.float32)
    return centered, known & (deviation > 0)


def _stored(scores: Scores) -> Array:
    """Where a block has an entry, so that an item nobody proposed is left to the fallback."""
    if isinstance(scores, np.ndarray):
        return ~is_absent(scores)
    stored = np.zeros(scores.shape, bool)
    stored[rows_of(scores.indptr), scores.indices] = True
    return stored
