"""Narrows a data set by period, event type and activity."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, time

import numpy as np
import polars as pl

from recfw.data.arrays import Array
from recfw.data.dataset import Dataset
from recfw.data.event_types import require_event
from recfw.errors import RecfwError


def narrow(
    data: Dataset,
    *,
    since: date | str | None = None,
    until: date | str | None = None,
    events: Sequence[str] = (),
    min_user_events: int = 0,
    min_item_events: int = 0,
) -> Dataset:
    """Keep the events from `since` through `until` (UTC) of these types, then their k-core.

    The minimums are applied again and again until both hold. The ledger lists what was removed.
    """
    if since or until:
        data.require(["timestamp"], "A date range")
        last = moment(until or datetime.max, end_of_day=True)
        inside = pl.col("timestamp").is_between(moment(since or datetime.min), last)
        data = _keep(data, data.events.select(inside).to_series().to_numpy(), "outside the dates")
        data = replace(data, returns=data.returns.filter(inside))
    if wanted := [events] if isinstance(events, str) else events:
        data.require(["event"], "A filter on event types")
        names = [name for event in wanted for name in require_event(data.events["event"], event)]
        chosen = data.events["event"].is_in(names).fill_null(False)
        data = _keep(data, chosen.to_numpy(), "other event type")
    while max(min_user_events, min_item_events) > 1:
        before = len(data)
        data = _keep(
            data, np.bincount(data.user)[data.user] >= min_user_events, "user with too few events"
        )
        data = _keep(
            data, np.bincount(data.item)[data.item] >= min_item_events, "item with too few events"
        )
        if len(data) == before:
            break
    if min_item_events:  # an item table must not bring the removed items back into the catalog
        data = replace(
            data, items=replace(data.items, listed=data.items.listed & (data.popularity > 0))
        )
    # Later events must pass the same filters. An end date and the minimums were for these alone.
    lasting = {"since": since and moment(since).isoformat(), "events": list(wanted)}
    filters = data.settings.get("filters", {}) | {
        name: value for name, value in lasting.items() if value
    }
    return replace(
        data, settings=data.settings | ({"filters": filters} if filters else {})
    ).compact()


def moment(value: date | str, end_of_day: bool = False) -> datetime:
    """A date, a time or its ISO text as naive UTC. A bare date is its first or last instant."""
    if isinstance(value, str):
        try:
            value = (date if len(value) <= len("2024-12-31") else datetime).fromisoformat(value)
        except ValueError:
            raise RecfwError(f"{value!r} is not a date; write it as 2024-12-31.") from None
    if not isinstance(value, datetime):
        return datetime.combine(value, time.max if end_of_day else time.min)
    return value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value


def _keep(data: Dataset, keep: Array, reason: str) -> Dataset:
    if keep.all():
        return data
    if not keep.any():
        raise RecfwError(f"The filters leave no events ({reason}); loosen them.")
    removed = data.take(~keep).frame().select("user", "item", reason=pl.lit(reason))
    ledger = data.ledger
    if ledger.origins is not None:
        removed = removed.hstack(ledger.origins.filter(~keep))
        ledger = replace(ledger, origins=ledger.origins.filter(keep))
    return replace(data.take(keep), ledger=ledger.rejecting(removed))
