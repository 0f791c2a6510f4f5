"""Data in memory as a source of blocks, and the rule for plugins that learn from blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from recfw.data.blocks import Blocks
from recfw.data.dataset import Dataset
from recfw.roles.capabilities import Capabilities
from recfw.testing.subject import Subject, close, require


@dataclass(frozen=True, eq=False)
class MemoryBlocks:
    meta: Dataset

    is_shared = False

    @property
    def n_events(self) -> int:
        return len(self.meta)

    @property
    def counts(self) -> dict[str, Any]:
        return self.meta.ledger.counts

    @property
    def address(self) -> dict[str, Any]:
        return {"source": "(memory)", "options": {}}

    def readers(self, count: int) -> Sequence[Callable[[], Dataset]]:
        return [partial(self.of_users, self.meta.users.ids[n::count]) for n in range(count)]

    def of_users(self, users: pl.Series) -> Dataset:
        return self.meta.select_users(users).compact()


def learns_alike_in_blocks(subject: Subject) -> None:
    """A ranker's scores must not depend on which users are in the sample."""
    if subject.role != "ranker" or subject.offered.wraps:
        return
    data, outputs = subject.data, []
    for share in (0.4, 0.8):
        sample = Blocks(MemoryBlocks(data), 3, share, data).sample
        (plugin := subject.plugin()).fit(sample, context := subject.context(sample))
        # One that chooses among others does so on the sample.
        if not Capabilities(plugin).learns_in_blocks or context.choices:
            return
        outputs.append(subject.output(plugin, data.queries().as_newcomers()))
    require(
        close(*outputs),
        "Its scores depend on the sample. Learn from data.blocks, or remove learns_in_blocks.",
    )
