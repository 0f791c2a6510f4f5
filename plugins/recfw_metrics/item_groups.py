"""Accuracy on the items that are hard to recommend. Users without such an item do not count."""

from dataclasses import dataclass

import numpy as np

from recfw import Array, Lists, option
from recfw.toolkit import rows_of


@dataclass
class TailRecall:
    """Recall on the long tail: the items with training events, less the most popular of them."""

    head: float = option(
        0.2, "The share of items that are the head, and not the tail", least=0, most=1
    )

    def measure(self, results: Lists) -> Array:
        train = results.train.population
        in_tail = np.zeros(results.truth.shape[1], bool)
        n_active = len(train.active_items)
        in_tail[train.popular_first[round(self.head * n_active) : n_active]] = True
        return _recall_on(results, in_tail)


@dataclass
class ColdRecall:
    """Recall on the items that have no training event, whether or not the catalog lists them."""

    def measure(self, results: Lists) -> Array:
        is_cold = np.ones(results.truth.shape[1], bool)
        is_cold[results.train.population.active_items] = False
        return _recall_on(results, is_cold)


def _recall_on(results: Lists, counted: Array) -> Array:
    relevant = np.bincount(
        rows_of(results.truth.indptr), counted[results.truth.indices], len(results)
    )
    hits = (results.hits & counted[results.items]).sum(axis=1)
    return hits / np.where(relevant > 0, relevant, np.nan)
