"""The ways to hold events out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any

import numpy as np
import polars as pl

from recfw.data.arrays import Array
from recfw.data.dataset import Dataset
from recfw.errors import RecfwError, suggest
from recfw.ingest.filters import moment
from recfw.ingest.loading import load_following
from recfw.roles.stages import Goal


@dataclass(frozen=True)
class Split:
    """Events to learn from, events to find, and any `history` that held-out users show."""

    train: Dataset
    test: Dataset
    description: str = "the given training and test sets"
    history: Dataset | None = None


@dataclass(frozen=True)
class _Settings:
    goal: Goal
    share: float
    folds: int
    cutoff: datetime | None
    random: np.random.Generator


def split(
    data: Dataset,
    method: str | None = None,
    *,
    goal: Goal = "top",
    share: float = 0.2,
    folds: int = 5,
    cutoff: date | str | None = None,
    seed: int = 0,
) -> list[Split]:
    """Split by `time`, `random`, `last`, `kfold` or `users`; only `kfold` gives several splits.

    Without a method the goal chooses: `last` for the next item, `random` for ratings, and
    otherwise `time` where there are times. All parts keep the indices of `data`.
    """
    if method is None:
        usual = "time" if "timestamp" in data.events else "random"
        method = "time" if cutoff else {"next": "last", "rating": "random"}.get(goal, usual)
    if method not in METHODS:
        raise RecfwError(f"There is no split {method!r}; {suggest(method, METHODS)}")
    if not 0 < share < 1 or folds < 2:
        raise RecfwError("A split needs a test share between 0 and 1, and at least 2 folds.")
    if cutoff and method != "time":
        raise RecfwError(f"A cutoff belongs to the time split, not to {method!r}; drop one.")
    splits = METHODS[method](
        data,
        _Settings(
            goal, share, folds, moment(cutoff) if cutoff else None, np.random.default_rng(seed)
        ),
    )
    if not all(len(part.train) and len(part.test) for part in splits):
        raise RecfwError(
            f"The {method} split of these {len(data):,} events leaves one side empty; "
            "choose another --split, or use `recfw fit`, which holds nothing out."
        )
    return splits


def given_split(train: Dataset, test: Any, **reading: Any) -> Split:
    """The user's own split. `test` is anything that `recfw.load` reads."""
    return Split(train, load_following(test, train, **reading))


def _by_time(data: Dataset, settings: _Settings) -> list[Split]:
    if "timestamp" not in data.events:
        raise RecfwError("The data has no timestamps to split by; choose --split random.")
    times = data.events["timestamp"]
    cutoff = settings.cutoff or times[int(len(data) * (1 - settings.share))]
    held_out = (times >= cutoff).to_numpy()
    if "order" in data.events:  # an order stays whole, on the side of its last line
        late = data.events.filter(held_out).drop_nulls("order")
        # An order number may be any user's, but few early events have even the number.
        early = data.events.with_row_index().filter(
            ~held_out, pl.col("order").is_in(late["order"].implode())
        )
        held_out = held_out.copy()
        held_out[early.join(late, ["user", "order"], "semi")["index"]] = True
    return [
        _held(data, held_out, f"events from {cutoff:%Y-%m-%d %H:%M:%S} UTC on held out", cutoff)
    ]


def _at_random(data: Dataset, settings: _Settings) -> list[Split]:
    held_out = _pair_draws(data, settings.random) < settings.share
    return [_held(data, held_out, f"a random {settings.share:.0%} of user-item pairs held out")]


def _last(data: Dataset, settings: _Settings) -> list[Split]:
    return [_held(data, _last_events(data), "each user's last event held out")]


def _in_folds(data: Dataset, settings: _Settings) -> list[Split]:
    folds = (_pair_draws(data, settings.random) * settings.folds).astype(int)
    description = f"{settings.folds} random folds of user-item pairs, each held out in turn"
    return [_held(data, folds == fold, description) for fold in range(settings.folds)]


def _by_users(data: Dataset, settings: _Settings) -> list[Split]:
    users = settings.random.permutation(data.active_users)
    outside = np.isin(data.user, users[: round(len(users) * settings.share)])
    if settings.goal == "next":
        asked, what = _last_events(data), "last event"
    else:
        asked = _pair_draws(data, settings.random) < settings.share
        what = f"random {settings.share:.0%} of pairs"
    description = f"{settings.share:.0%} of users held out, each one's {what} found from the rest"
    held = _held(data, outside, description)
    return [replace(held, test=data.take(outside & asked), history=data.take(outside & ~asked))]


def _held(
    data: Dataset, held_out: Array, description: str, cutoff: datetime | None = None
) -> Split:
    train = data.take(~held_out)
    # Only a time split can tell which returns were known when training ended.
    if len(data.returns):
        known = (
            data.returns.filter(pl.col("timestamp") < cutoff) if cutoff else data.returns.clear()
        )
        train = replace(train, returns=known)
    return Split(train, data.take(held_out), description)


def _pair_draws(data: Dataset, random: np.random.Generator) -> Array:
    """A number in [0, 1) per event: equal within a pair, evenly spread, whatever the row order."""
    pair = pl.Series(data.user.astype(np.int64) * data.n_items + data.item).rank("dense").to_numpy()
    return random.permutation(int(pair.max()))[pair - 1] / pair.max()


def _last_events(data: Dataset) -> Array:
    user = pl.col("user")
    return data.events.select(user.is_last_distinct() & ~user.is_first_distinct())[
        "user"
    ].to_numpy()


METHODS: dict[str, Callable[[Dataset, _Settings], list[Split]]] = {
    "time": _by_time,
    "random": _at_random,
    "last": _last,
    "kfold": _in_folds,
    "users": _by_users,
}
