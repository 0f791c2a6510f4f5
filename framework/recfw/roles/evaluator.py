"""What an evaluator is given."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from recfw.data.arrays import Array, Sparse, rows_of
from recfw.data.dataset import Dataset


@dataclass(frozen=True, eq=False)
class Lists:
    """The lists of the users who have something relevant to find.

    `items` is users by at most k, with -1 past the end of a short list. `truth` is users by items
    and stores each relevant item's rating, or 1; items outside the catalog get extra columns.
    `scores()` yields blocks of (users, scores): NaN for items that cannot be recommended to the
    user, and -inf where the model has no opinion.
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
    """Held-out ratings beside their estimates. `user` numbers the users from 0, without gaps."""

    user: Array
    actual: Array
    predicted: Array


class Evaluator(Protocol):
    """Declares what it `input_kind`: "lists" (the default), "predictions", or "scores".

    One that judges "scores" calls `Lists.scores`, and runs only when asked for by name. The figure
    for a run is the mean over users, unless the class also has `overall(results)`.
    """

    def measure(self, results: Lists | Predictions) -> Array | float:
        """One value per user, NaN where undefined, or one value for the whole run."""
