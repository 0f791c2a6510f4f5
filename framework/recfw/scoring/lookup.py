"""The scores of given pairs, and each row's mean and deviation, without a dense block.

Pairs are given as two arrays, `row` and `column`, sorted by row.
"""

from typing import NamedTuple

import numpy as np

from recfw.data.arrays import Array, csr_arrays, offsets_of, squared_norms
from recfw.runtime.kernels import kernel, vector_kernel
from recfw.runtime.threads import in_parallel
from recfw.scoring.scores import Product, Scores, as_sparse_product, dense_scores, is_sparse
from recfw.scoring.sparse_rows import Csr, is_short, sum_row, sum_short_row

MIN_RELATIVE_STD = 1e-7  # a deviation this small, relative to the mean, is float32 rounding
COVARIANCE_ROWS = 4_096  # item vectors that are centered at a time, so that the copy stays cached


class RowStats(NamedTuple):
    """What standardizes each row of scores.

    Attributes:
        mean: The mean over the whole catalog.
        std: The standard deviation over the whole catalog.
        fill_value: The value at which an unscored item counts, in these and in a blend. For sparse
            scores it is 0, or lower where scores are negative, so that an item which the ranker
            passed over ranks below those that it scored. For dense scores it is NaN: the ranker
            abstains, and the item is left out.
    """

    mean: Array
    std: Array
    fill_value: Array

    @property
    def inv_std(self) -> Array:
        """One over the deviation, or NaN for a row of equal scores, which prefers no item."""
        return 1 / np.where(self.std > MIN_RELATIVE_STD * np.abs(self.mean), self.std, np.nan)

    def fill(self, row: Array, values: Array) -> Array:
        """The values of pairs in these rows, with `fill_value` in the place of NaN."""
        return np.where(np.isnan(values), self.fill_value.astype(np.float32)[row], values)


def scores_at(scores: Scores, row: Array, column: Array) -> Array:
    """The float32 score of each pair, or NaN."""
    if is_sparse(scores):
        return look_up(scores, row, column)[0]
    if not isinstance(scores, Product):
        return np.asarray(scores[row, column], np.float32)
    left, right = (
        np.require(side, np.float32, ["C", "W"]) for side in (scores.left, scores.right.T)
    )
    values = np.empty(len(row), np.float32)
    pairs = row.astype(np.int32), column.astype(np.int32)
    in_parallel(_dot_pairs, len(row), *pairs, left, right, values, least=4_096)
    if scores.unscored is not None and len(scores.unscored):
        values[np.isin(column, scores.unscored, kind="table")] = np.nan
    return values


def look_up(scores: Scores, row: Array, column: Array) -> tuple[Array, RowStats]:
    """`scores_at`, and the statistics of every row, in one pass."""
    n_rows, width = scores.shape
    if not is_sparse(scores):
        return scores_at(scores, row, column), _dense_stats(scores)
    product, values = as_sparse_product(scores), np.empty(len(row), np.float32)
    pairs = offsets_of(np.bincount(row, minlength=n_rows)), column.astype(np.int32), values
    left, right, totals = csr_arrays(product.left), csr_arrays(product.right), np.empty((n_rows, 4))
    in_parallel(_look_up_product, n_rows, left, right, width, pairs, totals, offsets=left[0])
    count, total, squares, lowest = totals.T
    return values, sparse_stats(count, total, squares, lowest, width)


def row_stats(scores: Scores) -> RowStats:
    return look_up(scores, np.zeros(0, int), np.zeros(0, int))[1]


def sparse_stats(count: Array, total: Array, squares: Array, lowest: Array, width: int) -> RowStats:
    """From the number, sum, sum of squares and minimum of each sparse row's scores."""
    only_zeros = (count > 0) & (squares == 0)
    fill_value = np.where(only_zeros, -1.0, 2 * np.minimum(lowest, 0))
    mean = (total + (width - count) * fill_value) / width
    variance = (squares + (width - count) * fill_value**2) / width - mean**2
    return RowStats(mean, np.sqrt(variance.clip(0)), fill_value)


