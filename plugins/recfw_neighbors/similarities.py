"""Similarities between rows of the interaction matrix, or between vectors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from recfw import Array, Context, Dataset, Rows, Similarity, option
from recfw.toolkit import dot_products, squared_norms, with_values
from recfw_neighbors.corated import COSINE, PEARSON, corated

Compare = Callable[[Rows], Array]


@dataclass
class Cosine:
    """x.y / (|x| |y|), with a missing entry as zero unless `corated` is set."""

    corated: bool = option(False, "On ratings, use only the entries that both rows have")
    shrinkage: float = option(
        100.0, "Shared entries at which a co-rated similarity halves", least=0, tune=(1, 1000)
    )

    def fit(self, data: Dataset, context: Context) -> None:
        self.rated_ = data.has_ratings

    def against(self, right: Rows) -> Compare:
        if self.corated and self.rated_ and not isinstance(right, np.ndarray):
            return corated(right, COSINE, self.shrinkage)
        return _angles(right, centered=False)


@dataclass
class Pearson:
    """Correlation over co-rated entries; on vectors and implicit data, over all of them.

    A correlation from n shared ratings is shrunk by n / (n + shrinkage), since two ratings in
    common always correlate perfectly.
    """

    corated: bool = option(True, "On ratings, use only the entries that both rows have")
    shrinkage: float = option(
        100.0, "Shared entries at which a co-rated similarity halves", least=0, tune=(1, 1000)
    )

    def fit(self, data: Dataset, context: Context) -> None:
        self.rated_ = data.has_ratings

    def against(self, right: Rows) -> Compare:
        if self.corated and self.rated_ and not isinstance(right, np.ndarray):
            return corated(right, PEARSON, self.shrinkage)
        return _angles(right, centered=True)


def similarity_of(data: Dataset, context: Context) -> Similarity:
    """The similarity that came before a neighbor model, or else cosine."""
    if context.similarity:
        return context.similarity
    (cosine := Cosine()).fit(data, context)
    return cosine


def _angles(right: Rows, centered: bool) -> Compare:
    """Cosines of whole rows. Sparse rows are centered after the product, so they stay sparse."""
    unit_right, right_shift = _unit(right, centered)
    multiply = dot_products(unit_right)

    def compare(left: Rows) -> Array:
        unit_left, shift = _unit(left, centered)
        block = multiply(unit_left)
        if shift.any():
            block -= np.outer(shift, right_shift)
        return block

    return compare


def _unit(rows: Rows, centered: bool) -> tuple[Rows, Array]:
    """Rows scaled to unit (centered) length, and the part of that length that their mean holds."""
    width = max(rows.shape[1], 1)
    squares = squared_norms(rows)
    mean = rows.sum(axis=1) / width if centered else np.zeros(rows.shape[0], np.float32)
    spread = squares - width * mean**2
    scale = np.where(spread > 1e-6 * squares, np.maximum(spread, 1e-30) ** -0.5, 0).astype(
        np.float32
    )
    if isinstance(rows, np.ndarray):
        return ((rows - mean[:, None]) * scale[:, None]).astype(np.float32), np.zeros(0)
    scaled = with_values(rows, rows.data * np.repeat(scale, np.diff(rows.indptr)))
    return scaled, (mean * scale * np.sqrt(width)).astype(np.float32)
