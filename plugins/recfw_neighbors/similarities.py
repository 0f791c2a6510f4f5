"""Similarities between rows of the interaction matrix, or between vectors."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from recfw import Array, Context, Dataset, Rows, Similarity, Sparse, option
from recfw.toolkit import unit_rows, with_values
from recfw_neighbors import corated, whole_rows
from recfw_neighbors.whole_rows import Compare

CORATED_SHRINKAGE = 100.0  # as in Koren (2008)


@dataclass
class _Similarity:
    """Ratings may be compared over the entries that both rows have. Implicit rows would all be
    alike there, so they, like vectors, are compared whole."""

    corated: bool = option(True, "On ratings, use only the entries that both rows have")
    shrinkage: float | None = option(
        None,
        "Times n / (n + this) for n shared entries; none is 100 if co-rated, else 0",
        least=0,
        tune=(1, 1000),
    )

    thread_safe: ClassVar = True

    def fit(self, data: Dataset, context: Context) -> None:
        self.rated_ = data.has_ratings

    @property
    def compares_ratings(self) -> bool:
        """If so, callers must not rescale the entries."""
        return self.corated and self.rated_

    def against(self, right: Rows) -> Compare:
        if isinstance(right, np.ndarray):
            return self._whole(right)
        if self.compares_ratings:
            return self._corated(
                right, CORATED_SHRINKAGE if self.shrinkage is None else self.shrinkage
            )
        compare = self._whole(right)
        return whole_rows.shrunk(compare, right, self.shrinkage) if self.shrinkage else compare

    def _whole(self, right: Rows) -> Compare:
        raise NotImplementedError

    def _corated(self, right: Sparse, shrinkage: float) -> Compare:
        raise NotImplementedError


@dataclass
class Cosine(_Similarity):
    """x.y / (|x| |y|). By default a missing rating is zero: what people chose says a great deal."""

    corated: bool = option(False, "On ratings, use only the entries that both rows have")

    def _whole(self, right: Rows) -> Compare:
        return whole_rows.cosines(right)

    def directions(self, vectors: Array) -> Array:
        return unit_rows(vectors)

    def _corated(self, right: Sparse, shrinkage: float) -> Compare:
        return corated.against(right, corated.COSINE, shrinkage)


@dataclass
class Pearson(_Similarity):
    """Correlation. Two ratings in common always correlate perfectly, hence the shrinkage."""

    def _whole(self, right: Rows) -> Compare:
        return whole_rows.correlations(right)

    def directions(self, vectors: Array) -> Array:
        return unit_rows(whole_rows.centered(vectors))

    def _corated(self, right: Sparse, shrinkage: float) -> Compare:
        return corated.against(right, corated.PEARSON, shrinkage)


@dataclass
class Msd(_Similarity):
    """1 / (1 + the mean squared difference), or 0 for rows with nothing in common."""

    def _whole(self, right: Rows) -> Compare:
        return whole_rows.closeness(right)

    def _corated(self, right: Sparse, shrinkage: float) -> Compare:
        return corated.against(right, corated.MSD, shrinkage)


@dataclass
class AdjustedCosine(_Similarity):
    """Cosine after taking off each column's mean: between items, that is each user's mean rating
    (Sarwar et al. 2001)."""

    def _whole(self, right: Rows) -> Compare:
        return whole_rows.adjusted_cosines(right)

    def _corated(self, right: Sparse, shrinkage: float) -> Compare:
        means = right.sum(axis=0) / np.bincount(right.indices, minlength=right.shape[1]).clip(1)

        def adjusted(rows: Sparse) -> Sparse:
            return with_values(rows, rows.data - means[rows.indices])

        compare = corated.against(adjusted(right), corated.COSINE, shrinkage)
        return lambda left: compare(adjusted(left))


def similarity_of(data: Dataset, context: Context) -> Similarity:
    """The similarity that came before a neighbor model, or else cosine."""
    if context.similarity:
        return context.similarity
    (cosine := Cosine()).fit(data, context)
    return cosine


def is_plain_cosine(similarity: Similarity) -> bool:
    """Whether it is a sum over the columns of rows at unit length."""
    return type(similarity) is Cosine and not (similarity.compares_ratings or similarity.shrinkage)
