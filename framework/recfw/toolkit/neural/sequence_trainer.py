"""One fit of a sequence model: its batches, its loss and its validation."""

from collections.abc import Iterator
from typing import Literal, Protocol

import numpy as np
import torch
from torch import Tensor

from recfw.data.arrays import Array
from recfw.data.dataset import Dataset
from recfw.roles.stages import Context
from recfw.toolkit.neural import losses
from recfw.toolkit.neural.layers import SequenceNetwork
from recfw.toolkit.neural.training import device_for, low_precision
from recfw.toolkit.neural.windows import Batch, Windows, length_buckets

FULL_SOFTMAX_UP_TO = 6_000  # items
LEAST_STEPS = 40  # in an epoch, which small data needs too
VALIDATION_USERS = 2_000
AHEAD_FOR_TOP = 40  # events; for the coming period, any of them may be the target


class SequenceModel(Protocol):
    """What a lesson needs of the model."""

    loss: Literal["softmax", "sampled", "pairwise"] | None
    length: int
    windows: int
    negatives: int
    patience: int
    batch_size: int
    repeats_: bool

    def rivals(self, users: Array, random: np.random.Generator) -> Array: ...

    def scores_at(
        self, network: SequenceNetwork, windows: Windows, users: Array, ends: Array
    ) -> Iterator[tuple[Array, Tensor]]: ...


class SequenceTrainer:
    def __init__(self, model: SequenceModel, data: Dataset, context: Context) -> None:
        self.model, self.queries = model, data.queries()
        self.windows = Windows(self.queries, device_for())
        self.ahead = AHEAD_FOR_TOP if context.goal == "top" else 1
        self.items = data.active_items
        self.loss = model.loss or (
            "softmax" if len(self.items) <= FULL_SOFTMAX_UP_TO else "sampled"
        )
        chances = np.sqrt(data.popularity[self.items])
        self.chances = chances / chances.sum()
        long_enough = np.flatnonzero((self.queries.lengths > 2) & (model.patience > 0))
        count = min(VALIDATION_USERS, len(long_enough) // 3)
        self.checked = np.random.default_rng(context.seed).permutation(long_enough)[:count]
        self.shown_ends = self.queries.offsets[1:].copy()
        self.shown_ends[self.checked] -= (self.queries.lengths[self.checked] // 5).clip(
            1, min(self.ahead, 10)
        )

    def losses(
        self, network: SequenceNetwork, random: np.random.Generator, final: bool
    ) -> Iterator[Tensor]:
        model, last = self.model, (self.queries.offsets[1:] if final else self.shown_ends) - 1
        starts, ends = self.windows.covering(last, model.length, model.windows, random)
        steps = min(model.batch_size, max(len(self.queries.events) // LEAST_STEPS, 64))
        for rows in length_buckets(ends - starts, steps, random):
            batch, positions = self.windows.batch(starts[rows], ends[rows])
            positions = positions[batch.real.cpu().numpy()]
            users = self.queries.row[positions]
            reach = np.minimum(last[users] - positions, self.ahead)
            targets = self.queries.item[positions + 1 + random.integers(reach)]
            with low_precision(self.windows.device):
                loss = self._loss(network, batch, users, targets, random)
            yield loss

    def validate(self, network: SequenceNetwork) -> float:
        """The mean of 1 / log2(rank + 1) over the held-out events."""
        gains, ends = [], self.shown_ends[self.checked]
        for rows, block in self.model.scores_at(network, self.windows, self.checked, ends):
            for user, scores in zip(self.checked[rows], block.cpu().numpy(), strict=True):
                start, end = self.queries.offsets[user : user + 2]
                shown, held = np.split(
                    self.queries.item[start:end], [self.shown_ends[user] - start]
                )
                if not self.model.repeats_:
                    scores[shown] = -np.inf
                gains.append(
                    np.mean(1 / np.log2(1 + np.count_nonzero(scores >= scores[held, None], axis=1)))
                )
        return float(np.mean(gains))

    def _loss(
        self,
        network: SequenceNetwork,
        batch: Batch,
        users: Array,
        targets: Array,
        random: np.random.Generator,
    ) -> Tensor:
        tensor, vectors = self.windows.tensor, network.items
        every_state, wanted = network(batch), tensor(targets)
        states = every_state[batch.real]
        if torch.is_autocast_enabled(states.device.type):
            states = states.bfloat16()
        if self.loss == "softmax":
            loss = losses.full_softmax(
                states, vectors(tensor(self.items)), tensor(np.searchsorted(self.items, targets))
            )
        elif self.loss == "sampled":
            drawn = random.choice(len(self.items), self.model.negatives, p=self.chances)
            corrections = torch.tensor(
                -np.log(self.chances[drawn] * len(drawn)), device=states.device
            )
            loss = losses.sampled_softmax(
                states, vectors(wanted), vectors(tensor(self.items[drawn])), corrections
            )
        else:
            loss = losses.pairwise(
                states, vectors(wanted), vectors(tensor(self.model.rivals(users, random)))
            )
        if self.model.repeats_:
            odds, chances = network.repeater(every_state)
            same = batch.item[batch.real.nonzero()[:, 0]] == wanted[:, None]
            loss = loss + losses.repeating(odds[batch.real], chances[batch.real], same)
        return loss + network.penalty(batch)
