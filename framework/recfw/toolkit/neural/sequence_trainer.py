"""One fit of a sequence model: its batches, its loss and its validation."""

from collections.abc import Iterator
from typing import Literal, Protocol

import numpy as np
import torch
from torch import Tensor

from recfw.data.arrays import Array
from recfw.data.dataset import Dataset
from recfw.roles.context import Context
from recfw.toolkit.neural import losses
from recfw.toolkit.neural.layers import SequenceNetwork
from recfw.toolkit.neural.training import device_for, low_precision
from recfw.toolkit.neural.windows import Batch, Windows, length_buckets

MAX_FULL_SOFTMAX_ITEMS = 6_000  # beyond this, the sampled loss is faster at about equal quality
MIN_STEPS = 40  # in an epoch, which small data needs too
VALIDATION_USERS = 2_000  # enough to see a plateau, at a small share of an epoch's time
TOP_HORIZON = 40  # events; for the coming period, any of them may be the target


class SequenceModel(Protocol):
    """What the trainer needs of the ranker."""

    loss: Literal["softmax", "sampled", "pairwise"] | None
    length: int
    windows: int
    negatives: int
    patience: int
    batch_size: int
    repeats_: bool

    def sample_negatives(self, users: Array, random: np.random.Generator) -> Array: ...

    def scores_at(
        self, network: SequenceNetwork, windows: Windows, users: Array, ends: Array
    ) -> Iterator[tuple[Array, Tensor]]: ...


class SequenceTrainer:
    """Holds out the last events of some users, and yields the losses on the rest."""

    def __init__(self, model: SequenceModel, data: Dataset, context: Context) -> None:
        self.model, self.queries = model, data.queries()
        self.windows = Windows(self.queries, device_for())
        self.horizon = TOP_HORIZON if context.goal == "top" else 1
        self.items = data.active_items
        self.loss = model.loss or (
            "softmax" if len(self.items) <= MAX_FULL_SOFTMAX_ITEMS else "sampled"
        )
        sampling_weights = np.sqrt(data.popularity[self.items])
        self.sampling_weights = sampling_weights / sampling_weights.sum()
        long_enough = np.flatnonzero((self.queries.lengths > 2) & (model.patience > 0))
        count = min(VALIDATION_USERS, len(long_enough) // 3)
        self.validation_users = np.random.default_rng(context.seed).permutation(long_enough)[:count]
        self.train_ends = self.queries.offsets[1:].copy()
        self.train_ends[self.validation_users] -= (
            self.queries.lengths[self.validation_users] // 5
        ).clip(1, min(self.horizon, 10))

    def losses(
        self, network: SequenceNetwork, random: np.random.Generator, final: bool
    ) -> Iterator[Tensor]:
        """One epoch's loss, batch by batch. The `final` epoch includes the validation events."""
        model, last = self.model, (self.queries.offsets[1:] if final else self.train_ends) - 1
        starts, ends = self.windows.training_windows(last, model.length, model.windows, random)
        steps = min(model.batch_size, max(len(self.queries.events) // MIN_STEPS, 64))
        for rows in length_buckets(ends - starts, steps, random):
            batch, positions = self.windows.batch(starts[rows], ends[rows])
            positions = positions[batch.mask.cpu().numpy()]
            users = self.queries.row[positions]
            steps_ahead = np.minimum(last[users] - positions, self.horizon)
            targets = self.queries.item[positions + 1 + random.integers(steps_ahead)]
            with low_precision(self.windows.device):
                loss = self._loss(network, batch, users, targets, random)
            yield loss

    def validate(self, network: SequenceNetwork) -> float:
        """The mean of 1 / log2(rank + 1) over the held-out events."""
        gains, ends = [], self.train_ends[self.validation_users]
        for rows, block in self.model.scores_at(network, self.windows, self.validation_users, ends):
            for user, scores in zip(self.validation_users[rows], block.cpu().numpy(), strict=True):
                start, end = self.queries.offsets[user : user + 2]
                history, held_out = np.split(
                    self.queries.item[start:end], [self.train_ends[user] - start]
                )
                if not self.model.repeats_:
                    scores[history] = -np.inf
                gains.append(
                    np.mean(
                        1 / np.log2(1 + np.count_nonzero(scores >= scores[held_out, None], axis=1))
                    )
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
        states = every_state[batch.mask]
        if torch.is_autocast_enabled(states.device.type):
            states = states.bfloat16()
        if self.loss == "softmax":
            loss = losses.full_softmax(
                states, vectors(tensor(self.items)), tensor(np.searchsorted(self.items, targets))
            )
        elif self.loss == "sampled":
            drawn = random.choice(len(self.items), self.model.negatives, p=self.sampling_weights)
            corrections = torch.tensor(
                -np.log(self.sampling_weights[drawn] * len(drawn)), device=states.device
            )
            loss = losses.sampled_softmax(
                states, vectors(wanted), vectors(tensor(self.items[drawn])), corrections
            )
        else:
            loss = losses.pairwise(
                states, vectors(wanted), vectors(tensor(self.model.sample_negatives(users, random)))
            )
        if self.model.repeats_:
            logits, attention = network.repeat_head(every_state)
            same = batch.item[batch.mask.nonzero()[:, 0]] == wanted[:, None]
            loss = loss + losses.repeat_loss(logits[batch.mask], attention[batch.mask], same)
        return loss + network.penalty(batch)
