"""Narrows a data set by period, event type and activity."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from functools import partial
from typing import Any, TypeAlias, cast
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from recfw.data.arrays import Array
from recfw.data.blocks import Blocks
from recfw.data.dataset import Dataset
from recfw.data.event_types import require_event
from recfw.data.vocabulary import Vocabulary
from recfw.errors import RecfwError
from recfw.ingest.listing import with_listing_rules
from recfw.ingest.logs import inherited_reading
from recfw.ingest.row_rules import LOW_RATING
from recfw.keywords import check_keywords

Time: TypeAlias = date | str | float | np.datetime64
# A count from 1970 is in the first unit that puts it before the year 5138.
EPOCH_UNITS = {1e11: 1e6, 1e14: 1e3, 1e17: 1.0, float("inf"): 1e-3}  # limit: microseconds
OUTSIDE_DATES, OTHER_TYPE = "outside the dates", "other event type"


@dataclass(frozen=True)
class Condition:
    """One of `narrow`'s tests of an event, in a form that a database can apply.

    Attributes:
        reason: The words in the ledger for an event that fails it.
        column: The column that is tested.
        bounds: The lowest and the highest value, between which a blank passes too.
        values: Or else, the values that pass.
    """

    reason: str
    column: str
    bounds: tuple[Any, Any] | None = None
    values: Sequence[str] = ()


@check_keywords()
def narrow[Data: Dataset | Blocks](
    data: Data,
    *,
    since: Time | None = None,
    until: Time | None = None,
    events: Sequence[str] = (),
    binarize: float | None = None,
    min_user_events: int = 0,
    min_item_events: int = 0,
) -> Data:
    """Filter the events. The ledger of the result lists what was removed.

    The minimums are applied again and again until both hold, which gives the k-core.

    Args:
        data: The data set, in memory or in blocks.
        since: Keep the events from this date or time on, in the zone that the data was read with,
            or else UTC.
        until: Keep the events through this date or time.
        events: Keep these event types.
        binarize: Keep the ratings from this value up, as implicit events.
        min_user_events: Keep the users with at least this many events.
        min_item_events: Keep the items with at least this many events.
    """
    tests: dict[str, Any] = {
        "since": since,
        "until": until,
        "events": as_names(events),
        "binarize": binarize,
    }
    if isinstance(data, Dataset):
        return cast(Data, _narrowed(data, True, min_user_events, min_item_events, **tests))
    if any((since, until, events, binarize is not None, min_user_events, min_item_events)):
        return cast(Data, _narrowed_blocks(data, min_user_events, min_item_events, tests))
    return data


def _narrowed_blocks(
    data: Blocks, min_user_events: int, min_item_events: int, tests: dict[str, Any]
) -> Blocks:
    filter_conditions(data.meta, **tests)  # which checks them
    # Its rows stand for the event types, and so stay whatever their times and ratings.
    meta = data.meta.take(data.meta.is_event(tests["events"]))
    if tests["binarize"] is not None:
        meta.require(["rating"], "Binarizing")
        meta = replace(meta, events=meta.events.drop("rating"))
    settings = _narrowed(data.meta, False, 0, 0, **tests).settings
    meta = replace(meta, settings=settings, ledger=data.meta.ledger)
    if tests["events"] and "hiding_types" in meta.settings:
        meta = with_listing_rules(meta, inherited_reading(meta, {}))
    step = partial(narrow_block, meta.settings, min_user_events, tests)
    return _item_core(data.then(step, meta), min_user_events, min_item_events)


def narrow_block(
    settings: dict[str, Any], min_user_events: int, tests: dict[str, Any], block: Dataset
) -> Dataset:
    """A block may be left without events, and has the `settings` of the whole."""
    return replace(_narrowed(block, False, min_user_events, 0, **tests), settings=settings)


def _item_core(data: Blocks, min_user_events: int, min_item_events: int) -> Blocks:
    """Each round takes a pass, since an item's events are in every block."""
    if not min_item_events:
        return data
    catalog, core = data.meta.items, data
    while True:
        counts = core.partitions(partial(Dataset.with_catalog, items=catalog)).sum(
            lambda block: np.bincount(block.item, minlength=block.n_items)
        )
        catalog = catalog.take(keep := counts >= min_item_events)
        core = data.then(
            partial(_within, catalog, min_user_events), replace(data.meta, items=catalog)
        )
        if not counts[~keep].any():
            return core


def _within(catalog: Vocabulary, min_user_events: int, block: Dataset) -> Dataset:
    return _narrowed(block.with_catalog(catalog), False, min_user_events, 0)


