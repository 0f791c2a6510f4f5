"""Rating estimates from a fitted ranker, with the fallback."""

from typing import cast

import numpy as np

from recfw.data.arrays import Array
from recfw.data.biases import Biases
from recfw.data.queries import Pairs, Queries
from recfw.roles.stages import Predictor, Ranker


def estimate_ratings(
    ranker: Ranker, queries: Queries, pairs: Pairs, biases: Biases, scale: tuple[float, float]
) -> tuple[Array, Array]:
    """A rating on the scale for every pair, and whether the ranker gave it or the biases did."""
    ratings = np.full(len(pairs), np.nan)
    asked = np.flatnonzero((pairs.item >= 0) & ~queries.is_cold[pairs.query])
    if len(asked):
        rows = np.flatnonzero(np.bincount(pairs.query[asked]))
        _, batch_pairs = pairs.take(asked).within(rows)
        ratings[asked] = cast(Predictor, ranker).predict(queries.take(rows), batch_pairs)
    scored = np.isfinite(ratings)
    if not scored.all():
        ratings = np.where(scored, ratings, biases.predict(queries.ratings, pairs))
    return np.clip(ratings, *scale), scored
