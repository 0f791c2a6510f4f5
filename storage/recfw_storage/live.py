"""Live events as a part of a model's histories, and of a stored set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import polars as pl

import recfw
from recfw import Dataset, DatasetInfo, Histories, Log, Queries
from recfw.toolkit import event_kind, read_added, with_events, wording_of
from recfw_storage.journal import Journal

# An export may give a purchase only its day, or a local time.
SAME_PURCHASE, SAME_EVENT = timedelta(days=1), timedelta(seconds=1)
NEGATIVE = ("dislike", "return", "removal", "impression")
time = pl.col("timestamp")


@dataclass(frozen=True, eq=False)
class LiveHistories:
    """A model's own histories, followed by the journal's events that it has not learned from."""

    journal: Journal
    name: str
    info: DatasetInfo
    fitted: Histories

    @property
    def training_set(self) -> Dataset:
        return self.fitted.training_set

    def get(self, users: pl.Series) -> Queries:
        queries = self.fitted.get(users)
        if (rows := self.journal.of_users(self.name, set(users.to_list()))) is None:
            return queries
        known = queries.events.with_columns(
            user=users[queries.row], item=self.info.items.ids[queries.item]
        )
        rows = _unknown_to(known, rows)
        # They count as of the model's own today, or an old model would let one click outweigh all.
        if "timestamp" in known:
            rows = rows.with_columns(time.clip(upper_bound=self.info.end.item()))
        rows = read_added(rows, self.info, self.info.end)
        return with_events(self.info, users, queries, rows)

    def add(self, events: Sequence[Mapping[str, Any]]) -> None:
        ids = {"user": self.info.users, "item": self.info.items}
        self.journal.add(
            self.name,
            [[{**e, **{k: v.normalize_id(e[k]) for k, v in ids.items()}} for e in events]],
        )

    @property
    def added(self) -> pl.DataFrame | None:
        if (rows := self.journal.events(self.name)) is None:
            return self.fitted.added
        rows = read_added(_unknown_to(self.training_set.frame(), rows), self.info, self.info.end)
        return pl.concat(
            [part for part in (self.fitted.added, rows) if part is not None], how="diagonal"
        )


def with_live_events(data: Dataset | None, rows: pl.DataFrame) -> Dataset:
    """A stored set with its live events, or those alone."""
    if data is None:
        return recfw.load(Log(rows), keep=["stray time"])
    theirs = data.of_users(data.users.index(rows["user"].unique()))
    rows = _unknown_to(theirs.frame(), rows)
    kept = [name for name in rows.columns if name in data.events.columns]
    if "event" in rows and "event" not in kept:
        matters = _needs_type(data, rows)
        if rows.select(matters.any()).item():
            kept.append("event")
            rows = (
                rows
                if wording_of(data).is_shop
                else rows.with_columns(pl.when(matters).then("event"))
            )
    if rows.is_empty():
        return data
    merged = recfw.append(data, Log(rows.select(kept)), keep=["stray time"])
    note = f"With {len(rows):,} live events from `recfw serve`."
    return replace(merged, ledger=merged.ledger.with_notes(note))


def block_with_live_events(block: Dataset, rows: pl.DataFrame) -> Dataset:
    """For some of a set's users, whose events must keep the columns of all the others'."""
    parts = [rows]
    if (
        "event" not in block.events
    ):  # dislikes stay apart from the events, and so give them no types
        parts = [rows.filter(~_needs_type(block, rows)), rows.filter(_kinds(rows) == "dislike")]
    for part in parts:
        if len(part) and len(block):
            block = with_live_events(block, part)
    return block


def _needs_type(data: Dataset, rows: pl.DataFrame) -> pl.Expr:
    """A set without types gets them only where they matter: in a shop, and for dislikes."""
    return _kinds(rows) != "purchase" if wording_of(data).is_shop else _kinds(rows).is_in(NEGATIVE)


def _unknown_to(known: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """The live events that are not among the known ones, as an export or a fit brings them back.

    One is known if they have that user, item and kind of event: at the same second or, for a
    purchase, within a day. Without times, it is enough that they have the pair.
    """
    if "timestamp" not in known:
        keys = ["user", "item", *(["rating"] if "rating" in known and "rating" in rows else [])]
        return rows.join(known, keys, "anti", maintain_order="left")
    is_typed = "event" in known
    live = rows.select(
        "user",
        "item",
        time,
        kind=_kinds(rows) if is_typed else None,
        is_sale=_kinds(rows) == "purchase",
    )
    known = known.select("user", "item", then=time, kind=_kinds(known) if is_typed else None)
    pairs = live.with_row_index().join(known, ["user", "item", "kind"], nulls_equal=True)
    limit = pl.when("is_sale").then(SAME_PURCHASE).otherwise(SAME_EVENT)
    same = pairs.filter((pl.col("then") - time).abs() < limit)["index"]
    return rows.filter(~pl.int_range(pl.len()).is_in(same.implode()))


def _kinds(rows: pl.DataFrame) -> pl.Expr:
    """An event without a type counts as a purchase."""
    if "event" not in rows:
        return pl.lit("purchase")
    kinds = {name: event_kind(name) for name in rows["event"].drop_nulls().unique()}
    return pl.col("event").replace_strict(kinds, default="purchase", return_dtype=pl.String)
