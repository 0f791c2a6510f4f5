from dataclasses import dataclass
from functools import partial

import numpy as np

from recfw import Array, Context, Dataset, Sparse, option
from recfw.toolkit import confidence, randomized_svd, require_memory, root_density, scaled_rows
from recfw_itemwise.table import DENSE_ITEMS, WeightTable, table_work

ITERATIONS = 6  # of the SVD, whose spectrum falls slowly
NEGLIGIBLE = 2e-3  # a last coefficient below this is not worth its matrix product


@dataclass
class ChebyCf(WeightTable):
    """A spectral filter on the graph of items (Kim et al. 2025).

    With R the matrix divided by the roots of both degrees, a history x scores
    x D^-beta (h(I - 2 R'R) + low_pass V V') D^beta. D has the items' degrees, V holds R's top
    singular vectors, and the polynomial h interpolates (1 - sign(z) |z|^flatness) / 2. This is
    linear in x, so each item's row is worked out once.
    """

    order: int = option(8, "The degree of the polynomial", least=1)
    flatness: float = option(
        1.5, "How flat the filter is in the middle of the spectrum", least=0, tune=(1, 4)
    )
    rank: int | None = option(
        None,
        "Components that the low-pass filter lets through; none to suit the data",
        least=1,
        tune=(16, 512),
    )
    low_pass: float = option(0.2, "The weight of the low-pass filter", least=0, tune=(0.05, 0.8))
    beta: float | None = option(
        None,
        "How much popular targets are favored; none to suit the density",
        least=0,
        tune=(0.1, 0.6),
    )

    @staticmethod
    def work(data: Dataset) -> float:
        return 2 * table_work(data) + min(len(data.active_items), DENSE_ITEMS) ** 3 / 1e11

    def fit(self, data: Dataset, context: Context) -> None:
        self.resolve_weighting(context)
        whole = data.population
        rank = self.rank or int(np.clip(len(whole.active_items) // 80, 16, 512))
        require_memory(16 * rank * sum(data.shape), "The low-pass filter", "lower chebycf.rank")
        rows = data.blocks.map(partial(confidence, half_life=self.half_life_))
        degrees = rows.sum(lambda part: part.sum(axis=0)).clip(1e-9)

        def normalized(part: Sparse) -> Sparse:
            part = scaled_rows(part, part.sum(axis=1).clip(1e-9) ** -0.5)
            return scaled_rows(part.T.tocsr(), degrees**-0.5)

        by_item = rows.map(normalized)
        rows = by_item.map(lambda part: part.T.tocsr())
        basis = randomized_svd(rows, rank, ITERATIONS, context.seed)[1]
        coefficients = chebyshev_coefficients(self.order, self.flatness)
        usual = float(np.clip(0.55 - 5 * root_density(whole), 0.2, 0.4))
        scale = (degrees ** (usual if self.beta is None else self.beta)).astype(np.float32)

        def solver(items: Array, count: int, gram: Array) -> Array:
            laplacian = np.multiply(gram, -2, out=gram)
            laplacian[np.diag_indices(len(items))] += 1
            before, term = np.eye(count, len(items), dtype=np.float32), laplacian[:count]
            weights = coefficients[0] * before + coefficients[1] * term
            for coefficient in coefficients[2:]:
                before, term = term, 2 * (term @ laplacian) - before
                weights += coefficient * term
            weights += (self.low_pass * basis[items[:count]]) @ basis[items].T
            return weights / scale[items[:count], None] * scale[items]

        self.solve(data, [by_item], solver, 5)


def chebyshev_coefficients(order: int, flatness: float) -> list[float]:
    """As the authors' code has it: the filter's values at the extrema are set at the roots."""
    j = np.arange(order + 1)
    extrema = np.cos((order - j) * np.pi / order).round(12)
    values = (1 - np.sign(extrema) * np.abs(extrema) ** flatness) / 2
    angles = (order + 0.5 - j) * np.pi / (order + 1)
    coefficients = 2 / (order + 1) * np.cos(np.outer(j, angles)) @ values
    coefficients[0] /= 2
    return coefficients[: np.flatnonzero(np.abs(coefficients) > NEGLIGIBLE)[-1] + 1].tolist()
