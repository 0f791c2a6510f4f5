from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl

from recfw import Array, Context, Dataset, Queries, option
from recfw.toolkit import pair_matrix, rename_keys
from recfw_retail.categories import categories_of
from recfw_retail.customers import describe, purchases
from recfw_retail.naming import ARCHETYPES, MAIN, main_features

MAX_CATEGORIES = 20
N_INITIAL_CENTERS = 6
SAMPLE = 50_000  # customers who set the scale


@dataclass
class Rfm:
    """A customer as recency, number of purchase days, and spend net of returns.

    The habits (basket size, peak hour, weekend share, spend by category) follow at a lower weight,
    so that segments differ first in what a marketer acts on. "Today" is the end of the data.
    """

    habits: float = option(0.25, "Weight of the habits, beside 1 for the main features", least=0)
    min_max: bool = option(False, "Scale the plain features by their range, as the paper does")

    needs: ClassVar = ("timestamp",)
    state_version: ClassVar = 2

    @staticmethod
    def migrate(version: int, options: dict[str, Any], state: dict[str, Any]) -> None:
        rename_keys(state, paying_="has_purchases_")

    def fit(self, data: Dataset, context: Context) -> None:
        self.has_purchases_ = data.has_purchases
        self.refunds_ = data.refunds().select("user", "timestamp", "spend")
        names = categories_of(data)
        largest = names.value_counts().sort("count", "category", descending=True)["category"]
        self.categories_ = (
            names.replace_strict(largest, range(len(largest))).clip(0, MAX_CATEGORIES).to_numpy()
        )
        sample = np.random.default_rng(context.seed).permutation(data.active_users)[:SAMPLE]
        features = data.map_users(self._features, np.sort(sample))
        self.mean_, std = features.mean(axis=0), features.std(axis=0)
        std = np.ptp(features, axis=0) if self.min_max else std
        weights = np.where(np.arange(len(std)) < len(MAIN), 1, self.habits)
        self.scale_ = weights / np.where(std > 1e-9, std, np.inf)
        shares = slice(-self.categories_.max() - 1, None)  # together they count as one habit
        if not self.min_max:
            self.scale_[shares] = self.habits / (np.linalg.norm(std[shares]) + 1e-9)

    def reduce(self, queries: Queries) -> Array:
        return ((self._features(queries) - self.mean_) * self.scale_).astype(np.float32)

    def initial_centers(self) -> Array:
        """Starting centers at the six usual kinds of customer, which have no place on a range."""
        if self.min_max:
            return np.zeros((0, len(self.mean_)))
        main = np.array(
            [archetype.center for archetype in ARCHETYPES[:N_INITIAL_CENTERS]], np.float32
        )
        return np.pad(main, ((0, 0), (0, len(self.mean_) - len(MAIN))))

    def _features(self, queries: Queries) -> Array:
        lines = purchases(queries, self.has_purchases_)
        customers = describe(queries, lines, self.refunds_)
        hour = pl.col("peak_hour") * (2 * np.pi / 24)
        habits = customers.select(
            "basket" if self.min_max else pl.col("basket").log1p(),
            "weekend",
            sin=hour.sin(),
            cos=hour.cos(),
        )
        row, item, spend = (lines[column].to_numpy() for column in ("row", "item", "spend"))
        shape = len(queries), self.categories_.max() + 1
        by_category = pair_matrix(row, self.categories_[item], spend, shape).toarray()
        shares = by_category / by_category.sum(axis=1, keepdims=True).clip(1e-9)
        main = customers.select(MAIN).to_numpy() if self.min_max else main_features(customers)
        return np.hstack([main, habits.fill_null(0).to_numpy(), shares])
