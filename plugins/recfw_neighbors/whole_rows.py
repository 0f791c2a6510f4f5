"""Similarities over all columns, where a missing entry is zero. Sparse rows stay sparse."""

from collections.abc import Callable

import numpy as np

from recfw import Array, Product, Rows, Scores, Sparse
from recfw.toolkit import (
    as_sparse,
    assemble_rows,
    dense,
    dot_products,
    scaled_rows,
    squared_norms,
    top_k,
    unit_rows,
    with_values,
)

Compare = Callable[[Rows], Scores]
FLAT = 1e-6  # a centered length this small, relative to the whole, is rounding


def cosines(right: Rows) -> Compare:
    multiply = dot_products(unit_rows(right))
    return lambda left: multiply(unit_rows(left))


def pruned_cosines(right: Sparse, most: int) -> Compare:
    """Cosines in which a column counts only for the `most` rows in which it weighs most.

    That bounds the work for a row, however many others share its columns.
    """
    whole = unit_rows(right).T.tocsr()
    is_long = np.diff(whole.indptr) > most
    pruned = as_sparse([top_k(whole[is_long], most)], right.shape[0])
    parts = [(np.flatnonzero(~is_long), whole[~is_long]), (np.flatnonzero(is_long), pruned)]
    by_column = assemble_rows(parts, right.shape[0])
    return lambda left: Product(unit_rows(left), by_column)


def centered(vectors: Array) -> Array:
    return vectors - vectors.sum(axis=1, keepdims=True) / max(vectors.shape[1], 1)


def correlations(right: Rows) -> Compare:
    """The cosines of rows less their own means."""
    if isinstance(right, np.ndarray):
        compare = cosines(centered(right))
        return lambda left: compare(centered(left))

    def standardized(rows: Rows) -> tuple[Rows, Array]:
        along_mean = rows.sum(axis=1) / np.sqrt(rows.shape[1])
        scale = _inverse_length(squared_norms(rows) - along_mean**2, rows)
        return scaled_rows(rows, scale), (along_mean * scale).astype(np.float32)

    unit_right, right_shift = standardized(right)
    multiply = dot_products(unit_right)

    def correlate(left: Rows) -> Array:
        unit_left, shift = standardized(left)
        block = dense(multiply(unit_left))
        block -= np.outer(shift, right_shift)
        return block

    return correlate


def adjusted_cosines(right: Rows) -> Compare:
    """The cosines of rows less the mean row m: (x - m).(y - m) = x.y - x.m - y.m + m.m."""
    mean, multiply = np.asarray(right.mean(axis=0), np.float32), dot_products(right)

    def shift_and_scale(rows: Rows) -> tuple[Array, Array]:
        shift = rows @ mean - mean @ mean / 2
        return shift, _inverse_length(squared_norms(rows) - 2 * shift, rows)

    right_shift, right_scale = shift_and_scale(right)

    def compare(left: Rows) -> Array:
        shift, scale = shift_and_scale(left)
        return (dense(multiply(left)) - shift[:, None] - right_shift) * scale[:, None] * right_scale

    return compare


def closeness(right: Rows) -> Compare:
    """1 / (1 + mean squared difference). For sparse rows, which agree on nearly every zero, the
    mean is taken over their overlap x.y instead; on binary rows that is Jaccard's index."""
    multiply, right_squares = dot_products(right), squared_norms(right)

    def compare(left: Rows) -> Array:
        overlap = dense(multiply(left))
        squares = (squared_norms(left)[:, None] + right_squares - 2 * overlap).clip(0)
        if isinstance(right, np.ndarray):
            return 1 / (1 + squares / max(right.shape[1], 1))
        return overlap.clip(0) / np.maximum(overlap + squares, np.float32(1e-30))

    return compare


def shrunk(compare: Compare, right: Rows, shrinkage: float) -> Compare:
    """Each similarity times n / (n + shrinkage), for n shared entries."""
    count_shared = shared_counts(right)

    def shrink(left: Rows) -> Array:
        shared = count_shared(left)
        return dense(compare(left)) * shared / (shared + np.float32(shrinkage))

    return shrink


def shared_counts(right: Rows) -> Callable[[Rows], Array]:
    multiply = dot_products(_ones(right))
    return lambda left: dense(multiply(_ones(left)))


def _ones(rows: Rows) -> Rows:
    return with_values(rows, np.ones_like(rows.data))


def _inverse_length(squares: Array, rows: Rows) -> Array:
    real = squares > FLAT * squared_norms(rows) + 1e-20
    return (real / np.sqrt(np.where(real, squares, 1))).astype(np.float32)
