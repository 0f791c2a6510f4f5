"""The two halves of an epoch of iALS. Each row takes a preconditioned step with a line search.

A user's step needs only the items. An item's gradient and curvature are sums over users, and so
over blocks of them.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from recfw import Array, Partitions, Sparse
from recfw.toolkit import csr_arrays, in_parallel, vector_kernel

ROTATED_ROWS = 2_048  # at least, for a thread


@dataclass(frozen=True)
class Objective:
    """The weight of all pairs, the L2 penalty, and whether both are as Hu et al. have them."""

    unseen: float
    regularization: float
    published: bool

    @property
    def pull(self) -> np.float32:
        """Above zero, a seen pair's share of the all-pairs term has the target 1 too."""
        return np.float32(self.unseen * self.published)

    def penalties(self, counts: Array, n_others: int) -> Array:
        sizes = np.ones(len(counts)) if self.published else counts + self.unseen * n_others
        return (self.regularization * sizes).astype(np.float32)

    def solve(self, rows: Sparse, own: Array, other: Array, spectrum: Array, steps: int) -> Array:
        """Improves `own` in place. `spectrum` is the other side's Gram matrix, a diagonal one."""
        diagonal = (self.unseen * spectrum).astype(np.float32)
        penalties = self.penalties(np.diff(rows.indptr), len(other))
        arguments = csr_arrays(rows), own, other, diagonal, penalties, self.pull, steps
        in_parallel(_step, len(own), *arguments, offsets=rows.indptr)
        return own


def step_users(
    objective: Objective, rows: Partitions[Sparse], users: Partitions[Array], items: Array
) -> tuple[Partitions[Array], Array, Array]:
    """The new users, the items in their basis, and the items' spectrum."""
    spectrum, basis = _eigenvectors(items.T @ items)
    items = _rotated(items, basis)

    def stepped(part: Sparse, own: Array) -> Array:
        return objective.solve(part, _rotated(own, basis), items, spectrum, 1)

    return rows.map(stepped, users), items, spectrum


def step_items(
    objective: Objective, columns: Partitions[Sparse], users: Partitions[Array], items: Array
) -> tuple[Partitions[Array], Array]:
    """The users in the new items' basis, and those items."""
    gram, n_users = users.sum(lambda own: (own.T @ own, len(own)))
    spectrum, basis = _eigenvectors(gram)
    users, items = users.map(partial(_rotated, basis=basis)), _rotated(items, basis)
    if users.in_memory:  # then both sums are taken while an item's users are in the cache
        return users, objective.solve(columns.handles[0], items, users.handles[0], spectrum, 1)
    gradient, hessian, counts = columns.sum(partial(_gradients, items, objective.pull), users)
    ridge = (objective.unseen * spectrum).astype(np.float32)
    ridge = ridge + objective.penalties(counts, n_users)[:, None]
    gradient -= ridge * items
    direction = gradient / (hessian + ridge)
    curvature = columns.sum(partial(_curvatures, direction), users) + np.float32(1e-30)
    curvature += np.einsum("ij,ij,ij->i", ridge, direction, direction)
    return users, items + (np.vecdot(gradient, direction) / curvature)[:, None] * direction


def _eigenvectors(gram: Array) -> tuple[Array, Array]:
    spectrum, basis = np.linalg.eigh(gram)
    return spectrum.clip(0), basis


def _rotated(factors: Array, basis: Array) -> Array:
    result = np.empty_like(factors)

    def rotate(start: int, stop: int) -> None:
        np.matmul(factors[start:stop], basis, out=result[start:stop])

    in_parallel(rotate, len(factors), least=ROTATED_ROWS)
    return result


def _gradients(items: Array, pull: np.float32, columns: Sparse, users: Array) -> tuple[Array, ...]:
    """A block's share of each item's gradient, of its Hessian's diagonal, and of its count."""
    sums = np.zeros(items.shape, np.float32), np.zeros(items.shape, np.float32)
    arguments = csr_arrays(columns), items, users, pull, *sums
    in_parallel(_add_gradients, len(items), *arguments, offsets=columns.indptr)
    return *sums, np.diff(columns.indptr)


def _curvatures(direction: Array, columns: Sparse, users: Array) -> Array:
    sums = np.empty(len(direction), np.float32)
    arguments = csr_arrays(columns), direction, users, sums
    in_parallel(_set_curvatures, len(direction), *arguments, offsets=columns.indptr)
    return sums


@vector_kernel
def _add_gradient(
    row: int,
    rows: tuple[Array, ...],
    p: Array,
    other: Array,
    pull: np.float32,
    gradient: Array,
    hessian: Array,
) -> None:
    offsets, columns, weights = rows
    for entry in range(offsets[row], offsets[row + 1]):
        q, weight, error = other[np.uint32(columns[entry])], weights[entry], np.float32(1)
        for f in range(len(p)):
            error -= p[f] * q[f]
        for f in range(len(p)):
            gradient[f] += (weight * error + pull) * q[f]
            hessian[f] += weight * q[f] * q[f]


@vector_kernel
def _curvature(row: int, rows: tuple[Array, ...], direction: Array, other: Array) -> np.float32:
    offsets, columns, weights = rows
    total = np.float32(0)
    for entry in range(offsets[row], offsets[row + 1]):
        q, along = other[np.uint32(columns[entry])], np.float32(0)
        for f in range(len(direction)):
            along += direction[f] * q[f]
        total += weights[entry] * along * along
    return total


@vector_kernel
def _step(
    start: int,
    stop: int,
    rows: tuple[Array, ...],
    own: Array,
    other: Array,
    diagonal: Array,
    penalties: Array,
    pull: np.float32,
    steps: int,
) -> None:
    width = own.shape[1]
    gradient, direction = np.empty(width, np.float32), np.empty(width, np.float32)
    for row in range(start, stop):
        p = own[row]
        for _ in range(steps):
            for f in range(width):
                direction[f] = diagonal[f] + penalties[row]  # the Hessian's diagonal, for now
                gradient[f] = -direction[f] * p[f]
            _add_gradient(row, rows, p, other, pull, gradient, direction)
            gain, curvature = np.float32(0), np.float32(1e-30)
            for f in range(width):
                direction[f] = gradient[f] / direction[f]
                gain += gradient[f] * direction[f]
                curvature += (diagonal[f] + penalties[row]) * direction[f] * direction[f]
            curvature += _curvature(row, rows, direction, other)
            for f in range(width):
                p[f] += gain / curvature * direction[f]


@vector_kernel
def _add_gradients(
    start: int,
    stop: int,
    rows: tuple[Array, ...],
    own: Array,
    other: Array,
    pull: np.float32,
    gradients: Array,
    hessians: Array,
) -> None:
    for row in range(start, stop):
        _add_gradient(row, rows, own[row], other, pull, gradients[row], hessians[row])


@vector_kernel
def _set_curvatures(
    start: int, stop: int, rows: tuple[Array, ...], directions: Array, other: Array, sums: Array
) -> None:
    for row in range(start, stop):
        sums[row] = _curvature(row, rows, directions[row], other)