def _narrowed(
    data: Dataset,
    is_whole: bool,
    min_user_events: int,
    min_item_events: int,
    since: Time | None = None,
    until: Time | None = None,
    events: Sequence[str] = (),
    binarize: float | None = None,
) -> Dataset:
    """Only a whole data set keeps a ledger, and must have something left."""
    filtered = _recorded if is_whole else lambda part, keep, _: part.take(keep)
    zone = data.settings.get("timezone")
    since = since and parse_time(since, zone=zone).replace(tzinfo=UTC)
    if since or until:
        first, last = _period(data, since, until)
        inside = pl.col("timestamp").is_between(first, last)
        data = filtered(data, data.events.select(inside).to_series().to_numpy(), OUTSIDE_DATES)
        # A dislike from before the period still holds.
        hidden = (
            data.hidden.filter(pl.col("timestamp") <= last) if len(data.hidden) else data.hidden
        )
        data = replace(data.filter_side_tables(inside), hidden=hidden)
    if wanted := as_names(events):
        if is_whole:
            _event_names(data, wanted)  # which checks them
        data = filtered(data, data.is_event(wanted), OTHER_TYPE)
        if is_whole and "hiding_types" in data.settings:
            data = with_listing_rules(data, inherited_reading(data, {}))
    if binarize is not None and (is_whole or data.has_ratings):
        data.require(["rating"], "Binarizing")
        data = filtered(data, ~(data.rating < np.float32(binarize)), LOW_RATING)
        tables: dict[str, Any] = {n: t.drop("rating", strict=False) for n, t in data.tables.items()}
        data = replace(data, **tables)
    while max(min_user_events, min_item_events) > 1:
        before = len(data)
        data = filtered(
            data, np.bincount(data.user)[data.user] >= min_user_events, "user with too few events"
        )
        data = filtered(
            data, np.bincount(data.item)[data.item] >= min_item_events, "item with too few events"
        )
        if len(data) == before:
            break
    if min_item_events:  # an item table must not bring the removed items back into the catalog
        data = replace(
            data, items=replace(data.items, listed=data.items.listed & (data.popularity > 0))
        )
    # Later events must pass the same filters. An end date and the minimums were for these alone.
    inherited = {
        "since": since and parse_time(since).replace(tzinfo=UTC if zone else None).isoformat(),
        "events": list(wanted),
    }
    filters = data.settings.get("filters", {}) | {
        name: value for name, value in inherited.items() if value
    }
    filters |= {} if binarize is None else {"binarize": binarize}
    return replace(
        data, settings=data.settings | ({"filters": filters} if filters else {})
    ).compact()


def filter_conditions(
    data: Dataset,
    since: Time | None = None,
    until: Time | None = None,
    events: Sequence[str] = (),
    binarize: float | None = None,
) -> list[Condition]:
    """Tests that no event fails which `narrow` would keep, in its order.

    Args:
        data: A data set with the settings, the columns and the event types of the one to filter.
        since: As for `narrow`.
        until: As for `narrow`.
        events: As for `narrow`.
        binarize: As for `narrow`.
    """
    found = []
    if since or until:
        found.append(Condition(OUTSIDE_DATES, "timestamp", _period(data, since, until)))
    if wanted := as_names(events):
        found.append(Condition(OTHER_TYPE, "event", values=_event_names(data, wanted)))
    if binarize is not None and data.has_ratings:
        lowest = np.nextafter(np.float32(binarize), -np.inf)  # `narrow` compares 32-bit numbers
        found.append(Condition(LOW_RATING, "rating", (float(lowest), math.inf)))
    return found


def _period(data: Dataset, since: Time | None, until: Time | None) -> tuple[datetime, datetime]:
    data.require(["timestamp"], "A date range")
    zone = data.settings.get("timezone")
    first = parse_time(since, zone=zone) if since else datetime.min
    return first, parse_time(until, end_of_day=True, zone=zone) if until else datetime.max


def _event_names(data: Dataset, wanted: Sequence[str]) -> list[str]:
    data.require(["event"], "A filter on event types")
    return [name for event in wanted for name in require_event(data.events["event"], event)]


def parse_time(value: Time, end_of_day: bool = False, zone: str | None = None) -> datetime:
    """A date, a time, its ISO text or a Unix time, as naive UTC.

    A bare date stands for its first instant, or with `end_of_day` its last. One that states no zone
    is in `zone`, or UTC.
    """
    try:
        parsed = _as_date(value)
    except ValueError, TypeError, OverflowError:
        raise RecfwError(f"{value!r} is not a date; write it as 2024-12-31.") from None
    if not isinstance(parsed, datetime):
        parsed = datetime.combine(parsed, time.max if end_of_day else time.min)
    if zone and not parsed.tzinfo:
        parsed = parsed.replace(tzinfo=ZoneInfo(zone))
    return parsed.astimezone(UTC).replace(tzinfo=None) if parsed.tzinfo else parsed


def _as_date(value: Time) -> date:
    if isinstance(value, date):
        return value
    # Four to eight digits are a year or a compact date, and a Unix time only before April 1973.
    if isinstance(value, str | np.datetime64) and not re.fullmatch(r"\d{9,}(\.\d+)?", str(value)):
        return (date if len(str(value)) <= len("2024-12-31") else datetime).fromisoformat(
            str(value)
        )
    count = float(cast(float, value))
    unit = next((micro for limit, micro in EPOCH_UNITS.items() if abs(count) < limit), math.nan)
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=count * unit)


def _recorded(data: Dataset, keep: Array, reason: str) -> Dataset:
    if keep.all():
        return data
    if not keep.any():
        raise RecfwError(f"The filters leave no events ({reason}); loosen them.")
    removed = data.take(~keep).frame().select("user", "item", reason=pl.lit(reason))
    ledger = data.ledger
    if ledger.origins is not None:
        removed = removed.hstack(ledger.origins.filter(~keep))
        ledger = replace(ledger, origins=ledger.origins.filter(keep))
    return replace(data.take(keep), ledger=ledger.with_rejects(removed))


def as_names(names: str | Sequence[str]) -> tuple[str, ...]:
    """One name or several, as a tuple."""
    return (names,) if isinstance(names, str) else tuple(names)


def require_targets(data: Dataset, target_events: Sequence[str]) -> None:
    """Raise an error unless the data has events of each of these types."""
    for name in target_events:
        data.require(["event"], "A target event")
        require_event(data.events["event"], name)


def require_items(data: Dataset) -> None:
    """Raise an error if the data's orders name no items."""
    if not data.has_items:
        raise RecfwError(
            "The orders name no items, so there is nothing to list; use `recfw segments` or "
            "`recfw engagement`, or name the items' column with --column item=NAME."
        )
