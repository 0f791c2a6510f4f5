"""The Gaussian conditional of each row's vector, given the other side's."""

import numpy as np

from recfw import Array
from recfw.toolkit import in_parallel, serial_blas, vector_kernel


def solve_rows(
    offsets: Array,
    columns: Array,
    targets: Array,
    weights: Array,
    other: Array,
    means: Array,
    precision: Array,
    noise: Array,
) -> tuple[Array, Array]:
    """Each row's vector, and its dot product with each of its entries' `other` vectors.

    A row has the prior N(mean, 1 / precision), and sees targets ~ N(vector . other, 1 / weight).
    With standard normal `noise` the vector is a draw from the posterior, and with zeros its mean.
    """
    vectors, fitted = np.array(means @ precision, np.float32), np.empty(len(columns), np.float32)
    floats = (
        np.require(part, np.float32, ["C", "W"])
        for part in (targets, weights, other, precision, noise)
    )
    arguments = offsets, columns, *floats, vectors, fitted
    with serial_blas():
        in_parallel(_solve, len(vectors), *arguments, offsets=offsets)
    return vectors, fitted


@vector_kernel
def _solve(
    start: int,
    stop: int,
    offsets: Array,
    columns: Array,
    targets: Array,
    weights: Array,
    other: Array,
    precision: Array,
    noise: Array,
    vectors: Array,
    fitted: Array,
) -> None:
    width = other.shape[1]
    for row in range(start, stop):
        x, first, last = vectors[row], offsets[row], offsets[row + 1]
        scaled = np.empty((last - first, width), np.float32)
        for entry in range(first, last):
            q, root, own = other[columns[entry]], np.sqrt(weights[entry]), scaled[entry - first]
            pull = weights[entry] * targets[entry]
            for f in range(width):
                own[f] = root * q[f]
                x[f] += pull * q[f]
        system = scaled.T @ scaled
        for f in range(width):  # the Cholesky factor in place, and the forward solve with it
            for g in range(f + 1):
                total = precision[f, g] + system[f, g]
                for h in range(g):
                    total -= system[f, h] * system[g, h]
                system[f, g] = (
                    np.sqrt(max(total, np.float32(1e-6))) if f == g else total / system[g, g]
                )
            total = x[f]
            for g in range(f):
                total -= system[f, g] * x[g]
            x[f] = total / system[f, f]
        for f in range(width):
            x[f] += noise[row, f]
        for f in range(width - 1, -1, -1):
            x[f] /= system[f, f]
            for g in range(f):
                x[g] -= system[f, g] * x[f]
        for entry in range(first, last):
            q, total = other[columns[entry]], np.float32(0)
            for f in range(width):
                total += x[f] * q[f]
            fitted[entry] = total
