"""The Boltzmann machine's network, and its training."""

from collections.abc import Callable, Iterator

import numpy as np

from recfw import Array, Context, Sparse
from recfw.toolkit import dense
from recfw.toolkit.neural import (
    Tensor,
    TrainingOptions,
    hold_out_entries,
    load_weights,
    nn,
    shuffled_batches,
    torch,
    train,
)


class Machine(nn.Module):
    """With one level, units are binary. With more, each item's levels are one masked softmax.

    Both layers are centered on their means, so the weights learn only what the data's frequencies
    leave open. A row's `level_bias` is added to the levels' logits of every item.
    """

    def __init__(self, frequencies: Array, rank: int) -> None:
        super().__init__()
        self.levels = frequencies.shape[1]
        self.centered = nn.Parameter(0.01 * torch.randn(*frequencies.shape, rank))
        self.bias = nn.Parameter(torch.zeros(rank))
        self.frequencies: Tensor
        self.register_buffer(
            "frequencies", torch.tensor(frequencies, dtype=torch.float32), persistent=False
        )

    def uncentered(self) -> tuple[Tensor, Tensor, Tensor]:
        """The same machine without centering: its weights, visible biases and hidden biases."""
        if self.levels == 1:
            weight, odds = self.centered[:, 0], self.frequencies.logit()
            hidden_bias = self.bias - self.frequencies[:, 0] @ weight
        else:
            weight, odds, hidden_bias = self.centered, self.frequencies.log(), self.bias
            weight = (
                weight - (self.frequencies[:, :, None] * weight).sum(1, keepdim=True)
            ).flatten(0, 1)
        return weight, odds.flatten() - weight.sum(1) / 2, hidden_bias

    def reconstruct(self, logits: Tensor, level_bias: Tensor) -> Tensor:
        if self.levels == 1:
            return logits.sigmoid()
        odds = (
            (logits.view(len(logits), -1, self.levels) + level_bias[:, None]).clamp_(-30, 30).exp_()
        )
        return (odds / odds.sum(2, keepdim=True)).flatten(1)

    def divergence(self, visible: Tensor, level_bias: Tensor) -> Tensor:
        """A difference of free energies, whose gradient is one-step contrastive divergence."""
        weight, visible_bias, hidden_bias = self.uncentered()
        from_data = visible @ weight + hidden_bias
        with torch.no_grad():
            reconstruction = self.reconstruct(
                from_data.sigmoid().bernoulli() @ weight.T + visible_bias, level_bias
            )
            if self.levels > 1:
                rated = visible.view(len(visible), -1, self.levels).sum(2, keepdim=True)
                reconstruction = (
                    reconstruction.view(len(visible), -1, self.levels) * rated
                ).flatten(1)
        energies = [
            nn.functional.softplus(x) - x / 2
            for x in (reconstruction @ weight + hidden_bias, from_data)
        ]
        return (energies[0] - energies[1]).sum(1).mean()


def fit_machine(
    name: str,
    visible: Sparse,
    frequencies: Array,
    level_bias: Callable[[Sparse], Array],
    rank: int,
    options: TrainingOptions,
    context: Context,
) -> dict[str, Array]:
    """`frequencies` is items by levels: how often each unit is on before anything is learned."""
    validation_rows, train_part, held_out = hold_out_entries(visible, context.seed)
    level_biases = {False: level_bias(train_part), True: level_bias(visible)}
    levels = frequencies.shape[1]

    def tensor(rows: Array | Sparse, machine: Machine) -> Tensor:
        return torch.from_numpy(dense(rows)).to(machine.centered.device)

    def losses(machine: Machine, random: np.random.Generator, final: bool) -> Iterator[Tensor]:
        for rows in shuffled_batches(np.arange(visible.shape[0]), options.batch_size, random):
            yield machine.divergence(
                tensor((visible if final else train_part)[rows], machine),
                tensor(level_biases[final][rows], machine),
            )

    def log_likelihood(machine: Machine) -> float:
        total, (weight, visible_bias, hidden_bias) = 0.0, machine.uncentered()
        for rows in np.array_split(validation_rows, -(-len(validation_rows) // options.batch_size)):
            known = tensor(train_part[rows], machine)
            hidden = (known @ weight + hidden_bias).sigmoid()
            probabilities = machine.reconstruct(
                hidden @ weight.T + visible_bias, tensor(level_biases[False][rows], machine)
            )
            if levels == 1:
                probabilities = probabilities / (probabilities * (1 - known)).sum(
                    1, keepdim=True
                ).clamp(1e-9)
            total += (
                (probabilities.clamp(1e-9).log() * tensor(held_out[rows], machine)).sum().item()
            )
        return total / held_out.data.sum()

    validate = log_likelihood if options.patience > 0 and held_out.data.any() else None
    weights = train(name, lambda: Machine(frequencies, rank), losses, validate, options, context)
    uncentered = load_weights(Machine(frequencies, rank), weights).uncentered()
    return dict(
        zip(
            ("weight", "visible_bias", "hidden_bias"),
            (part.detach().numpy() for part in uncentered),
            strict=True,
        )
    )
