"""Histories as padded batches. Padding comes last, where a causal network never looks at it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from recfw.data.arrays import Array, offsets_of, rows_of
from recfw.data.queries import Queries
from recfw.toolkit.behavior import BEHAVIORS, behaviors, visit_starts

__all__ = ["BEHAVIORS", "Batch", "Windows"]


class Batch(NamedTuple):
    """Windows of histories, oldest step first and padded at the end.

    Attributes:
        item: Windows by steps, the item indices.
        behavior: Windows by steps by five codes, for `SequenceNetwork.behavior`.
        visit: Windows by steps, a number that rises with each new visit.
        mask: Windows by steps, false on padding.
    """

    item: Tensor
    behavior: Tensor
    visit: Tensor
    mask: Tensor


class Windows:
    """A window is a range of positions among the queries' events."""

    def __init__(self, queries: Queries, device: torch.device) -> None:
        self.queries, self.device = queries, device
        self._columns = queries.item, behaviors(queries), np.cumsum(visit_starts(queries))

    def batch(self, starts: Array, ends: Array) -> tuple[Batch, Array]:
        """The tensors, and the position of each step."""
        positions = starts[:, None] + np.arange((ends - starts).max())
        mask = positions < ends[:, None]
        positions = np.minimum(positions, ends[:, None] - 1)
        item, behavior, visit = (self.tensor(column[positions]) for column in self._columns)
        return Batch(item, behavior, visit, torch.from_numpy(mask).to(self.device)), positions

    def tensor(self, indices: Array) -> Tensor:
        return torch.from_numpy(indices.astype(np.int64)).to(self.device)

    def training_windows(
        self, ends: Array, length: int, max_windows: int, random: np.random.Generator
    ) -> tuple[Array, Array]:
        """The starts and ends of up to `max_windows` windows per history, back from its end.

        The cuts between them move from epoch to epoch.
        """
        starts = self.queries.offsets[:-1]
        slack = np.where(
            ends - starts > length, random.integers(length // 2 + 1, size=len(ends)), 0
        ) * (max_windows > 1)
        counts = np.minimum(-(-(ends - starts + slack) // length), max_windows).clip(0)
        owner = rows_of(offsets := offsets_of(counts))
        stops = (ends + slack)[owner] - (np.arange(len(owner)) - offsets[owner]) * length
        return np.maximum(stops - length, starts[owner]), np.minimum(stops, ends[owner])


def length_buckets(
    lengths: Array, steps: int, random: np.random.Generator | None = None
) -> Iterator[Array]:
    """Groups of windows of like length, with about `steps` steps each and little padding."""
    noise = random.uniform(0.95, 1.05, len(lengths)) if random else 1
    order = np.argsort(lengths * noise, kind="stable")
    cuts = np.flatnonzero(np.diff(np.cumsum(lengths[order]) // steps)) + 1
    groups = [group for group in np.split(order, cuts) if len(group)]
    return (
        groups[at] for at in (random.permutation(len(groups)) if random else range(len(groups)))
    )
