from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
from scipy.special import expit, softmax

from recfw import Array, Context, Dataset, Pairs, Product, Queries, Sparse, option
from recfw.toolkit import blocks, pair_matrix, rename_keys, require_memory, rows_of, times_dense

MAX_LEVELS = 10  # enough for half stars; a finer scale is cut at quantiles


@dataclass
class Rbm:
    """A restricted Boltzmann machine (Salakhutdinov et al. 2007), by contrastive divergence.

    For ratings, each item is a softmax unit over the data's rating levels, and missing ratings are
    masked. That says nothing of what a user will choose, so lists come from a second machine with
    one binary unit per item. On a wide catalog, a step reconstructs the batch's items and a sample
    of the others, unless it is `plain`. Only training needs torch.
    """

    rank: int = option(50, "Hidden units", least=1, tune=(20, 300))
    epochs: int = option(60, "Most passes over the users", least=1)
    patience: int = option(4, "Epochs without progress that end a phase; 0 never stops", least=0)
    batch_size: int = option(100, "Users per step", least=1)
    learning_rate: float = option(0.005, "Adam's step", least=0, tune=(0.001, 0.03))
    weight_decay: float = option(0.3, "Shrinks the weights", least=0, tune=(0.001, 1))
    biases: bool = option(True, "Start each rating's levels from the user and item biases")
    hidden: Literal["sigmoid", "relu"] = option("sigmoid", "The hidden units: sigmoid or relu")
    plain: bool = option(False, "Plain contrastive divergence: no centering, and not Adam's steps")

    state_version: ClassVar = 2

    @staticmethod
    def migrate(version: int, options: dict[str, Any], state: dict[str, Any]) -> None:
        rename_keys(state, choices_="binary_rbm_", ratings_="softmax_rbm_")

    def fit(self, data: Dataset, context: Context) -> None:
        from recfw_content_rbm.machine import fit_machine

        self.levels_ = _levels(data.ratings.data)
        cells = data.n_items * max(len(self.levels_), 1)
        require_memory(
            24 * cells * (self.rank + self.batch_size),
            "The RBM",
            "lower rbm.batch_size and rbm.rank",
        )
        users, self.biases_ = data.active_users, context.whole.biases
        frequencies = (data.popularity[:, None] + 0.5) / (len(users) + 1)
        self.binary_rbm_ = fit_machine(
            "rbm",
            lambda part: part.seen[users],
            frequencies,
            _no_level_bias,
            partial(self._with, "binary_rbm_"),
            False,
            data,
            self,
            context,
        )
        self.softmax_rbm_ = None
        if len(self.levels_) > 1:
            visible = self._visible(data.ratings[users])
            self.variance_ = float(data.ratings.data.var())
            counts = visible.sum(axis=0).reshape(data.n_items, -1).sum(axis=0) + 1
            frequencies = softmax(np.log(counts) + self._bias_logits(self.biases_.item), axis=1)
            self.softmax_rbm_ = fit_machine(
                "rbm ratings",
                lambda part: self._visible(part.ratings[users]),
                frequencies,
                self._level_bias,
                partial(self._with, "softmax_rbm_"),
                True,
                data,
                self,
                context,
            )

    def score(self, queries: Queries) -> Product:
        machine = self.binary_rbm_
        hidden = np.pad(self._hidden(machine, queries.seen), ((0, 0), (0, 1)), constant_values=1)
        return Product(hidden, np.vstack([machine["weight"].T, machine["visible_bias"]]))

    def predict(self, queries: Queries, pairs: Pairs) -> Array:
        ratings, machine = np.full(len(pairs), np.nan), self.softmax_rbm_
        if machine is not None:
            visible = self._visible(queries.ratings)
            hidden, level_bias = self._hidden(machine, visible), self._level_bias(visible)
            weight = machine["weight"].reshape(queries.n_items, len(self.levels_), -1)
            bias = machine["visible_bias"].reshape(queries.n_items, -1)
            for rows in blocks(len(pairs), weight[0].size):
                item = pairs.item[rows]
                logits = (
                    np.einsum("plh,ph->pl", weight[item], hidden[pairs.query[rows]]) + bias[item]
                )
                ratings[rows] = (
                    softmax(logits + level_bias[pairs.query[rows]], axis=1) @ self.levels_
                )
        return ratings

    def _hidden(self, machine: dict[str, Array], visible: Sparse) -> Array:
        inputs = times_dense(visible, machine["weight"]) + machine["hidden_bias"]
        return inputs.clip(0) if self.hidden == "relu" else expit(inputs)

    def _with(self, machine: str, weights: dict[str, Array]) -> Rbm:
        """A copy in which one machine has these weights, to validate while it is being trained."""
        other = copy(self)
        setattr(other, machine, weights)
        return other

    def _bias_logits(self, biases: Array) -> Array:
        """The logits that move the mean of the distribution over levels by each bias."""
        logits = np.outer(biases * self.biases / self.variance_, self.levels_ - self.biases_.mean)
        return logits.astype(np.float32)

    def _level_bias(self, visible: Sparse) -> Array:
        on = visible.data > 0
        item, level = np.divmod(visible.indices[on], len(self.levels_))
        shape = visible.shape[0], len(self.biases_.item)
        ratings = pair_matrix(rows_of(visible.indptr)[on], item, self.levels_[level], shape)
        return self._bias_logits(self.biases_.user(ratings))

    def _visible(self, ratings: Sparse) -> Sparse:
        """One column for each item and level."""
        count = len(self.levels_)
        level = np.searchsorted((self.levels_[1:] + self.levels_[:-1]) / 2, ratings.data)
        shape = ratings.shape[0], ratings.shape[1] * count
        return pair_matrix(
            rows_of(ratings.indptr), ratings.indices * count + level, np.ones(ratings.nnz), shape
        )


def _no_level_bias(visible: Sparse) -> Array:
    return np.zeros((visible.shape[0], 1), np.float32)


def _levels(ratings: Array) -> Array:
    """The ratings that occur, or quantiles of a continuous scale."""
    levels = np.unique(ratings)
    if len(levels) <= MAX_LEVELS + 1:
        return levels
    return np.unique(np.quantile(ratings, (np.arange(MAX_LEVELS) + 0.5) / MAX_LEVELS))
