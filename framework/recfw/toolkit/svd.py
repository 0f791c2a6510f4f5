"""A truncated SVD of a sparse matrix."""

from functools import partial

import numpy as np
import polars as pl

from recfw.data.arrays import Array, Sparse, unit_rows
from recfw.data.features import Features
from recfw.runtime.partitions import Partitions
from recfw.scoring.products import times_dense

OVERSAMPLING = 10  # as Halko et al. advise
FLOAT64_ROWS = 4_096  # converted at a time
NEGLIGIBLE = 1e-6  # of the largest eigenvalue: below it, float32 holds only rounding


def randomized_svd(
    matrix: Sparse | Partitions[Sparse], rank: int, iterations: int, seed: int
) -> tuple[Array, Array]:
    """The largest singular values, and V (columns by components); fewer where the rank is lower.

    This is the range finder of Halko et al. (2011). It keeps a basis on the side of the rows only
    and factorizes small Gram matrices, which is several times faster than QR on the tall factors.
    The rows may come in partitions.
    """
    rows = matrix if isinstance(matrix, Partitions) else Partitions([matrix], in_memory=True)
    transposed, is_whole = rows.map(lambda part: part.T.tocsr()), rows.in_memory
    width = min(rank + OVERSAMPLING, rows.sum(lambda part: part.shape[0]))

    def start(part: Sparse) -> Array:
        random = np.random.default_rng(seed if is_whole else [seed, part.nnz])
        return random.standard_normal((part.shape[0], width), np.float32)

    projected = transposed.sum(times_dense, rows.map(start))
    for _ in range(iterations + 1):
        basis = rows.map(partial(times_dense, right=projected))
        values, vectors = _eigen(basis.sum(_gram), NEGLIGIBLE**2)
        basis = basis.map(partial(_whitened, vectors / np.sqrt(values), is_whole))
        projected = transposed.sum(times_dense, basis)
        del basis
    values, vectors = _eigen(projected.T @ projected)
    singular_values = np.sqrt(values[:rank])
    return singular_values, projected @ (vectors[:, :rank] / singular_values)


def _gram(columns: Array) -> Array:
    """In float64, since a Gram matrix squares the condition number."""
    precise = (part.astype(np.float64) for part in _row_blocks(columns))
    return sum((part.T @ part for part in precise), np.zeros((columns.shape[1],) * 2))


def _whitened(whitening: Array, in_place: bool, columns: Array) -> Array:
    columns = columns if in_place else columns.copy()
    for part in _row_blocks(columns):
        part[:, : whitening.shape[1]] = part @ whitening
    return columns[:, : whitening.shape[1]]


def _row_blocks(columns: Array) -> list[Array]:
    return np.array_split(columns, 1 + len(columns) // FLOAT64_ROWS)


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
