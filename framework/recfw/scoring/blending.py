"""The weighted mean of standardized scores."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from recfw.data.arrays import Array
from recfw.runtime.kernels import kernel
from recfw.runtime.threads import in_parallel
from recfw.scoring.lookup import RowStats


def mean_z_scores(
    offsets: Array, parts: Iterable[tuple[Array, RowStats]], weights: Iterable[float]
) -> Array:
    """Blend several rankers' scores for the same pairs. NaN where none of them scores a pair.

    Args:
        offsets: Row `r` has the pairs `offsets[r]:offsets[r + 1]`.
        parts: Each ranker's scores for the pairs, and its statistics for the rows.
        weights: Each ranker's weight.
    """
    total, weight_sum = np.zeros((2, offsets[-1]), np.float32)
    scored = np.zeros(offsets[-1], bool)
    for (values, stats), weight in zip(parts, weights, strict=True):
        if weight:
            rows = np.stack([stats.mean, stats.inv_std, stats.fill_value], axis=1).astype(
                np.float32
            )
            arrays = np.require(values, np.float32, ["C", "W"]), rows, total, weight_sum, scored
            in_parallel(_add, len(rows), offsets, np.float32(weight), *arrays, least=256)
    return np.divide(total, weight_sum, out=np.full_like(total, np.nan), where=scored)


@kernel
def _add(
    start: int,
    stop: int,
    offsets: Array,
    weight: Any,
    values: Array,
    rows: Array,
    total: Array,
    weight_sum: Array,
    scored: Array,
) -> None:
    zero = np.float32(0)
    for row in range(start, stop):
        mean, inv_std, fill_value = rows[row]
        if np.isnan(inv_std):
            continue
        for pair in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            has_score = abs(values[pair]) < np.inf
            value = values[pair] if has_score else fill_value
            total[pair] += weight * (value - mean) * inv_std if value == value else zero
            weight_sum[pair] += weight if value == value else zero
            scored[pair] |= has_score
