"""The Boltzmann machine's network, and its training."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from recfw import Array, Context, Dataset, Sparse
from recfw.toolkit import dense
from recfw.toolkit.neural import (
    EarlyStopping,
    ItemSample,
    Tensor,
    load_weights,
    nn,
    shuffled_batches,
    torch,
    train,
)


class Machine(nn.Module):
    """With one level, units are binary. With more, each item's levels are one masked softmax.

    Both layers are centered on their means, so the weights learn only what the data's frequencies
    leave open. A `plain` machine is not, and learns its visible biases from zero.
    A row's `level_bias` is added to the levels' logits of every item.
    """

    def __init__(
        self, frequencies: Array, rank: int, plain: bool = False, relu: bool = False
    ) -> None:
        super().__init__()
        self.levels, self.relu = frequencies.shape[1], relu
        self.hidden_mean = 0.0 if plain or relu else 0.5
        self.visible_bias = nn.Parameter(torch.zeros(frequencies.size)) if plain else None
        self.centered = nn.Parameter(0.01 * torch.randn(len(frequencies), self.levels * rank))
        self.bias = nn.Parameter(torch.zeros(rank))
        self.frequencies: Tensor
        self.register_buffer(
            "frequencies", torch.tensor(frequencies, dtype=torch.float32), persistent=False
        )

    def uncentered(self, sample: ItemSample) -> tuple[Tensor, Tensor, Tensor]:
        """Without centering: these items' weights and biases, and the hidden biases."""
        weight = sample.rows_of(self.centered).view(len(sample.counts), self.levels, -1)
        frequencies = self.frequencies[sample.items]
        hidden_bias: Tensor = self.bias
        if self.visible_bias is not None:
            return weight.flatten(0, 1), self.visible_bias, hidden_bias
        if self.levels == 1:
            weight, odds = weight[:, 0], frequencies.logit()
            hidden_bias = (
                hidden_bias - (frequencies[:, 0] * weight.new_tensor(sample.counts)) @ weight
            )
        else:
            weight = weight - (frequencies[:, :, None] * weight).sum(1, keepdim=True)
            weight, odds = weight.flatten(0, 1), frequencies.log()
        return weight, odds.flatten() - weight.sum(1) * self.hidden_mean, hidden_bias

    def reconstruct(self, logits: Tensor, level_bias: Tensor) -> Tensor:
        if self.levels == 1:
            return logits.sigmoid()
        odds = (
            (logits.view(len(logits), -1, self.levels) + level_bias[:, None]).clamp_(-30, 30).exp_()
        )
        return (odds / odds.sum(2, keepdim=True)).flatten(1)

    def divergence(self, visible: Tensor, level_bias: Tensor, sample: ItemSample) -> Tensor:
        """A difference of free energies, whose gradient is one-step contrastive divergence."""
        weight, visible_bias, hidden_bias = self.uncentered(sample)
        from_data = visible @ weight + hidden_bias
        with torch.no_grad():
            reconstruction = self.reconstruct(
                self.draw_hidden(from_data) @ weight.T + visible_bias, level_bias
            )
            if self.levels > 1:
                rated = visible.view(len(visible), -1, self.levels).sum(2, keepdim=True)
                reconstruction = (
                    reconstruction.view(len(visible), -1, self.levels) * rated
                ).flatten(1)
            else:
                reconstruction *= reconstruction.new_tensor(sample.counts)
        energies = [
            (x.relu() ** 2 / 2 if self.relu else nn.functional.softplus(x)) - x * self.hidden_mean
            for x in (reconstruction @ weight + hidden_bias, from_data)
        ]
        difference = (energies[0] - energies[1]).sum(1)
        if self.visible_bias is not None:
            difference = difference + (reconstruction - visible) @ self.visible_bias
        return difference.mean()

    def draw_hidden(self, inputs: Tensor) -> Tensor:
        """Binary units, or noisy rectified ones (Nair and Hinton 2010)."""
        if self.relu:
            return (inputs + torch.randn_like(inputs) * inputs.sigmoid().sqrt()).relu()
        return inputs.sigmoid().bernoulli()


def fit_machine(
    name: str,
    visible: Callable[[Dataset], Sparse],
    frequencies: Array,
    level_bias: Callable[[Sparse], Array],
    with_weights: Callable[[dict[str, Array]], Any],
    ratings: bool,
    data: Dataset,
    rbm: Any,
    context: Context,
) -> dict[str, Array]:
    """Train one machine, and return its uncentered weights.

    Args:
        name: Its name in progress lines and curves.
        visible: Gives the visible units of a data set's users.
        frequencies: Items by levels: how often each unit is on before anything is learned.
        level_bias: Gives each row's addition to the levels' logits.
        with_weights: Gives a ranker that has these weights, for validation.
        ratings: Whether it is validated on ratings, or else on lists.
        data: All events.
        rbm: The plugin, for its options.
        context: The run's settings.
    """
    stopping = EarlyStopping.of(data, context, rbm.patience, ratings)
    rows = {False: visible(stopping.train), True: visible(data)}
    biases = {final: level_bias(matrix) for final, matrix in rows.items()}

    def losses(machine: Machine, random: np.random.Generator, final: bool) -> Iterator[Tensor]:
        for batch in shuffled_batches(np.arange(rows[final].shape[0]), rbm.batch_size, random):
            own, (n_items, levels) = rows[final][batch], frequencies.shape
            sample = ItemSample.whole(n_items)
            if not rbm.plain:
                sample = ItemSample.around(own.indices // levels, n_items, random)
            if not isinstance(sample.items, slice):
                own = own[:, np.add.outer(sample.items * levels, range(levels)).ravel()]
            inputs = dense(own), biases[final][batch]
            units, logits = (torch.from_numpy(part).to(machine.bias.device) for part in inputs)
            yield machine.divergence(units, logits, sample)

    validate = stopping.validator(lambda machine: with_weights(_uncentered(machine)))
    build = partial(Machine, frequencies, rbm.rank, rbm.plain, rbm.hidden == "relu")
    weights = train(name, build, losses, validate, rbm, context, plain_steps=rbm.plain)
    return _uncentered(load_weights(build(), weights))


def _uncentered(machine: Machine) -> dict[str, Array]:
    parts = machine.uncentered(ItemSample.whole(len(machine.frequencies)))
    arrays = (part.detach().cpu().numpy() for part in parts)
    return dict(zip(("weight", "visible_bias", "hidden_bias"), arrays, strict=True))
