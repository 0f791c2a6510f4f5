"""Masks of the events to hold out. None of them cuts an order."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
import polars as pl

from recfw import Array, Dataset


def from_time(data: Dataset, cutoff: datetime) -> Array:
    """The events from the cutoff on."""
    return with_whole_orders(data, (data.events["timestamp"] >= cutoff).to_numpy())


def latest_share(data: Dataset, share: float) -> Array:
    """Each user's latest share of events: at least one, and never all."""
    count, position = pl.len().over("user"), pl.int_range(pl.len()).over("user")
    held = position >= count - (count * share).round().clip(1)
    return _sparing_histories(
        data, with_whole_orders(data, data.events.select(held).to_series().to_numpy())
    )


def from_last_target(data: Dataset, is_target: Array) -> Array:
    """Each user's last target event with its order, and whatever follows, if a history is left."""
    position, last = np.arange(len(data)), np.full(data.n_users, -1)
    np.maximum.at(last, data.user, np.where(is_target, position, -1))
    held = with_whole_orders(data, (position >= last[data.user]) & (last[data.user] >= 0))
    return _sparing_histories(data, held)


def ordered_targets(data: Dataset, target_events: Sequence[str]) -> Array:
    """The target events that belong to an order. Views beside purchases have none."""
    if "order" not in data.events:
        return np.zeros(len(data), bool)
    return data.is_event(target_events) & data.events["order"].is_not_null().to_numpy()


def pair_draws(data: Dataset, random: np.random.Generator) -> Array:
    """A number in [0, 1) per event: equal within a pair, evenly spread, whatever the row order."""
    pair = pl.Series(data.user.astype(np.int64) * data.n_items + data.item).rank("dense").to_numpy()
    return random.permutation(int(pair.max()))[pair - 1] / pair.max()


def with_whole_orders(data: Dataset, held_out: Array) -> Array:
    """The mask with the other lines of its orders added."""
    if "order" not in data.events:
        return held_out
    held = data.events.filter(held_out).drop_nulls("order")
    # An order number may be any user's, but few other events have even the number.
    others = data.events.with_row_index().filter(
        ~held_out, pl.col("order").is_in(held["order"].implode())
    )
    held_out = held_out.copy()
    held_out[others.join(held, ["user", "order"], "semi")["index"]] = True
    return held_out


def first_orders(data: Dataset, held_out: Array, is_target: Array) -> Array:
    """Of the held-out events, those of each user's first order that has a target event."""
    candidates, first = np.flatnonzero(held_out & is_target), np.zeros(len(data), bool)
    first[candidates[np.unique(data.user[candidates], return_index=True)[1]]] = True
    return with_whole_orders(data, first) & held_out


def count_ties(data: Dataset, held_out: Array) -> int:
    """The users whose first held-out event has the time of their last training event."""
    if "timestamp" not in data.events:
        return 0
    sides = data.events.select("user", "timestamp", held=pl.Series(held_out))
    time, held = pl.col("timestamp"), pl.col("held")
    return int(
        sides.group_by("user")
        .agg(tie=time.filter(held).min() == time.filter(~held).max())["tie"]
        .sum()
    )


def _sparing_histories(data: Dataset, held_out: Array) -> Array:
    has_history = np.bincount(data.user[~held_out], minlength=data.n_users) > 0
    return held_out & has_history[data.user]
