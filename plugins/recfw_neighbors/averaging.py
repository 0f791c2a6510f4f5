"""The rating rule that all neighbor models share."""

from collections.abc import Callable
from typing import Any

import numpy as np

from recfw import Array, Pairs, Sparse, option
from recfw.toolkit import (
    Biases,
    blocks,
    csr_arrays,
    in_parallel,
    kernel,
    pair_matrix,
    vector_kernel,
    with_values,
)


def raters_option(default: int, of: str) -> int | None:
    help = f"Nearest {of} behind an estimate; none for all"
    return option(default, help, least=1, tune=(10, 300), when="rating")


def damping_option(default: float) -> float:
    help = "Pulls an estimate with few neighbors to the baseline"
    return option(default, help, least=0, tune=(0.01, 10), when="rating")


def weighted_means(
    similarities: Array,
    rows: Array,
    values: Sparse,
    sets: Array,
    *,
    neighbors: int | None,
    threshold: float,
    damping: float,
) -> Array:
    """sum(s * v) / (sum(s) + damping) for each pair, or NaN where it has no neighbor.

    Pair p draws on the entries v of `values[sets[p]]`, weighted by `similarities[rows[p]]`: those
    above the threshold and, of these, the nearest `neighbors`.
    """
    means = np.empty(len(rows))
    in_parallel(
        _average,
        len(rows),
        np.require(similarities, np.float32, ["C", "W"]),
        rows.astype(np.int32),
        csr_arrays(values),
        sets.astype(np.int32),
        min(neighbors or values.shape[1], values.shape[1]),
        np.float32(threshold),
        float(damping),
        means,
    )
    return means


def means_over_items(
    similarities: Callable[[Array], Array],
    values: Sparse,
    pairs: Pairs,
    neighbors: int | None,
    damping: float,
) -> Array:
    """For each pair, the weighted mean of its query's `values` on the items most like its own."""
    items, place = np.unique(pairs.item, return_inverse=True)
    means = np.empty(len(pairs))
    for rows in blocks(len(items), values.shape[1]):
        block = similarities(items[rows])
        block[np.arange(len(rows)), items[rows]] = 0
        asked = np.flatnonzero((place >= rows[0]) & (place <= rows[-1]))
        asked = asked[np.argsort(place[asked], kind="stable")]  # keeps each row in the cache
        means[asked] = weighted_means(
            block,
            place[asked] - rows[0],
            values,
            pairs.query[asked],
            neighbors=neighbors,
            threshold=0,
            damping=damping,
        )
    return means


def estimates_over_items(
    similarities: Callable[[Array], Array],
    biases: Biases,
    ratings: Sparse,
    pairs: Pairs,
    neighbors: int | None,
    damping: float,
) -> Array:
    """The biases, plus the mean of what they leave of the ratings of the most similar items."""
    offsets = means_over_items(similarities, biases.residuals(ratings), pairs, neighbors, damping)
    return biases.predict(ratings, pairs) + offsets


def means_over_users(
    weights: Sparse, values: Sparse, pairs: Pairs, neighbors: int | None, damping: float
) -> Array:
    """The same rule where a query has only some `weights`, best first, on the rows of `values`."""
    asked = pair_matrix(
        pairs.query, pairs.item, np.ones(len(pairs)), (weights.shape[0], values.shape[1])
    )
    means = np.empty(asked.nnz, np.float32)
    parts = map(csr_arrays, (weights, values, asked))
    most = neighbors or values.shape[0]
    in_parallel(_average_over_users, weights.shape[0], *parts, most, float(damping), means)
    return with_values(asked, means)[pairs.query, pairs.item] if len(pairs) else means


@kernel
def _average_over_users(
    start: int,
    stop: int,
    weights: tuple[Array, ...],
    values: tuple[Array, ...],
    asked: tuple[Array, ...],
    neighbors: int,
    damping: float,
    means: Array,
) -> None:
    (offsets, users, similarities), (value_offsets, items, numbers) = weights, values
    for row in range(start, stop):
        first, wanted = asked[0][row], asked[1][asked[0][row] : asked[0][row + 1]]
        total, weight, count = np.zeros((3, len(wanted)))
        for entry in range(offsets[row], offsets[row + 1]):
            at, other = 0, value_offsets[users[entry]]
            while at < len(wanted) and other < value_offsets[users[entry] + 1]:  # both are sorted
                own, theirs = wanted[at], items[other]
                if own == theirs and count[at] < neighbors:
                    total[at] += similarities[entry] * numbers[other]
                    weight[at] += similarities[entry]
                    count[at] += 1
                at += own <= theirs
                other += theirs <= own
        for at in range(len(wanted)):
            means[first + at] = total[at] / (weight[at] + damping) if weight[at] > 0 else np.nan


@vector_kernel
def _average(
    start: int,
    stop: int,
    similarities: Array,
    rows: Array,
    values: tuple[Array, ...],
    sets: Array,
    neighbors: int,
    threshold: float,
    damping: float,
    means: Array,
) -> None:
    offsets, columns, numbers = values
    gathered = np.empty(similarities.shape[1], np.float32)
    for pair in range(start, stop):
        similarity, first = similarities[rows[pair]], offsets[sets[pair]]
        weights = gathered[: offsets[sets[pair] + 1] - first]
        own, others = numbers[first : first + len(weights)], columns[first : first + len(weights)]
        for at in range(len(weights)):
            weights[at] = similarity[np.uint32(others[at])]
        floor, count = _floor(weights, neighbors, threshold)
        total = weight = np.float32(0)
        for at in range(len(weights)):
            s = weights[at] if weights[at] > floor else np.float32(0)
            total += s * own[at]
            weight += s
        for at in range(len(weights) if floor > threshold and count < neighbors else 0):
            if weights[at] == floor and count < neighbors:  # of equal ones, the first count
                total, weight, count = total + floor * own[at], weight + floor, count + 1
        means[pair] = total / (weight + damping) if weight > 0 else np.nan


@vector_kernel
def _floor(weights: Array, most: int, least: Any) -> tuple[Any, int]:
    """A value from `least` up with `most` weights above it, or fewer only for ties or a lack of
    them, and their number. Bisection counts without branches, which beats a heap several times."""
    low, high, above = np.float32(least), np.float32(least), _count_above(weights, least)
    if above <= most:
        return low, above
    for weight in weights:
        high = weight if weight > high else high
    above = 0
    while above < most:
        middle = np.float32(0.5) * (low + high)
        if middle <= low or middle >= high:
            break
        count = _count_above(weights, middle)
        if count > most:
            low = middle
        else:
            high, above = middle, count
    return high, above


@vector_kernel
def _count_above(weights: Array, floor: Any) -> Any:
    count = np.int32(0)
    for at in range(len(weights)):
        count = np.int32(count + np.int32(weights[at] > floor))
    return count