def _dense_stats(scores: Scores) -> RowStats:
    abstains = np.full(scores.shape[0], np.nan)
    if isinstance(scores, Product) and len(scores.left) > len(scores.right):
        return RowStats(*_factor_moments(scores), abstains)
    moments = np.empty((scores.shape[0], 2))
    in_parallel(_moments, len(moments), dense_scores(scores), moments)
    return RowStats(moments[:, 0], moments[:, 1], abstains)


def _factor_moments(product: Product) -> tuple[Array, Array]:
    """If the item vectors have mean m and covariance C, p's scores have p.m and variance p'Cp."""
    vectors, left = np.asarray(product.right.T, np.float32), product.left.astype(np.float64)
    scored = np.isfinite(squared_norms(vectors))
    if product.unscored is not None:
        scored[product.unscored] = False
    items, rank = np.flatnonzero(scored), vectors.shape[1]
    # Products are taken around a rough mean, which keeps float32 from cancelling.
    center = vectors[items[:: len(items) // COVARIANCE_ROWS + 1]].mean(axis=0) if len(items) else 0
    shift, gram = np.zeros(rank), np.zeros((rank, rank))
    for start in range(0, len(items), COVARIANCE_ROWS):
        part = vectors[items[start : start + COVARIANCE_ROWS]] - center
        shift += np.ones(len(part), np.float32) @ part / len(items)
        gram += part.T @ part / len(items)
    variance = np.einsum("ij,ij->i", left @ (gram - np.outer(shift, shift)), left)
    return left @ (center + shift), np.sqrt(variance.clip(0))


@vector_kernel
def _dot_pairs(
    start: int, stop: int, row: Array, column: Array, left: Array, right: Array, values: Array
) -> None:
    for pair in range(start, stop):
        p, q, total = left[row[pair]], right[column[pair]], np.float32(0)
        for f in range(len(p)):
            total += p[f] * q[f]
        values[pair] = total


@vector_kernel
def _moments(start: int, stop: int, block: Array, moments: Array) -> None:
    """The mean and deviation of each row's finite scores."""
    for row in range(start, stop):
        scores = block[row]
        count, total, _ = _sums(scores)
        mean, squares = total / max(count, 1.0), 0.0
        for at in range(len(scores)):
            distance = scores[at] - mean if abs(scores[at]) < np.inf else 0.0
            squares += distance * distance
        moments[row, 0], moments[row, 1] = mean, np.sqrt(squares / max(count, 1.0))


@vector_kernel
def _sums(scores: Array) -> tuple[float, float, float]:
    """The number, the sum and the sum of squares of the finite scores."""
    count = total = squares = 0.0
    for at in range(len(scores)):
        finite = abs(scores[at]) < np.inf
        value = np.float64(scores[at] if finite else np.float32(0))
        count += finite
        total += value
        squares += value * value
    return count, total, squares


@kernel
def _look_up_product(
    start: int, stop: int, left: Csr, right: Csr, width: int, pairs: Csr, totals: Array
) -> None:
    """Writes the pairs' values, and each row's `_sums` with its lowest negative score."""
    offsets, columns, values = pairs
    sums, reached = np.full(width, np.nan, np.float32), np.empty(width, np.int32)
    gathered = np.empty(width, np.float32)
    for row in range(start, stop):
        short, count = is_short(row, left, right, width), 0
        if short:
            count = sum_short_row(row, left, right, sums, reached)
        else:
            sum_row(row, left, right, sums)
        for pair in range(offsets[row], offsets[row + 1]):
            values[pair] = sums[np.uint32(columns[pair])]
        for at in range(count):
            column = np.uint32(reached[at])
            gathered[at], sums[column] = sums[column], np.nan
        scores = gathered[:count] if short else sums
        totals[row, 0], totals[row, 1], totals[row, 2] = _sums(scores)
        negatives = 0
        for at in range(len(scores)):  # counting is vectorized, and a minimum is not
            negatives += scores[at] < 0
        totals[row, 3] = 0
        for at in range(len(scores) if negatives else 0):
            if -np.inf < scores[at] < totals[row, 3]:
                totals[row, 3] = scores[at]
        if not short:
            sums[:] = np.nan
