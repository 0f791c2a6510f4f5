"""Several rankers as one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, cast

import numpy as np

from recfw.data.arrays import Array
from recfw.data.dataset import Dataset
from recfw.data.queries import Pairs, Queries
from recfw.roles.stages import Change, Context, Predictor, Ranker, predicts
from recfw.runtime.kernels import in_parallel, kernel, vector_kernel
from recfw.scoring.scores import ABSENT_BITS, marked_dense

FLAT = 1e-12  # a deviation this small, relative to the mean, is rounding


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
            scores = marked_dense(ranker.score(queries))
            in_parallel(_add, len(scores), scores, np.float32(weight), total, weights, proposed)
        in_parallel(_divide, len(total), total, weights, proposed)
        return total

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
    """Mean 0 and deviation 1 over each row's opinions, and where those are. Elsewhere it is 0."""
    total, weights = np.zeros(scores.shape, np.float32), np.zeros(scores.shape, np.float32)
    sums = total, weights, np.zeros(scores.shape, bool)
    in_parallel(_add, len(scores), marked_dense(scores), np.float32(1), *sums)
    return total, weights > 0


@vector_kernel
def _moments(scores: Array) -> tuple[float, float]:
    """The mean and deviation of the finite scores."""
    count = total = squares = 0.0
    for at in range(len(scores)):
        known = abs(scores[at]) < np.inf
        count += known
        total += scores[at] if known else 0.0
    mean = total / max(count, 1.0)
    for at in range(len(scores)):
        distance = scores[at] - mean if abs(scores[at]) < np.inf else 0.0
        squares += distance * distance
    return mean, np.sqrt(squares / max(count, 1.0))


@kernel
def _add(
    start: int, stop: int, block: Array, weight: Any, total: Array, weights: Array, proposed: Array
) -> None:
    """An absent entry counts as zero, but an item that nobody proposed is left to the fallback."""
    for row in range(start, stop):
        scores, bits = block[row], block[row].view(np.int32)
        mean, deviation = _moments(scores)
        if deviation <= FLAT * abs(mean):  # a row of equal scores holds no opinion
            continue
        center, scale, zero = np.float32(mean), np.float32(weight / deviation), np.float32(0)
        for at in range(len(scores)):
            known = abs(scores[at]) < np.inf
            total[row, at] += (scores[at] - center) * scale if known else zero
            weights[row, at] += weight if known else zero
            proposed[row, at] |= known & (bits[at] != ABSENT_BITS)


@kernel
def _divide(start: int, stop: int, total: Array, weights: Array, proposed: Array) -> None:
    for row in range(start, stop):
        for at in range(total.shape[1]):
            mean = total[row, at] / weights[row, at]
            total[row, at] = mean if proposed[row, at] else np.float32(np.nan)
