"""The items that one step of training looks at, for networks with weights for every item."""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from recfw.data.arrays import Array

MAX_WHOLE_ITEMS = 6_000  # up to here, a step over all items is about as fast
OTHER_ITEMS = 1_024


class ItemSample(NamedTuple):
    """All items of a small catalog, or else a batch's own and a sample of the others.

    Attributes:
        items: Their indices, in order, or a slice of all.
        counts: How many items each stands for, which makes a sum over them unbiased.
    """

    items: Array | slice
    counts: Array

    @classmethod
    def whole(cls, n_items: int) -> Self:
        """Every item, once."""
        return cls(slice(None), np.ones(n_items, np.float32))

    @classmethod
    def around(cls, own: Array, n_items: int, random: np.random.Generator) -> Self:
        """For a batch whose events have the items `own`."""
        if n_items <= MAX_WHOLE_ITEMS:
            return cls.whole(n_items)
        drawn = random.choice(n_items, OTHER_ITEMS, replace=False)
        items = np.union1d(own, drawn)
        return cls(items, np.where(np.isin(items, own), 1, n_items / OTHER_ITEMS).astype("f"))

    def rows_of(self, table: Tensor) -> Tensor:
        """Their rows of a parameter. Those of a sample have a sparse gradient."""
        if isinstance(self.items, slice):
            return table
        items = torch.as_tensor(self.items, device=table.device)
        return torch.nn.functional.embedding(items, table, sparse=True)
