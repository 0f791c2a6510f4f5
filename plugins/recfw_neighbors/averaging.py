"""The rating rule that all neighbor models share."""

from collections.abc import Callable

import numpy as np

from recfw import Array, Pairs, Sparse
from recfw.toolkit import NO_TIE, blocks, in_parallel, kernel, offer, parts_of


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
        parts_of(values),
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


@kernel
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
    weights, entries = np.empty(neighbors, np.float32), np.empty(neighbors, np.int32)
    for pair in range(start, stop):
        similarity = similarities[rows[pair]]
        first, last = offsets[sets[pair]], offsets[sets[pair] + 1]
        total = weight = 0.0
        if last - first <= neighbors:
            for entry in range(first, last):
                s = similarity[columns[entry]]
                s *= s > threshold
                total += s * numbers[entry]
                weight += s
        else:
            for place in range(neighbors):
                weights[place], entries[place] = threshold, NO_TIE
            for entry in range(first, last):
                s = similarity[columns[entry]]
                if s > weights[0]:
                    offer(weights, entries, s, np.int32(entry))
            for place in range(neighbors):
                if entries[place] != NO_TIE:
                    total += weights[place] * numbers[entries[place]]
                    weight += weights[place]
        means[pair] = total / (weight + damping) if weight > 0 else np.nan
