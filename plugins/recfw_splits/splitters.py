"""The built-in splitters."""

from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise
from typing import ClassVar

import numpy as np
import polars as pl

from recfw import Array, Dataset, RecfwError, Split, SplitSettings
from recfw_splits import masks


@dataclass
class TimeSplit:
    """Holds out the events from the cutoff on, or else the latest share. An order is never cut."""

    def split(self, data: Dataset, settings: SplitSettings) -> list[Split]:
        cutoff = _cutoff(data, settings)
        held_out = masks.from_time(data, cutoff)
        description = f"events from {cutoff:%Y-%m-%d %H:%M:%S} UTC on held out"
        return [_temporal(data, ~held_out, held_out, description, settings, cutoff)]


@dataclass
class RollingSplit:
    """Cuts the period that `time` holds out into `--folds` windows with equal numbers of events.
    Each window is tested after training on everything before it."""

    validated_by: ClassVar = "time"

    def split(self, data: Dataset, settings: SplitSettings) -> list[Split]:
        start = _cutoff(data, settings)
        times = (times := _times(data, settings)).filter(times >= start)
        later = (
            times[np.arange(1, settings.folds) * len(times) // settings.folds]
            if len(times)
            else times
        )
        cutoffs = [start, *later.filter(later > times.min()).unique().sort()]
        held = [*(masks.from_time(data, cutoff) for cutoff in cutoffs), np.zeros(len(data), bool)]
        description = f"{len(cutoffs)} time windows in turn, from {start:%Y-%m-%d %H:%M:%S} UTC on"
        return [
            _temporal(data, ~now, now & ~after, description, settings, cutoff)
            for cutoff, (now, after) in zip(cutoffs, pairwise(held), strict=True)
        ]


@dataclass
class UserTimeSplit:
    """Holds out the latest share of each user's events. It tests every user, but the model may
    learn from other users' later events."""

    def split(self, data: Dataset, settings: SplitSettings) -> list[Split]:
        _refuse_cutoff(settings)
        held_out = masks.latest_share(data, settings.share)
        description = f"each user's latest {settings.share:.0%} of events held out"
        return [_temporal(data, ~held_out, held_out, description, settings)]


@dataclass
class RandomSplit:
    """Holds out a random share of the user-item pairs, each with all of its events."""

    def split(self, data: Dataset, settings: SplitSettings) -> list[Split]:
        _refuse_cutoff(settings)
        held_out = masks.pair_draws(data, np.random.default_rng(settings.seed)) < settings.share
        description = f"a random {settings.share:.0%} of user-item pairs held out"
        return [_split(data, ~held_out, held_out, description)]


@dataclass
class LeaveLastOut:
    """Holds out each user's last order, or else last event, if that leaves them a history."""

    def split(self, data: Dataset, settings: SplitSettings) -> list[Split]:
        _refuse_cutoff(settings)
        held_out, test, what = _last(data, settings)
        part = _split(data, ~held_out, test, f"each user's {what} held out")
        return [replace(part, notes=_tie_notes(data, held_out))]


@dataclass
class KFold:
    """Divides the user-item pairs into random folds, and holds out each in turn."""

    validated_by: ClassVar = "random"

    def split(self, data: Dataset, settings: SplitSettings) -> list[Split]:
        _refuse_cutoff(settings)
        draws = masks.pair_draws(data, np.random.default_rng(settings.seed))
        folds = (draws * settings.folds).astype(int)
        description = f"{settings.folds} random folds of user-item pairs, each held out in turn"
        return [
            _split(data, folds != fold, folds == fold, description)
            for fold in range(settings.folds)
        ]


@dataclass
class UserSplit:
    """Holds out whole users (strong generalization). Each one's query shows a part of their events,
    and the rest are to be found: the last for the goal "next", and else a random share."""

    chosen: ClassVar = ""

    def split(self, data: Dataset, settings: SplitSettings) -> list[Split]:
        _refuse_cutoff(settings)
        random = np.random.default_rng(settings.seed)
        users = self._in_order(data, random)
        is_test_user = np.isin(data.user, users[: round(len(users) * settings.share)])
        if settings.goal == "next":
            is_target, test, what = _last(data, settings)
        else:
            is_target = test = masks.pair_draws(data, random) < settings.share
            what = f"random {settings.share:.0%} of pairs"
        held = f"{self.chosen}{settings.share:.0%} of users held out"
        description = f"{held}, each one's {what} found from the rest"
        part = _split(data, ~is_test_user, is_test_user & test, description)
        notes = _tie_notes(data, is_test_user & is_target) if settings.goal == "next" else []
        return [replace(part, history=data.take(is_test_user & ~is_target), notes=notes)]

    def _in_order(self, data: Dataset, random: np.random.Generator) -> Array:
        """The users, with those to hold out first."""
        return random.permutation(data.active_users)


@dataclass
class NewUserSplit(UserSplit):
    """Like `users`, but holds out those who came last, by time or else in the file. Where each
    user is one visit, this is how a website meets them."""

    chosen: ClassVar = "the latest "

    def _in_order(self, data: Dataset, random: np.random.Generator) -> Array:
        return data.events["user"].unique(maintain_order=True).to_numpy()[::-1]


def _split(
    data: Dataset, train: Array, test: Array, description: str, cutoff: datetime | None = None
) -> Split:
    # Only a cutoff can tell which returns were known when training ended.
    known = data.filter_side_tables(pl.col("timestamp") < cutoff if cutoff else pl.lit(False))
    # Dislikes are no answers to a test, and no list may show them.
    known = known if cutoff else replace(known, hidden=data.hidden)
    return Split(known.take(train), data.take(test), description)


def _temporal(
    data: Dataset,
    train: Array,
    test: Array,
    description: str,
    settings: SplitSettings,
    cutoff: datetime | None = None,
) -> Split:
    """For the goal "next", only the first of each user's held-out orders is to be found."""
    if (
        settings.goal == "next"
        and (ordered := masks.ordered_targets(data, settings.target_events)).any()
    ):
        test = masks.first_orders(data, test, ordered)
        description += ", and each user's next order to be found"
    return _split(data, train, test, description, cutoff)


def _cutoff(data: Dataset, settings: SplitSettings) -> datetime:
    if "timestamp" not in data.events:
        raise RecfwError("The data has no timestamps to split by; choose --split random.")
    times = _times(data, settings)
    return settings.cutoff or times[int(len(times) * (1 - settings.share))]


def _times(data: Dataset, settings: SplitSettings) -> pl.Series:
    return data.events["timestamp"] if settings.times is None else settings.times


def _refuse_cutoff(settings: SplitSettings) -> None:
    if settings.cutoff:
        raise RecfwError(
            "A cutoff belongs to the time split, not to this one; drop one of the two."
        )


def _last(data: Dataset, settings: SplitSettings) -> tuple[Array, Array, str]:
    """The events to keep from training, those of them that are to be found, and what these are."""
    if (ordered := masks.ordered_targets(data, settings.target_events)).any():
        held_out = masks.from_last_target(data, ordered)
        return held_out, masks.first_orders(data, held_out, ordered), "last order"
    held_out = masks.from_last_target(data, data.is_event(settings.target_events))
    return held_out, held_out, "last " + (" or ".join(settings.target_events) or "event")


def _tie_notes(data: Dataset, held_out: Array) -> list[str]:
    ties, users = masks.count_ties(data, held_out), len(np.unique(data.user[held_out]))
    if not ties:
        return []
    return [
        f"For {ties:,} of {users:,} test users ({ties / users:.0%}), the answer has the same time "
        "as the event before it, so the file's order breaks the tie."
    ]
