"""The splitter role: what it receives and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

import polars as pl

from recfw.data.dataset import Dataset
from recfw.roles.context import Goal
from recfw.runtime.partitions import Partitions


@dataclass(frozen=True)
class Split:
    """One division of a data set. `data.take(mask)` makes its parts.

    Attributes:
        train: The events to learn from.
        test: The held-out events.
        description: How it was made, for the printed protocol.
        history: For users who are held out whole, the events that their queries show.
        notes: Sentences on anything that a reader of the results should know.
        target_events: The event types that it was made to test, if not all.
        blocks: For data beyond the memory limit, each block's own split, which the framework
            adds. `train` and `test` are then samples.
    """

    train: Dataset
    test: Dataset
    description: str = "the given training and test sets"
    history: Dataset | None = None
    notes: Sequence[str] = ()
    target_events: Sequence[str] = ()
    blocks: Partitions[Split] | None = None


@dataclass(frozen=True)
class SplitSettings:
    """The user's settings for a split. A splitter uses those that apply to it.

    Attributes:
        goal: What the models optimize.
        share: The share to hold out.
        folds: The number of folds.
        cutoff: The time from which to hold events out, in UTC, if one was given.
        seed: The seed for every random number.
        target_events: The event types that count as hits, if not all do.
        times: Where each block of users is split on its own, sorted times that stand for those of
            all. A cutoff must come from these, to be the same in every block.
    """

    goal: Goal
    share: float
    folds: int
    cutoff: datetime | None
    seed: int
    target_events: Sequence[str] = ()
    times: pl.Series | None = None


class Splitter(Protocol):
    """Holds events out, for `--split NAME` and `recfw.split`."""

    def split(self, data: Dataset, settings: SplitSettings) -> list[Split]:
        """One split, or one for each fold.

        Args:
            data: The whole data set, or one block of its users.
            settings: The user's settings.
        """
