"""The evaluator role, and the results that it receives."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from recfw.data.arrays import Array, Sparse, rows_of
from recfw.data.dataset import Dataset


@dataclass(frozen=True, eq=False)
class Lists:
    """The lists of the test users who have a relevant item.

    Attributes:
        k: The length that was asked for.
        items: Users by at most k, with -1 past the end of a short list.
        truth: Users by items, with each relevant item's rating, or 1. Items outside the catalog
            have further columns.
        train: The training set.
        scores: Call it for blocks of (users, dense scores), with NaN for the items that a user
            cannot be recommended, and -inf for unscored ones.
    """

    k: int
    items: Array
    truth: Sparse
    train: Dataset
    scores: Callable[[], Iterator[tuple[Array, Array]]]

    def __len__(self) -> int:
        return len(self.items)

    @property
    def n_relevant(self) -> Array:
        """Each user's number of relevant items."""
        return np.diff(self.truth.indptr)

    @cached_property
    def hits(self) -> Array:
        """Whether each listed item is relevant."""
        return self._entries >= 0

    @cached_property
    def gains(self) -> Array:
        """The truth's value for each listed item, or 0."""
        return np.where(self.hits, self.truth.data[self._entries], 0)

    @cached_property
    def _entries(self) -> Array:
        """Each listed item's position in `truth.data`, or -1."""
        width = np.int64(self.truth.shape[1])
        relevant = rows_of(self.truth.indptr) * width + self.truth.indices
        listed = np.arange(len(self))[:, None] * width + self.items
        nearest = np.minimum(np.searchsorted(relevant, listed), len(relevant) - 1)
        return np.where((relevant[nearest] == listed) & (self.items >= 0), nearest, -1)


@dataclass(frozen=True, eq=False)
class Predictions:
    """Held-out ratings beside their estimates, one element per pair.

    Attributes:
        user: The user, numbered from 0 without gaps.
        actual: The held-out rating.
        predicted: The model's estimate.
    """

    user: Array
    actual: Array
    predicted: Array


class Evaluator(Protocol):
    """Computes a metric. Its value for a run is the mean over users."""

    def measure(self, results: Lists | Predictions) -> Array | float:
        """One value per user, with NaN where it is undefined, or one value for the whole run.

        Args:
            results: `Lists`, or `Predictions` if its `input_kind` says so.
        """
