"""Turns a log into a data set, and records every row that is dropped in the ledger."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from datetime import timedelta

import polars as pl

from recfw.data.dataset import Dataset
from recfw.data.events import COLUMNS
from recfw.data.ledger import Ledger
from recfw.errors import RecfwError, warn
from recfw.ingest.encoding import factorize, mask_guest_user, vocabulary
from recfw.ingest.ratings import reject_stray_ratings
from recfw.ingest.row_rules import RETURN, drop_unusable, with_types, with_weights
from recfw.roles.loader import ITEM_FACTS, USER_FACTS, Log, Reading

# The reading options that later files inherit.
INHERITED = ("columns", "decimal", "date_format", "timezone", "year", "weights")


def clean(log: Log, reading: Reading) -> Dataset:
    """Encode the ids, drop the unusable rows, sort by time, and build the vocabularies."""
    with ThreadPoolExecutor() as pool:
        coded = pool.map(
            lambda key: factorize(log.rows[key], key in log.caseless), ("user", "item")
        )
    (users, user), (items, item) = coded
    if "order" in log.rows or "price" in log.rows:
        user = mask_guest_user(users, user)
    rows, notes = with_weights(with_types(log.rows.with_columns(user=user, item=item)), reading)
    rows = reject_stray_ratings(rows)
    if "rating" in rows and not reading.inherits and rows["rating"].min() == rows["rating"].max():
        rows = rows.drop("rating")
        notes.append("The ratings do not vary, so the events count as implicit.")
    rows, dropped = drop_unusable(rows)
    rejects = pl.concat(
        [rows.clear().with_columns(reason=pl.lit("")), *dropped], how="diagonal_relaxed"
    )
    rejects = rejects.with_columns(
        user=_ids(users, rejects["user"]), item=_ids(items, rejects["item"])
    )

    origins = rows.select("file", "line") if {"file", "line"} <= set(rows.columns) else None
    ledger = Ledger(len(log.rows), notes=(*log.notes, *notes), origins=origins).with_rejects(
        rejects
    )
    if rows.is_empty() and not reading.inherits:
        causes = ", ".join(f"{count:,} {reason}" for reason, count in ledger.dropped.items())
        raise RecfwError(
            f"The data has no usable events ({causes or 'no rows'}); check the source."
        )
    _warn_of_late_outliers(rows)

    columns = [column for column in COLUMNS if column in rows]
    events, vocabularies = rows.select(columns), []
    for ids, facts, table in ((users, USER_FACTS, log.users), (items, ITEM_FACTS, log.items)):
        known = vocabulary(ids, _attributes(rows, ids, facts), table, ids.name in log.caseless)
        if len(known) > len(ids):  # the table added ids, which shifts the indices
            events = events.with_columns(
                pl.Series(ids.name, known.index(ids)).gather(rows[ids.name])
            )
        vocabularies.append(known)
    given = {name: value for name, value in asdict(reading).items() if name in INHERITED and value}
    returns = rejects.filter(reason=RETURN).select(columns)
    return Dataset(
        events, vocabularies[0], vocabularies[1], returns, ledger, {**log.inferred, **given}
    ).compact()


def _warn_of_late_outliers(rows: pl.DataFrame) -> None:
    """The last event counts as today, so a few mistyped dates would age all the others."""
    if "timestamp" in rows and len(rows) > 100:
        first, usual, last = rows["timestamp"].gather([0, len(rows) * 995 // 1000 - 1, -1])
        if last - usual > max(usual - first, timedelta(90)):
            warn(
                f"Nearly all events end by {usual:%Y-%m-%d}, but a few run to {last:%Y-%m-%d}, "
                "which counts as today; if those are mistyped, see --until."
            )


def _ids(ids: pl.Series, codes: pl.Series) -> pl.Series:
    return ids.extend_constant(None, 1).gather(codes)  # -1 picks the null at the end


def _attributes(rows: pl.DataFrame, ids: pl.Series, names: tuple[str, ...]) -> pl.DataFrame | None:
    """The latest value that the log gives for each attribute of each id."""
    if not (facts := [name for name in names if name in rows]):
        return None
    latest = rows.group_by(ids.name).agg(pl.col(facts).last(ignore_nulls=True))
    trimmed = pl.col(facts).cast(pl.String).str.strip_chars()
    return latest.with_columns(trimmed, ids.gather(latest[ids.name]))
