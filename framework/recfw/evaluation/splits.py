"""Splits a data set with a splitter plugin."""

from typing import Any

from recfw.data.dataset import Dataset
from recfw.errors import RecfwError
from recfw.ingest.filters import Time, parse_time
from recfw.ingest.loading import load_like
from recfw.keywords import check_keywords
from recfw.plugins.options import create
from recfw.plugins.registry import name_of
from recfw.roles.capabilities import Capabilities
from recfw.roles.context import Goal
from recfw.roles.loader import READING_OPTIONS
from recfw.roles.splitter import Split, SplitSettings, Splitter

GOAL_SPLITS = {"next": "last", "rating": "random"}


@check_keywords()
def split(
    data: Dataset,
    method: str | Splitter | None = None,
    *,
    goal: Goal = "top",
    share: float = 0.2,
    folds: int = 5,
    cutoff: Time | None = None,
    seed: int = 0,
) -> list[Split]:
    """Hold events out. Returns one split, or one for each fold. All keep the indices of `data`.

    Args:
        data: The data set.
        method: "time", "random", "last", "kfold", "users", or another splitter's name or instance.
            By default "last" for the goal "next", "random" for "rating", and otherwise "time" if
            there are times.
        goal: What the models optimize.
        share: The share to hold out.
        folds: The number of folds, for "kfold".
        cutoff: For "time", hold out the events from this date, time or Unix time on.
        seed: The seed for random splits.
    """
    if method is None:
        usual = "time" if "timestamp" in data.events else "random"
        method = GOAL_SPLITS.get(goal, usual) if cutoff is None else "time"
    if not 0 < share < 1 or folds < 2:
        raise RecfwError("A split needs a test share between 0 and 1, and at least 2 folds.")
    splitter = create(method, role="splitter") if isinstance(method, str) else method
    name = f"The {name_of(splitter)} split"
    data.require(Capabilities(splitter).needs, name)
    settings = SplitSettings(
        goal, share, folds, None if cutoff is None else parse_time(cutoff), seed
    )
    splits = splitter.split(data, settings)
    splits = [splits] if isinstance(splits, Split) else list(splits)
    if not splits or not all(len(part.train) and len(part.test) for part in splits):
        raise RecfwError(
            f"{name} of these {len(data):,} events leaves one side empty; "
            "choose another --split, or use `recfw fit`, which holds nothing out."
        )
    return splits


@check_keywords(READING_OPTIONS)
def given_split(train: Dataset, test: Any, **reading: Any) -> Split:
    """A split from your own test set.

    Args:
        train: The training set.
        test: The test events, as anything that `load` reads.
        **reading: The reading options of `load`. By default, those of the training set.
    """
    return Split(train, load_like(test, train, **reading))
