"""Works out the weights of a wide catalog in overlapping neighborhoods, one small problem each.

An item's weights hardly depend on items that it never occurs with (Steck 2019, on Markov random
fields). So the time grows with the catalog, and not with its cube.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import batched
from math import ceil

import numpy as np

from recfw import Array, Partitions, Product, Sparse
from recfw.toolkit import (
    csr_arrays,
    kernel,
    map_threads,
    pair_matrix,
    scaled_rows,
    squared_norms,
    top_k,
    top_k_products,
)

LINKS = 200  # items that occur with each item, from which the neighborhoods are grown
FAVOR = 0.3  # the power of an item's popularity that its cosine is multiplied by, to be a link
GROUP, SIZE = 128, 1024  # items that one neighborhood solves for, and all that it has
FULL_NEIGHBORS = 150  # where fewer weights are kept for an item, its neighborhood is smaller too

PASS_NEIGHBORHOODS = 32  # whose moments are summed in one pass over the blocks: 4 MB each

# Takes the items of a neighborhood, a `count`, and their moments with each of the sides. Gives the
# weights from the first `count` items to all of them.
Solver = Callable[..., Array]
# Items by users in each block: the inputs, and then the targets if those are others.
Sides = Sequence[Partitions[Sparse]]


def sparse_weights(sides: Sides, solve: Solver, neighbors: int) -> Sparse:
    """Items by items, with the `neighbors` largest weights from each item, of either sign."""
    inputs, *others = sides
    together = inputs.map(lambda a, b: (a + b).tocsr(), *others) if others else inputs
    counts = together.sum(lambda rows: np.diff(rows.indptr))
    neighborhoods = list(_neighborhoods(together, counts, min(neighbors / FULL_NEIGHBORS, 1)))

    def largest(items: Array, count: int, sums: Sequence[Array] = ()) -> tuple[Array, ...]:
        weights = solve(items, count, *(sums or moments(sides, items)))
        chosen = top_k(np.abs(weights), neighbors).column
        values = np.take_along_axis(weights, chosen, 1)
        source, place = np.nonzero(values)
        return items[source], items[chosen[source, place]], values[source, place]

    entries = list[tuple[Array, ...]]()
    if inputs.in_memory:
        entries += map_threads(lambda job: largest(*job), neighborhoods)
    for some in (
        () if inputs.in_memory else batched(neighborhoods, PASS_NEIGHBORHOODS, strict=False)
    ):
        sums = inputs.sum(partial(_all_products, [items for items, _ in some]), *others)
        entries += map_threads(lambda job: largest(*job[0], job[1]), zip(some, sums, strict=True))
    source, target, weight = map(np.concatenate, zip(*entries, strict=True))
    return pair_matrix(source, target, weight, (len(counts),) * 2)


def moments(sides: Sides, items: Array) -> tuple[Array, ...]:
    """For each side, `inputs @ side.T` among these items, as an array."""
    return sides[0].sum(partial(_products, items), *sides[1:])


def _products(items: Array, *sides: Sparse) -> tuple[Array, ...]:
    rows = [side[items] for side in sides]
    return tuple(Product(rows[0], right.T.tocsr()).toarray() for right in rows)


def _all_products(groups: Sequence[Array], *sides: Sparse) -> tuple[tuple[Array, ...], ...]:
    return tuple(map_threads(lambda items: _products(items, *sides), groups))


def _neighborhoods(
    by_item: Partitions[Sparse], counts: Array, share: float
) -> Iterator[tuple[Array, int]]:
    """Each has a group of linked items, and then the others with the strongest links to those.

    The links and those others are cut to a `share` of their full numbers.
    """
    lengths = np.sqrt(by_item.sum(squared_norms))
    rows = by_item.map(partial(scaled_rows, factors=1 / np.where(lengths > 0, lengths, 1)))
    users = rows.map(lambda part: scaled_rows(part, counts**FAVOR).T.tocsr())
    links = top_k_products(rows, users, ceil(share * LINKS), False)
    links = scaled_rows(links, 1 / links.sum(axis=1).clip(1e-30))
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    order = _in_groups(csr_arrays(links), order, GROUP)
    group = np.arange(len(order)) // GROUP
    members = pair_matrix(group, order, np.ones(len(order)), (group[-1] + 1, len(counts)))
    others = top_k(Product(members, links), ceil(share * (SIZE - GROUP)), excluded=members)
    for number, (items, is_linked) in enumerate(zip(others.column, others.scored, strict=True)):
        own = order[number * GROUP : (number + 1) * GROUP]
        yield np.concatenate([own, items[is_linked]]), len(own)


@kernel
def _in_groups(links: tuple[Array, ...], items: Array, size: int) -> Array:
    """The items in groups of `size`. A group takes the free item that is most linked to it."""
    offsets, columns, values = links
    is_free, pull = np.ones(len(offsets) - 1, np.bool_), np.zeros(len(offsets) - 1, np.float32)
    order, near = np.empty_like(items), np.empty(len(pull) + 1, np.int32)
    n_near = first = 0
    for place in range(len(items)):
        if place % size == 0:
            pull[near[:n_near]] = 0
            n_near = 0
        while not is_free[items[first]]:
            first += 1
        best = items[first]
        for other in near[:n_near]:
            if is_free[other] and pull[other] > pull[best]:
                best = other
        order[place] = best
        is_free[best] = False
        for entry in range(offsets[best], offsets[best + 1]):
            other = columns[entry]
            if is_free[other]:
                near[n_near] = other
                n_near += pull[other] == 0
                pull[other] += values[entry]
    return order
