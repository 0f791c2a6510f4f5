"""A truncated SVD of a sparse matrix."""

import numpy as np
import polars as pl

from recfw.data.arrays import Array, Sparse, unit_rows
from recfw.data.features import Features
from recfw.scoring.products import times_dense

OVERSAMPLING = 10  # as Halko et al. advise
FLOAT64_ROWS = 4_096  # converted at a time
NEGLIGIBLE = 1e-6  # of the largest eigenvalue: below it, float32 holds only rounding


def randomized_svd(matrix: Sparse, rank: int, iterations: int, seed: int) -> tuple[Array, Array]:
    """The largest singular values, and V (columns by components); fewer where the rank is lower.

    This is the range finder of Halko et al. (2011). It keeps a basis on the side of the rows only
    and factorizes small Gram matrices, which is several times faster than QR on the tall factors.
    """
    transposed = matrix.T.tocsr()
    width = min(rank + OVERSAMPLING, matrix.shape[0])
    basis = np.random.default_rng(seed).standard_normal((matrix.shape[0], width), np.float32)
    for _ in range(iterations + 1):
        basis = times_dense(transposed, basis)  # in two steps, so that the old one is freed
        basis = _orthonormal(times_dense(matrix, basis))
    projected = times_dense(transposed, basis)
    values, vectors = _eigen(projected.T @ projected)
    singular_values = np.sqrt(values[:rank])
    return singular_values, projected @ (vectors[:, :rank] / singular_values)


def _orthonormal(columns: Array) -> Array:
    """In place, with float64 blocks, since a Gram matrix squares the condition number."""
    width = columns.shape[1]
    parts = np.array_split(columns, 1 + len(columns) // FLOAT64_ROWS)
    precise = (part.astype(np.float64) for part in parts)
    gram = sum((part.T @ part for part in precise), np.zeros((width, width)))
    values, vectors = _eigen(gram, NEGLIGIBLE**2)
    whitening = vectors / np.sqrt(values)
    for part in parts:
        part[:, : len(values)] = part @ whitening
    return columns[:, : len(values)]


def _eigen(gram: Array, floor: float = NEGLIGIBLE) -> tuple[Array, Array]:
    """Largest first, without the negligible ones."""
    values, vectors = np.linalg.eigh(gram)
    kept = np.flatnonzero(values > floor * values.max(initial=0))[::-1]
    return values[kept], vectors[:, kept]


def embed(table: pl.DataFrame, rank: int, seed: int) -> Array:
    """A dense vector of length one per row, from a truncated SVD of its features, or zeros."""
    return embed_rows(Features.fit(table).encode(table), rank, seed)


def embed_rows(rows: Sparse, rank: int, seed: int) -> Array:
    """A unit vector for each sparse row, from a truncated SVD, or zeros for an empty row."""
    if not rows.nnz:
        return np.zeros((rows.shape[0], 0), np.float32)
    return unit_rows(times_dense(rows, randomized_svd(rows, rank, 2, seed)[1]))
