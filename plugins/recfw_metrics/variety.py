"""What lists are like, apart from being right."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from recfw import Array, Lists
from recfw.toolkit import ItemCosine, blocks


@dataclass
class Coverage:
    def measure(self, results: Lists) -> float:
        listed = np.bincount(results.items[results.items >= 0])
        return np.count_nonzero(listed) / results.train.n_items


@dataclass
class Novelty:
    """The mean of -log2(share of training users who know the item), counting at least one user."""

    def measure(self, results: Lists) -> Array:
        whole = results.train.population
        known_by = np.maximum(whole.popularity, 1) / whole.n_active_users
        return _mean_over_lists(results, -np.log2(known_by))


@dataclass
class Diversity:
    """One minus the mean cosine between a list's items, each taken as the set of its users."""

    def measure(self, results: Lists) -> Array:
        cosine, values = ItemCosine(results.train), []
        above, below = np.triu_indices(results.items.shape[1], 1)
        for rows in blocks(len(results), 4 * len(above)):
            first, second = results.items[rows][:, above], results.items[rows][:, below]
            count = np.count_nonzero((first >= 0) & (second >= 0), axis=1)
            values.append(1 - _mean(cosine.between(first, second).sum(axis=1), count))
        return np.concatenate(values)


@dataclass
class Gini:
    """The Gini index of how often each item of the catalog is listed: 0 if all equally often, and
    near 1 if a few items fill every list."""

    higher_is_better: ClassVar = False

    def measure(self, results: Lists) -> float:
        counts = np.sort(
            np.bincount(results.items[results.items >= 0], minlength=results.train.n_items)
        )
        weights = 2 * np.arange(1, len(counts) + 1) - len(counts) - 1
        return float(weights @ counts / (len(counts) * counts.sum())) if counts.any() else np.nan


@dataclass
class PopularityBias:
    """The mean share of training users who know a listed item (average recommendation popularity,
    Abdollahpouri et al. 2019)."""

    higher_is_better: ClassVar = False

    def measure(self, results: Lists) -> Array:
        whole = results.train.population
        return _mean_over_lists(results, whole.popularity / max(whole.n_active_users, 1))


def _mean_over_lists(results: Lists, by_item: Array) -> Array:
    listed = results.items >= 0
    return _mean((by_item[results.items] * listed).sum(axis=1), listed.sum(axis=1))


def _mean(total: Array, count: Array) -> Array:
    return total / np.where(count > 0, count, np.nan)
