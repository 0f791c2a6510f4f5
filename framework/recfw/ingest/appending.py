"""Adds a later export to a data set, or to the part of a stored one that it bears on."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl

from recfw.data.arrays import Array
from recfw.data.dataset import Dataset
from recfw.data.ledger import Ledger
from recfw.data.vocabulary import Vocabulary
from recfw.ingest.cleaning import clean
from recfw.ingest.encoding import upsert
from recfw.ingest.export import (
    Export,
    Scope,
    check_columns,
    exports_end,
    typed_for,
    with_exports_end,
)
from recfw.ingest.filters import OTHER_TYPE, OUTSIDE_DATES, narrow
from recfw.ingest.listing import with_listing_rules
from recfw.ingest.logs import as_log
from recfw.ingest.overlap import STORED, equal_rows
from recfw.ingest.pairing import IS_STORED
from recfw.ingest.revisions import EDITED, OUTDATED, settled
from recfw.ingest.row_rules import REPEATED
from recfw.ingest.sources import Options
from recfw.keywords import check_keywords
from recfw.roles.loader import READING_OPTIONS, Log

NOTHING_NEW = (REPEATED, OUTDATED, OUTSIDE_DATES, OTHER_TYPE)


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
    export = Export.read(data, source, items, users, options, reading)
    data = typed_for(data, export.log.rows)
    return _joined(data, export.with_stored_orders(data))[0]


@check_keywords(READING_OPTIONS)
def append_to_part(
    meta: Dataset,
    select: Callable[[Scope | None], Dataset],
    source: Any,
    /,
    *,
    items: Any = None,
    users: Any = None,
    options: Options = None,
    **reading: Any,
) -> tuple[Dataset, Array]:
    """`append` for a store, which reads only the rows that the source bears on.

    Returns what takes the place of the part that was selected last, and for each of its events
    the index in that part, or -1 if it is new. The part's rejects come first in its ledger.

    Args:
        meta: The stored set with all its ids, but of each table only the first and the last
            rows and one of each event type.
        select: Gives `meta` with the rows of a scope, or for None the whole set.
        source: As for `append`.
        items: As for `append`.
        users: As for `append`.
        options: As for `append`.
        **reading: As for `append`.
    """
    export = Export.read(meta, source, items, users, options, reading)
    if typed_for(meta, export.log.rows) is not meta:  # that would rewrite rows outside the part
        check_columns(export.log.rows, meta, export.is_live)
    part = select(export.scope(meta))
    matched = export.with_stored_orders(part)
    if not matched.log.rows.equals(export.log.rows):  # the orders were not found as it spells them
        part = select(matched.scope(meta))
    return _joined(part, matched)


def _joined(data: Dataset, export: Export) -> tuple[Dataset, Array]:
    old, new = as_log(data), export.log
    rows = settled(
        _stacked(data, old.rows, new.rows), data.ledger, export.required, exports_end(data)
    )
    log = Log(
        rows.drop("index"),
        _merged_table(data.items, old.items, new.items),
        _merged_table(data.users, old.users, new.users),
        caseless=old.caseless,
        inferred={name: new.inferred[name] for name in {"unrated"} & new.inferred.keys()},
    )
    joined = clean(log, export.reading, known=data)
    users = _with_attributes(joined.users, data.users)
    items = _with_attributes(joined.items, data.items)
    # Fees are told from the whole catalog, of which a part has only some items.
    absent = data.items.take(items.index(data.items.ids) < 0).table
    catalog = replace(
        items, table=pl.concat([items.table, absent], how="diagonal_relaxed").sort("item")
    )
    joined = replace(joined, items=catalog, ledger=_ledger(data.ledger, joined.ledger, export))
    joined = replace(with_listing_rules(joined, export.reading), users=users, items=items)
    joined = _filtered_like(data, export.forgotten.erase(with_exports_end(joined, data, export)))
    assert joined.ledger.origins is not None
    index = joined.ledger.origins.select(pl.when(IS_STORED).then("line").otherwise(-1))
    ledger = _counted_if_new(joined.ledger, data.ledger)
    return replace(joined, ledger=ledger), index.to_series().to_numpy()


def _stacked(data: Dataset, stored: pl.DataFrame, added: pl.DataFrame) -> pl.DataFrame:
    """A stored event's `line` is its index. Other stored rows have none."""
    index = pl.int_range(pl.len())
    stored = stored.with_columns(
        file=pl.lit(STORED),
        line=pl.when(index < len(data)).then(index),
        reason=pl.lit(None, pl.String),
    )
    return pl.concat([stored, added], how="diagonal_relaxed").with_row_index()


def _ledger(stored: Ledger, joined: Ledger, export: Export) -> Ledger:
    # The stored rows that are no events were counted when they were first read.
    rejects = joined.rejects.filter(~IS_STORED | pl.col("line").is_not_null())
    rejects = rejects.with_columns(pl.when(~IS_STORED).then("line"))
    ledger = replace(stored, read=stored.read + len(export.log.rows), origins=joined.origins)
    ledger = ledger.with_rejects(_with_repeats_marked(rejects, stored.rejects))
    return ledger.with_notes(*export.log.notes).with_warnings(*export.warnings)


def _counted_if_new(joined: Ledger, stored: Ledger) -> Ledger:
    """An export with nothing new leaves the counts as they are."""
    reasons, ledger = joined.rejects["reason"][len(stored.rejects) :], replace(joined, origins=None)
    if reasons.is_in(NOTHING_NEW).all() and len(reasons) == joined.read - stored.read:
        return replace(ledger, read=stored.read, rejects=stored.rejects)
    return ledger


def _with_repeats_marked(rejects: pl.DataFrame, earlier: pl.DataFrame) -> pl.DataFrame:
    """A row that an earlier export had too is merged with it, and not dropped a second time."""
    earlier = earlier.filter(pl.col("reason") != EDITED)
    key = [c for c in ("reason", "user", "item", "timestamp", "order") if c in rejects]
    again = pl.Series(equal_rows(rejects.select(key), earlier) >= 0)
    return rejects.with_columns(rejects["reason"].set(again, REPEATED))


def _filtered_like(data: Dataset, joined: Dataset) -> Dataset:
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


def _with_attributes(new: Vocabulary, stored: Vocabulary) -> Vocabulary:
    """An id keeps the attributes that the export says nothing of."""
    if not stored.attributes:
        return new
    index = stored.index(new.ids)
    return replace(new, table=upsert(stored.table[index[index >= 0]], new.table).sort(new.ids.name))
