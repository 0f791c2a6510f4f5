"""The Boltzmann machine's network, and its training."""

from collections.abc import Callable, Iterator

import numpy as np

from recfw import Array, Context, Sparse
from recfw.toolkit import dense
from recfw.toolkit.neural import (
    Schedule,
    Tensor,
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
    leave open. A row's `tilt` is added to the levels' logits of every item.
    """

    def __init__(self, chances: Array, rank: int) -> None:
        super().__init__()
        self.levels = chances.shape[1]
        self.own = nn.Parameter(0.01 * torch.randn(*chances.shape, rank))
        self.bias = nn.Parameter(torch.zeros(rank))
        self.chances: Tensor
        self.register_buffer(
            "chances", torch.tensor(chances, dtype=torch.float32), persistent=False
        )

    def plain(self) -> tuple[Tensor, Tensor, Tensor]:
        """The same machine without centering: its weights, visible biases and hidden biases."""
        if self.levels == 1:
            weight, odds = self.own[:, 0], self.chances.logit()
            hidden_bias = self.bias - self.chances[:, 0] @ weight
        else:
            weight, odds, hidden_bias = self.own, self.chances.log(), self.bias
            weight = (weight - (self.chances[:, :, None] * weight).sum(1, keepdim=True)).flatten(
                0, 1
            )
        return weight, odds.flatten() - weight.sum(1) / 2, hidden_bias

    def reconstruct(self, logits: Tensor, tilt: Tensor) -> Tensor:
        if self.levels == 1:
            return logits.sigmoid()
        odds = (logits.view(len(logits), -1, self.levels) + tilt[:, None]).clamp_(-30, 30).exp_()
        return (odds / odds.sum(2, keepdim=True)).flatten(1)

    def divergence(self, visible: Tensor, tilt: Tensor) -> Tensor:
        """A difference of free energies, whose gradient is one-step contrastive divergence."""
        weight, visible_bias, hidden_bias = self.plain()
        from_data = visible @ weight + hidden_bias
        with torch.no_grad():
            dream = self.reconstruct(
                from_data.sigmoid().bernoulli() @ weight.T + visible_bias, tilt
            )
            if self.levels > 1:
                rated = visible.view(len(visible), -1, self.levels).sum(2, keepdim=True)
                dream = (dream.view(len(visible), -1, self.levels) * rated).flatten(1)
        energies = [
            nn.functional.softplus(x) - x / 2 for x in (dream @ weight + hidden_bias, from_data)
        ]
        return (energies[0] - energies[1]).sum(1).mean()


def fit_machine(
    name: str,
    visible: Sparse,
    chances: Array,
    tilt: Callable[[Sparse], Array],
    rank: int,
    options: Schedule,
    context: Context,
) -> dict[str, Array]:
    """`chances` is items by levels: how often each unit is on before anything is learned."""
    checked, shown, asked = hold_out_entries(visible, context.seed)
    tilts = {False: tilt(shown), True: tilt(visible)}
    levels = chances.shape[1]

    def tensor(rows: Array | Sparse, machine: Machine) -> Tensor:
        return torch.from_numpy(dense(rows)).to(machine.own.device)

    def losses(machine: Machine, random: np.random.Generator, final: bool) -> Iterator[Tensor]:
        for rows in shuffled_batches(np.arange(visible.shape[0]), options.batch_size, random):
            yield machine.divergence(
                tensor((visible if final else shown)[rows], machine),
                tensor(tilts[final][rows], machine),
            )

    def log_likelihood(machine: Machine) -> float:
        total, (weight, visible_bias, hidden_bias) = 0.0, machine.plain()
        for rows in np.array_split(checked, -(-len(checked) // options.batch_size)):
            known = tensor(shown[rows], machine)
            hidden = (known @ weight + hidden_bias).sigmoid()
            chances = machine.reconstruct(
                hidden @ weight.T + visible_bias, tensor(tilts[False][rows], machine)
            )
            if levels == 1:
                chances = chances / (chances * (1 - known)).sum(1, keepdim=True).clamp(1e-9)
            total += (chances.clamp(1e-9).log() * tensor(asked[rows], machine)).sum().item()
        return total / asked.data.sum()

    validate = log_likelihood if options.patience > 0 and asked.data.any() else None
    weights = train(name, lambda: Machine(chances, rank), losses, validate, options, context)
    plain = load_weights(Machine(chances, rank), weights).plain()
    return dict(
        zip(
            ("weight", "visible_bias", "hidden_bias"),
            (part.detach().numpy() for part in plain),
            strict=True,
        )
    )
