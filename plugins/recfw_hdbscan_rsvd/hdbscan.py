from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import ClassVar, Literal

import numpy as np

from recfw import Array, Context, Dataset, Product, Queries, Rows, option
from recfw.toolkit import blocks, dense, dot_products, require_memory, squared_norms, unit_rows
from recfw_hdbscan_rsvd.density import NOISE, Tree, clusters, dbcv, spanning_tree


@dataclass
class Hdbscan:
    """Clusters users' rows, or their vectors after a reducer, and leaves the outliers unassigned.

    As in the paper, DBCV picks the minimum cluster size first, with `min_samples` equal to it, and
    then `min_samples`. Only distinct rows are clustered, because duplicates have infinite density,
    and at most `sample` of them. Every user then takes the segment of the nearest clustered row,
    if that row is close enough to have held the cluster together.
    """

    sizes: tuple[int, ...] = option((15, 30, 60), "Minimum cluster sizes to try", least=2)
    min_samples: tuple[int, ...] = option((2, 5, 10), "Neighbor counts to try for density", least=1)
    metric: Literal["cosine", "euclidean"] = option("cosine", "cosine or euclidean")
    sample: int = option(2_000, "Most users to cluster; the rest join the nearest", least=2)

    uses: ClassVar = ("reducer",)

    def fit(self, data: Dataset, context: Context) -> None:
        self.reducer_ = context.reducer
        vars(self).pop("_search", None)
        self.rows_ = self._rows(data.queries(_distinct(data, self.sample, context.seed)))
        count = self.rows_.shape[0]
        require_memory(24 * count**2, f"Clustering {count:,} users", "lower hdbscan.sample")
        distances = _distances(self.rows_)
        distances = np.minimum(distances, distances.T)  # rounding must not depend on the direction
        np.fill_diagonal(distances, 0)
        deepest = min(max(*self.sizes, *self.min_samples), count - 1)
        nearest = np.sort(np.partition(distances, deepest, axis=1)[:, : deepest + 1], axis=1)

        @cache
        def tree(min_samples: int) -> Tree:
            return spanning_tree(distances, nearest[:, min(min_samples, deepest)])

        @cache
        def validity(size: int, min_samples: int) -> float:
            return dbcv(distances, clusters(tree(min_samples), size), self.rows_.shape[1])

        size = max(self.sizes, key=lambda size: validity(size, size))
        min_samples = max(self.min_samples, key=lambda count: validity(size, count))
        self.labels_ = _largest_first(clusters(tree(min_samples), size))
        self.reach_ = _reach(tree(min_samples), self.labels_)
        self.chosen_ = {
            "size": size,
            "min_samples": min_samples,
            "dbcv": validity(size, min_samples),
        }
        found = self.labels_.max() + 1
        context.notes.append(
            f"hdbscan: {found} clusters with minimum size {size} and min_samples {min_samples}, "
            f"DBCV {self.chosen_['dbcv']:.3f}."
            if found
            else "hdbscan found no dense groups, so all users form one pool."
        )

    def assign(self, queries: Queries) -> Array:
        segments = np.full(len(queries), NOISE, np.int32)
        if self.labels_.max() == NOISE:
            return segments
        multiply, halves = self._search
        for rows in blocks(len(queries), 8 * len(self.labels_)):
            own = self._rows(queries.take(rows))
            closeness = dense(multiply(own))  # |x - y|^2 = |x|^2 - 2 (x.y - |y|^2 / 2)
            closeness -= halves
            nearest = closeness.argmax(axis=1)
            squares = squared_norms(own) - 2 * closeness[np.arange(len(rows)), nearest]
            close = np.sqrt(squares.clip(0)) <= self.reach_[nearest]
            segments[rows] = np.where(
                close & (queries.lengths[rows] > 0), self.labels_[nearest], NOISE
            )
        return segments

    @cached_property
    def _search(self) -> tuple[Callable[[Rows], Product], Array]:
        """Dot products with the clustered rows, and half of their squared norms."""
        return dot_products(self.rows_), squared_norms(self.rows_) / 2

    def _rows(self, queries: Queries) -> Rows:
        rows = self.reducer_.reduce(queries) if self.reducer_ else queries.matrix
        return rows if self.metric == "euclidean" else unit_rows(rows)


def _distances(rows: Rows) -> Array:
    """Euclidean; on unit rows they order as cosines do."""
    block, squares = dense(dot_products(rows)(rows)), squared_norms(rows)
    block *= -2
    block += squares[:, None]
    block += squares
    return np.sqrt(np.maximum(block, 0, out=block), out=block)


def _distinct(data: Dataset, limit: int, seed: int) -> Array:
    """A seeded sample of the users whose rows differ, told apart by a random projection."""
    random = np.random.default_rng(seed)
    marks = data.matrix @ random.random(data.n_items) + data.seen @ random.random(data.n_items)
    first = np.unique(marks[data.active_users], return_index=True)[1]
    return data.active_users[np.sort(random.permutation(first)[:limit])]


def _largest_first(labels: Array) -> Array:
    order = np.argsort(-np.bincount(labels[labels != NOISE]), kind="stable")
    return np.append(np.argsort(order), NOISE)[labels].astype(np.int32)


def _reach(tree: Tree, labels: Array) -> Array:
    """For each point, the longest edge inside its cluster."""
    inside = labels[tree.first] == labels[tree.second]
    longest = np.zeros(labels.max() + 2, np.float32)
    np.maximum.at(longest, labels[tree.first[inside]], tree.length[inside])
    return longest[labels]
