from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from recfw import Array, Context, Dataset, Rows, option
from recfw.toolkit import dense, dot_products, squared_norms, unit_rows, with_values
from recfw_neighbors.whole_rows import Compare, cosines

SAMPLE = 600  # rows, which give 360,000 pairs
MIN_WEIGHT = 0.05


@dataclass
class LearnedMetric:
    """Cosine with a learned weight on each column. The paper gives no formula; this one is ours.

    Is sharing a rare item better evidence than sharing a best seller? Columns are put in bands by
    how common they are, and half of them are hidden. The bands' weights are the non-negative
    regression of two rows' overlap on the hidden half, on their overlap in each band of the rest.
    """

    bands: int = option(6, "Groups of columns, from rare to common, that share a weight", least=1)

    def fit(self, data: Dataset, context: Context) -> None:
        self.seed_ = context.seed

    def against(self, right: Rows) -> Compare:
        roots = np.sqrt(self.column_weights(right))
        compare = cosines(_scaled_columns(right, roots))
        return lambda left: compare(_scaled_columns(left, roots))

    def column_weights(self, rows: Rows) -> Array:
        random = np.random.default_rng(self.seed_)
        mass = squared_norms(rows.T if isinstance(rows, np.ndarray) else rows.T.tocsr())
        order = np.argsort(mass, kind="stable")
        band = np.empty(len(mass), int)
        band[order] = self.bands * np.cumsum(mass[order]) / (1.001 * mass.sum() + 1e-9)
        hidden = random.random(len(mass)) < 0.5
        sample = unit_rows(rows[np.sort(random.permutation(rows.shape[0])[:SAMPLE])])
        others = ~np.eye(sample.shape[0], dtype=bool)

        def overlap(columns: Array) -> Array:
            part = sample[:, np.flatnonzero(columns)]
            return dense(dot_products(part)(part))[others]

        evidence = np.array([overlap(~hidden & (band == b)) for b in range(self.bands)]).T
        if not evidence.any():
            return np.ones(len(mass), np.float32)
        target = overlap(hidden)
        weights, _ = nnls(evidence - evidence.mean(axis=0), target - target.mean())
        return (weights / max(weights.max(), 1e-9)).clip(MIN_WEIGHT)[band].astype(np.float32)


def _scaled_columns(rows: Rows, factors: Array) -> Rows:
    if isinstance(rows, np.ndarray):
        return rows * factors
    return with_values(rows, rows.data * factors[rows.indices])
