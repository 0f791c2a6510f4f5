"""The built-in splitters."""

from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import polars as pl

from recfw import Array, Dataset, RecfwError, Split, SplitSettings


@dataclass
class TimeSplit:
    """Holds out the events from the cutoff on, or else the latest share. An order is never cut."""

    def split(self, data: Dataset, settings: SplitSettings) -> list[Split]:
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
            _split(
                data, held_out, f"events from {cutoff:%Y-%m-%d %H:%M:%S} UTC on held out", cutoff
            )
        ]


@dataclass
class RandomSplit:
    """Holds out a random share of the user-item pairs, each with all of its events."""

    def split(self, data: Dataset, settings: SplitSettings) -> list[Split]:
        _refuse_cutoff(settings)
        held_out = _pair_draws(data, np.random.default_rng(settings.seed)) < settings.share
        return [
            _split(data, held_out, f"a random {settings.share:.0%} of user-item pairs held out")
        ]


@dataclass
class LeaveLastOut:
    """Holds out the last event of each user who has two or more."""

    def split(self, data: Dataset, settings: SplitSettings) -> list[Split]:
        _refuse_cutoff(settings)
        return [_split(data, _last_events(data), "each user's last event held out")]


@dataclass
class KFold:
    """Divides the user-item pairs into random folds, and holds out each in turn."""

    def split(self, data: Dataset, settings: SplitSettings) -> list[Split]:
        _refuse_cutoff(settings)
        folds = (_pair_draws(data, np.random.default_rng(settings.seed)) * settings.folds).astype(
            int
        )
        description = f"{settings.folds} random folds of user-item pairs, each held out in turn"
        return [_split(data, folds == fold, description) for fold in range(settings.folds)]


@dataclass
class UserSplit:
    """Holds out whole users (strong generalization). Each one's query shows a part of their events,
    and the rest are to be found: the last for the goal "next", and else a random share."""

    def split(self, data: Dataset, settings: SplitSettings) -> list[Split]:
        _refuse_cutoff(settings)
        random = np.random.default_rng(settings.seed)
        users = random.permutation(data.active_users)
        is_test_user = np.isin(data.user, users[: round(len(users) * settings.share)])
        if settings.goal == "next":
            is_target, what = _last_events(data), "last event"
        else:
            is_target = _pair_draws(data, random) < settings.share
            what = f"random {settings.share:.0%} of pairs"
        description = (
            f"{settings.share:.0%} of users held out, each one's {what} found from the rest"
        )
        held = _split(data, is_test_user, description)
        return [
            replace(
                held,
                test=data.take(is_test_user & is_target),
                history=data.take(is_test_user & ~is_target),
            )
        ]


def _refuse_cutoff(settings: SplitSettings) -> None:
    if settings.cutoff:
        raise RecfwError(
            "A cutoff belongs to the time split, not to this one; drop one of the two."
        )


def _split(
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
