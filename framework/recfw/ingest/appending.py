"""Adds a later export to a data set."""

from dataclasses import replace
from typing import Any

import polars as pl

from recfw.data.dataset import Dataset
from recfw.data.event_types import is_of_kinds
from recfw.data.vocabulary import Vocabulary
from recfw.errors import RecfwError, collecting_warnings
from recfw.ingest.cleaning import clean
from recfw.ingest.encoding import upsert
from recfw.ingest.filters import narrow
from recfw.ingest.listing import with_listing_rules
from recfw.ingest.loading import Options, as_log, read_like
from recfw.ingest.overlap import STORED
from recfw.keywords import check_keywords
from recfw.roles.loader import READING_OPTIONS, Log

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
    line = pl.when(pl.int_range(pl.len()) >= len(data)).then(IN_LEDGER)
    stored, added = old.rows.with_columns(file=pl.lit(STORED), line=line), new.rows
    if not data.has_ratings and "rating" in added and added["rating"].n_unique() == 1:
        added = added.drop("rating")
    if "weight" not in added and "event" in data.events:
        stored = stored.drop("weight")  # worked out again from the event names
    added = added.with_columns(
        file=pl.col("file").cast(pl.String) if "file" in added else pl.lit("new")
    )
    log = Log(
        pl.concat([stored, added], how="diagonal_relaxed"),
        _merged_table(data.items, old.items, new.items),
        _merged_table(data.users, old.users, new.users),
        caseless=old.caseless,
        inferred={name: new.inferred[name] for name in {"unrated"} & new.inferred.keys()},
    )
    joined = clean(log, settings)
    ledger = replace(data.ledger, read=data.ledger.read + len(added), origins=None)
    ledger = ledger.with_rejects(joined.ledger.rejects.filter(pl.col("line").ne_missing(IN_LEDGER)))
    ledger = ledger.with_notes(*new.notes).with_warnings(*warnings)
    joined = with_listing_rules(replace(joined, ledger=ledger), settings)
    filters = data.settings.get("filters", {})
    # The new rows were binarized as they were read.
    narrowed = narrow(joined, since=filters.get("since"), events=filters.get("events", ()))
    return replace(narrowed, settings=narrowed.settings | ({"filters": filters} if filters else {}))


def _merged_table(
    ids: Vocabulary, old: pl.DataFrame | None, new: pl.DataFrame | None
) -> pl.DataFrame | None:
    if new is None:
        return old
    new = new.with_columns(ids.normalize_ids(new.to_series(0)))
    return new if old is None else upsert(old, new)
