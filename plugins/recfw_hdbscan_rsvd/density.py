"""HDBSCAN (Campello et al. 2013) and its validity index DBCV (Moulavi et al. 2014), on distances.

Choosing parameters by DBCV takes dozens of clusterings of the same points. The hdbscan library
rebuilds its tree for each, and its DBCV overflows on wide rows; here one spanning tree serves
every cluster size. The tests hold both results to the library's.
"""

from dataclasses import dataclass

import numpy as np

from recfw import Array
from recfw.toolkit import kernel

NOISE = -1


@dataclass(frozen=True)
class Tree:
    """A minimum spanning tree's edges, shortest first."""

    first: Array
    second: Array
    length: Array


def spanning_tree(distances: Array, cores: Array) -> Tree:
    """The tree under mutual reachability: max(distance, either end's core distance)."""
    count = len(cores) - 1
    first = np.empty(count, np.int32)
    second = np.empty(count, np.int32)
    length = np.empty(count, np.float32)
    _prim(
        np.require(distances, np.float32, ["C", "W"]),
        cores.astype(np.float32),
        first,
        second,
        length,
    )
    order = np.argsort(length, kind="stable")
    return Tree(first[order], second[order], length[order])


def clusters(tree: Tree, min_size: int) -> Array:
    """The most stable clusters of at least `min_size` points; the rest is noise.

    Joins points from the densest edge up. A component's `mass` sums the densities (1 / length) at
    which its points joined, so at density d its stability is mass - size * d. When two clusters
    meet, each is kept unless the clusters kept inside it are more stable together.
    """
    count = len(tree.length) + 1
    owner, members = list(range(count)), [[point] for point in range(count)]
    mass, inner = [0.0] * count, [0.0] * count
    kept: list[list[list[int]]] = [[] for _ in range(count)]
    densities = 1 / np.maximum(tree.length.astype(np.float64), 1e-30)
    for first, second, density in zip(
        tree.first.tolist(), tree.second.tolist(), densities.tolist(), strict=True
    ):
        large, small = owner[first], owner[second]
        if len(members[large]) < len(members[small]):
            large, small = small, large
        size = len(members[large]) + len(members[small])
        if len(members[small]) >= min_size:
            for side in (large, small):
                if (stability := mass[side] - len(members[side]) * density) >= inner[side]:
                    inner[side], kept[side] = stability, [members[side].copy()]
            inner[large] += inner[small]
            kept[large] += kept[small]
            mass[large] = size * density
        elif len(members[large]) >= min_size:
            mass[large] += len(members[small]) * density
        else:
            mass[large] = size * density
        for point in members[small]:
            owner[point] = large
        members[large] += members[small]
    labels = np.full(count, NOISE, np.int32)
    for label, points in enumerate(kept[owner[0]]):
        labels[points] = label
    return labels


def dbcv(distances: Array, labels: Array, dimensions: int) -> float:
    """From -1 to 1: how much wider the gaps between clusters are than those within them.

    Noise counts as zero. With fewer than two clusters there is no gap to measure, and it is -1.
    """
    groups = [np.flatnonzero(labels == label) for label in range(labels.max(initial=NOISE) + 1)]
    if len(groups) < 2:
        return -1.0
    points, cores, sparseness = zip(
        *(_interior(distances, g, dimensions) for g in groups), strict=True
    )
    starts = np.cumsum([0, *map(len, points[:-1])])
    inside, core = np.concatenate(points), np.concatenate(cores)
    reach = np.maximum(distances[inside][:, inside], core)
    np.maximum(reach, core[:, None], out=reach)
    gaps = np.minimum.reduceat(np.minimum.reduceat(reach, starts, axis=1), starts, axis=0)
    np.fill_diagonal(gaps, np.inf)
    separation, within = gaps.min(axis=1), np.array(sparseness)
    validity = (separation - within) / np.maximum(np.maximum(separation, within), 1e-30)
    return float(validity @ np.array([len(group) for group in groups]) / len(labels))


def _interior(distances: Array, group: Array, dimensions: int) -> tuple[Array, Array, float]:
    """A cluster's inner points, their core distances, and the longest edge between them."""
    own = distances[group][:, group]
    # The core distance is mean(d ** -dimensions) ** (-1 / dimensions). Taken relative to the
    # nearest point, no power can overflow.
    others = np.where(own > 0, own, np.inf)
    nearest = others.min(axis=1, keepdims=True).clip(max=1e30)
    powers = np.exp(
        np.maximum(np.log((nearest / others).clip(1e-30)) * np.float32(dimensions), -80)
    )
    cores = nearest[:, 0] * (powers.sum(axis=1, dtype=np.float64) / (len(group) - 1)) ** (
        -1 / dimensions
    )
    cores = cores.clip(max=1e30).astype(np.float32)
    tree = spanning_tree(own, cores)
    inner = np.bincount(np.concatenate([tree.first, tree.second])) > 1
    inner[0] |= not inner.any()
    between = tree.length[inner[tree.first] & inner[tree.second]]
    return group[inner], cores[inner], float((between if len(between) else tree.length).max())


@kernel
def _prim(distances: Array, cores: Array, first: Array, second: Array, length: Array) -> None:
    count = len(cores)
    reach, source = np.full(count, np.inf, np.float32), np.zeros(count, np.int32)
    floor = cores.copy()  # infinite once a point is in the tree, so that it is never reached again
    point = 0
    for edge in range(count - 1):
        floor[point] = reach[point] = np.inf
        row, core = distances[point], cores[point]
        for other in range(count):
            step = max(row[other], core, floor[other])
            # Of equal edges, the one from the lowest point wins, as in the hdbscan library.
            closer = (step < reach[other]) | ((step == reach[other]) & (point < source[other]))
            source[other] = point if closer else source[other]
            reach[other] = min(step, reach[other])
        shortest = np.float32(np.inf)
        for other in range(count):
            if reach[other] < shortest:
                point, shortest = other, reach[other]
        first[edge], second[edge], length[edge] = source[point], point, shortest
