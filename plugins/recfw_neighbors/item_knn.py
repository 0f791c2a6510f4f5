from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar

import numpy as np

from recfw import (
    Array,
    Capabilities,
    Context,
    Dataset,
    Pairs,
    Partitions,
    Product,
    Queries,
    Scores,
    Sparse,
    option,
)
from recfw.toolkit import (
    contributions,
    dense,
    half_life_option,
    log_counts,
    neighbor_table_serving_work,
    neighbor_table_work,
    resolve_half_life,
    root_density,
    scaled_rows,
    top_k_neighbors,
    top_k_products,
    with_values,
)
from recfw_neighbors.averaging import damping_option, estimates_over_items, raters_option
from recfw_neighbors.similarities import is_plain_cosine, similarity_of
from recfw_neighbors.whole_rows import Compare


@dataclass
class ItemKnn:
    """Follows the most similar items: by cosine, unless another similarity came before.

    Lists score item i by sum(s_ji * r_uj) over the history's items j that have i among their
    nearest. Ratings are estimated as b_ui + sum(s_ij * (r_uj - b_uj)) / (sum(s_ij) + damping) over
    the nearest items that the user rated, with similarities between the deviations r - b.
    """

    neighbors: int = option(
        100,
        "Nearest items that each item passes its weight to",
        least=1,
        tune=(10, 1000),
        when="lists",
    )
    raters: int | None = raters_option(40, "rated items")
    damping: float = damping_option(0.3)
    discount: float | None = option(
        None,
        "A user with n items counts n ** -discount; none to suit the density",
        least=0,
        tune=(0.05, 1),
        when="lists",
    )
    half_life: float | None = half_life_option()
    smoothing: float | None = option(
        None,
        "Under cosine, users added to each item's length; none to suit the density",
        least=0,
        tune=(0.5, 100),
        when="lists",
    )

    uses: ClassVar = ("similarity",)
    takes_outsiders: ClassVar = True

    work = staticmethod(neighbor_table_work)
    serving_work = staticmethod(neighbor_table_serving_work)

    def fit(self, data: Dataset, context: Context) -> None:
        self.similarity_ = similarity_of(data, context)
        self.half_life_ = resolve_half_life(self.half_life, context.whole)
        # On sparse data, the active users are the ones who link items at all.
        density = root_density(
            data.population if self.learns_in_blocks and data.is_sample else context.whole
        )
        usual = float(np.clip(7 * density - 0.3, 0.1, 0.5))
        discount = usual if self.discount is None else self.discount
        if Capabilities(self.similarity_).compares_ratings:
            discount = 0
        weighted = partial(_weighted, half_life=self.half_life_, discount=discount)
        # With repeats, an item is its own nearest neighbor, and so may be bought again.
        if self.learns_in_blocks:
            # Where few users link items, a rare item's cosines are mostly chance.
            usual = float(np.clip(24 - 200 * density, 0, 20))
            smoothing = usual if self.smoothing is None else self.smoothing
            sides = _unit_columns(data.blocks.map(weighted), smoothing)
            self.weights_ = top_k_products(*sides, self.neighbors, context.lists_history)
        else:
            compare = self.similarity_.against(item_users := weighted(data).T.tocsr())
            self.weights_ = top_k_neighbors(
                lambda rows: compare(item_users[rows]),
                data.n_items,
                self.neighbors,
                context.lists_history,
            )
        self.biases_ = context.whole.biases if data.has_ratings else None
        self.deviations_ = self.biases_.residuals(data.ratings).T.tocsr() if self.biases_ else None
        vars(self).pop("_compare_deviations", None)

    @property
    def learns_in_blocks(self) -> bool:
        """The plain cosine is a sum over users."""
        return is_plain_cosine(self.similarity_)

    def score(self, queries: Queries) -> Scores:
        return Product(log_counts(queries, self.half_life_), self.weights_)

    def explain(self, queries: Queries, pairs: Pairs) -> Sparse:
        return contributions(
            log_counts(queries, self.half_life_), pairs, lambda j, i: self.weights_[j, i]
        )

    def predict(self, queries: Queries, pairs: Pairs) -> Array:
        assert self.biases_ is not None

        def similarities(items: Array) -> Array:
            return dense(self._compare_deviations(self.deviations_[items]))  # type: ignore[index]

        return estimates_over_items(
            similarities, self.biases_, queries.ratings, pairs, self.raters, self.damping
        )

    @cached_property
    def _compare_deviations(self) -> Compare:
        return self.similarity_.against(self.deviations_)


def _weighted(data: Dataset, half_life: float, discount: float) -> Sparse:
    user_items = log_counts(data, half_life)
    lengths = np.diff(user_items.indptr).clip(1)
    return scaled_rows(user_items, lengths**-discount) if discount else user_items


def _unit_columns(
    by_user: Partitions[Sparse], smoothing: float
) -> tuple[Partitions[Sparse], Partitions[Sparse]]:
    """Items by users, and users by items, over each item's length in all blocks.

    The length is as if the item had `smoothing` further users of the usual weight.
    """
    squares = by_user.sum(lambda rows: with_values(rows, rows.data**2).sum(axis=0, dtype=float))
    squares += smoothing * squares.sum() / max(by_user.sum(lambda rows: rows.nnz), 1)
    scale = (np.where(squares > 0, squares, 1) ** -0.5).astype(np.float32)
    by_user = by_user.map(lambda rows: with_values(rows, rows.data * scale[rows.indices]))
    return by_user.map(lambda rows: rows.T.tocsr()), by_user
