"""The Boltzmann machine's network, and its training."""

from collections.abc import Iterator

import numpy as np

from recfw import Array, Context, Sparse
from recfw.toolkit import rows_of, with_values
from recfw.toolkit.neural import Schedule, shuffled_batches, train

import torch  # isort: skip (after the toolkit, which names the extra if torch is missing)
from torch import Tensor, nn  # isort: skip

VALIDATION_SHARE, VALIDATION_USERS = 0.1, 1000
PRIOR_COUNT = 8.0


class Machine(nn.Module):
    """With one level, units are binary. With more, each item's levels are one masked softmax."""

    def __init__(self, visible_bias: Array, levels: int, rank: int) -> None:
        super().__init__()
        self.levels = levels
        self.weight = nn.Parameter(0.01 * torch.randn(len(visible_bias), rank))
        self.hidden_bias = nn.Parameter(torch.zeros(rank))
        # The data's own frequencies are already right, and weight decay would erode them.
        self.visible_bias: Tensor
        self.register_buffer("visible_bias", torch.tensor(visible_bias, dtype=torch.float32))

    def hidden(self, visible: Tensor) -> Tensor:
        return visible @ self.weight + self.hidden_bias

    def reconstruct(self, hidden: Tensor) -> Tensor:
        logits = hidden @ self.weight.T + self.visible_bias
        if self.levels == 1:
            return logits.sigmoid()
        odds = logits.clamp(-30, 30).exp_().view(len(hidden), -1, self.levels)
        return (odds / odds.sum(2, keepdim=True)).flatten(1)

    def divergence(self, visible: Tensor) -> Tensor:
        """A difference of free energies whose gradient is that of one-step contrastive divergence."""
        from_data = self.hidden(visible)
        with torch.no_grad():
            dream = self.reconstruct(from_data.sigmoid().bernoulli())
            if self.levels > 1:
                rated = visible.view(len(visible), -1, self.levels).sum(2, keepdim=True)
                dream = (dream.view(len(visible), -1, self.levels) * rated).flatten(1)
        softplus = nn.functional.softplus
        return (softplus(self.hidden(dream)) - softplus(from_data)).sum(1).mean()


def fit_machine(
    name: str, visible: Sparse, levels: int, options: Schedule, context: Context
) -> dict[str, Array]:
    random = np.random.default_rng(context.seed)
    checked = np.sort(random.permutation(visible.shape[0])[:VALIDATION_USERS])
    held = (random.random(visible.nnz) < VALIDATION_SHARE) & np.isin(
        rows_of(visible.indptr), checked
    )
    shown, asked = with_values(visible, ~held), with_values(visible, held)

    def tensor(rows: Sparse, machine: Machine) -> Tensor:
        return torch.from_numpy(rows.toarray()).to(machine.weight.device)

    def losses(machine: Machine, random: np.random.Generator, final: bool) -> Iterator[Tensor]:
        for rows in shuffled_batches(np.arange(visible.shape[0]), options.batch_size, random):
            yield machine.divergence(tensor((visible if final else shown)[rows], machine))

    def log_likelihood(machine: Machine) -> float:
        total = 0.0
        for rows in np.array_split(checked, -(-len(checked) // options.batch_size)):
            known = tensor(shown[rows], machine)
            chances = machine.reconstruct(machine.hidden(known).sigmoid())
            if levels == 1:
                chances = chances / (chances * (1 - known)).sum(1, keepdim=True).clamp(1e-9)
            total += (chances.clamp(1e-9).log() * tensor(asked[rows], machine)).sum().item()
        return total / held.sum()

    validated = options.patience > 0 and held.any()
    bias = _frequencies(shown if validated else visible, levels)
    weights = train(
        name,
        lambda: Machine(bias, levels, options.rank),
        losses,
        log_likelihood if validated else None,
        options,
        context,
    )  # type: ignore[attr-defined]
    return weights | {"visible_bias": _frequencies(visible, levels).astype(np.float32)}


def _frequencies(visible: Sparse, levels: int) -> Array:
    """Each unit's log odds, with a rare item's levels drawn toward those of all items."""
    counts = visible.sum(axis=0).reshape(-1, levels)
    if levels == 1:
        return np.log((counts + 0.5) / (visible.shape[0] - counts + 0.5)).ravel()
    smoothed = counts + PRIOR_COUNT * (counts.sum(axis=0) + 1) / (counts.sum() + levels)
    return np.log(smoothed / smoothed.sum(axis=1, keepdims=True)).ravel()
