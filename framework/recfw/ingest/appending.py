"""Adds a later export to a data set."""

from dataclasses import replace
from typing import Any

import polars as pl

from recfw.data.dataset import Dataset
from recfw.data.event_types import is_of_kinds
from recfw.data.vocabulary import Vocabulary
from recfw.errors import RecfwError, collecting_warnings
from recfw.ingest.cleaning import clean
from recfw.ingest.encoding import clean_ids, upsert
from recfw.ingest.filters import narrow
from recfw.ingest.listing import with_listing_rules
from recfw.ingest.loading import Options, as_log, read_like
from recfw.ingest.overlap import DAY, STORED
from recfw.ingest.pairing import MARGIN
from recfw.ingest.revisions import EDITED, OUTDATED, settled
from recfw.ingest.row_rules import REPEATED, with_types
from recfw.ingest.spelling import respelled, respelled_types
from recfw.ingest.suppression import SuppressionList, blanked
from recfw.keywords import check_keywords
from recfw.roles.loader import READING_OPTIONS, Log

REQUIRED = ("rating", "order", "quantity", "price")  # in an export, if the stored events have them
IN_LEDGER = -1  # the line of a stored row that is no event, and was counted when it was first read


@check_keywords(READING_OPTIONS)
def append(
    data: Dataset,
    source: Any,
    *,
    items: Any = None,
    users: Any = None,
    options: Options = None,
    **reading: Any,
) -> Dataset:
    """The data set with a source's events added. Events that it has already count once.

    The start date and event types that it was narrowed to apply to the new events too.

    Args:
        data: The data set, which is left unchanged.
        source: The new events, as anything that `load` reads.
        items: A table of new or changed item attributes.
        users: A table of new or changed user attributes.
        options: Options of loaders.
        **reading: The reading options of `load`. By default, those that `data` was read with.
    """
    with collecting_warnings() as warnings:
        new, settings = read_like(data, source, reading, items, users, options)
    old = as_log(data)
    # Dislikes can be added to events without types, since they stay apart from them.
    typed = new.rows.get_column("event", default=pl.Series(dtype=pl.String)).drop_nulls()
    only_dislikes = len(typed) and is_of_kinds(typed.cast(pl.String), ["dislike"]).all()
    for column in ("timestamp",) if only_dislikes else ("timestamp", "event"):
        if (column in data.events) != (column in new.rows) and len(new.rows):
            raise RecfwError(
                f"Only one of the two logs has a column for the {column}, so they cannot be "
                f"joined; name it with --column {column}=NAME, or ignore it with {column}=none."
            )
    added, forgotten = _conformed(new.rows, data, old.rows), SuppressionList.of(data)
    if len(people := forgotten.among(added["user"])):
        added = blanked(added, pl.col("user").is_in(people.implode()).fill_null(False))
    rows = _stacked(data, old.rows, added)
    waived = [name for name in REQUIRED if settings.columns.get(name) == "none"]
    # A Log is no export: it holds events that a program made, such as those of a request.
    required = [] if isinstance(source, Log) else [name for name in REQUIRED if name not in waived]
    rows = settled(rows, data.ledger, required).drop("index")
    # The next export is held to the stored columns again.
    columns = {k: v for k, v in settings.columns.items() if k not in waived or k not in data.events}
    settings = replace(settings, columns=columns)
    log = Log(
        rows,
        _merged_table(data.items, old.items, new.items),
        _merged_table(data.users, old.users, new.users),
        caseless=old.caseless,
        inferred={name: new.inferred[name] for name in {"unrated"} & new.inferred.keys()},
    )
    joined = clean(log, settings)
    rejects = joined.ledger.rejects.filter(pl.col("line").ne_missing(IN_LEDGER))
    rejects = _with_repeats_marked(rejects, data.ledger.rejects)
    ledger = replace(data.ledger, origins=None)
    if not len(rejects) == rejects["reason"].is_in([REPEATED, OUTDATED]).sum() == len(new.rows):
        ledger = replace(ledger, read=ledger.read + len(new.rows)).with_rejects(rejects)
    ledger = ledger.with_notes(*new.notes).with_warnings(*warnings)
    joined = forgotten.erase(with_listing_rules(replace(joined, ledger=ledger), settings))
    filters = data.settings.get("filters", {})
    # The new rows were binarized as they were read.
    narrowed = narrow(joined, since=filters.get("since"), events=filters.get("events", ()))
    return replace(narrowed, settings=narrowed.settings | ({"filters": filters} if filters else {}))


def _conformed(rows: pl.DataFrame, data: Dataset, stored: pl.DataFrame) -> pl.DataFrame:
    """An export's rows, with the types and the spelling of ids that the stored ones have."""
    rows = with_types(rows)
    if not data.has_ratings and "rating" in rows and rows["rating"].n_unique() == 1:
        rows = rows.drop("rating")
    if "event" in rows and "event" in stored:
        rows = rows.with_columns(respelled_types(rows["event"], stored["event"]))
    if "timestamp" in rows and "timestamp" in stored and rows["timestamp"].count():
        stored = stored.filter(pl.col("timestamp") >= rows.select(DAY.min() - MARGIN).item())
    known = {"user": data.users.ids, "item": data.items.ids}
    known |= {name: stored[name].drop_nulls() for name in ("order", "session") if name in stored}
    rows = rows.with_columns(respelled(rows[name], known[name]) for name in known if name in rows)
    # Stored guests have no id, however an export writes that.
    is_guest = clean_ids(rows["user"]).is_null()
    if len(data.guest_orders) and data.users.index(["0"])[0] < 0:
        is_guest |= rows["user"] == "0"
    is_guest &= pl.Series(data.users.index(rows["user"]) < 0)
    file = pl.col("file").cast(pl.String) if "file" in rows else pl.lit("new")
    return rows.with_columns(user=pl.when(~is_guest).then("user"), file=file)


def _stacked(data: Dataset, stored: pl.DataFrame, added: pl.DataFrame) -> pl.DataFrame:
    line = pl.when(pl.int_range(pl.len()) >= len(data)).then(IN_LEDGER)
    stored = stored.with_columns(file=pl.lit(STORED), line=line, reason=pl.lit(None, pl.String))
    if "weight" not in added and "event" in data.events:
        stored = stored.drop("weight")  # worked out again from the event names
    return pl.concat([stored, added], how="diagonal_relaxed").with_row_index()


def _with_repeats_marked(rejects: pl.DataFrame, earlier: pl.DataFrame) -> pl.DataFrame:
    """A row that an earlier export had too is merged with it, and not dropped a second time."""
    key = [
        c for c in ("reason", "user", "item", "timestamp", "order") if c in rejects and c in earlier
    ]
    copy = pl.int_range(pl.len()).over(key).alias("copy")
    earlier = earlier.filter(pl.col("reason") != EDITED).select(*key, copy, again=True)
    rejects = rejects.with_columns(copy).join(
        earlier, [*key, "copy"], "left", nulls_equal=True, maintain_order="left"
    )
    return rejects.with_columns(reason=pl.when("again").then(pl.lit(REPEATED)).otherwise("reason"))


def _merged_table(
    ids: Vocabulary, old: pl.DataFrame | None, new: pl.DataFrame | None
) -> pl.DataFrame | None:
    if new is None:
        return old
    new = new.with_columns(ids.normalize_ids(new.to_series(0)))
    return new if old is None else upsert(old, new)
