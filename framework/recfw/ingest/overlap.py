"""Finds the rows that one export repeats from another."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from recfw.data.arrays import Array
from recfw.data.event_types import is_return, is_sale

STORED = "(stored)"  # the file name of the rows that an append starts from
IDENTITY = ("user", "item", "timestamp", "event", "order", "session", "rating", "quantity", "price")
DAY = pl.col("timestamp").dt.truncate("1d")


def repeated_rows(rows: pl.DataFrame) -> pl.Series:
    """The later copies of each row that overlapping files bring more than once.

    Identical lines within one file are real, and all stay. So do those of parts that were cut
    from one export, which are told from overlapping exports by sharing few of their rows.
    """
    repeated = pl.repeat(False, len(rows), eager=True)
    if (
        "file" not in rows
        or "timestamp" not in rows
        or len({*rows["file"].unique()} - {STORED}) < 2
    ):
        return repeated
    time, file = pl.col("timestamp"), pl.col("file")
    if not _may_overlap(rows):
        return repeated
    rows = rows.with_row_index().filter(file != STORED)
    copies = shared_events(rows, rows["file"])
    again = copies.filter(~pl.col("event").is_first_distinct())["index"]
    marked = rows.select("index", file, time, again=pl.int_range(pl.len()).is_in(again.implode()))
    spans = marked.group_by("file", maintain_order=True).agg(start=time.min(), end=time.max())
    spans = spans.with_columns(pl.col("start").cum_min().shift(), pl.col("end").cum_max().shift())
    shared = marked.join(spans, "file").filter(time.is_between("start", "end"))
    overlapping = shared.group_by("file").agg(pl.col("again").mean() > 0.5).filter("again")
    marked = marked.filter("again", file.is_in(overlapping["file"].implode()))
    return repeated.scatter(marked["index"], True)


def _may_overlap(rows: pl.DataFrame) -> bool:
    """A quick test: whether two files have an item on one day for the same user, or order."""
    file = rows["file"].to_physical().hash().to_numpy()
    keys = rows.select(
        (pl.col(owner).hash(1) ^ pl.col("item").hash(2) ^ DAY.hash(3)).alias(owner)
        for owner in ("user", "order")
        if owner in rows
    )
    for key in (column.to_numpy() for column in keys):
        alone, by_file = (np.count_nonzero(np.diff(np.sort(one))) for one in (key, key + file))
        if by_file > alone:
            return True
    return False


def shared_events(rows: pl.DataFrame, part: pl.Series) -> pl.DataFrame:
    """The `index` of the rows that look like another, with a number for the `event` each stands
    for.

    Rows of one part are different events, and the second of them matches the second of another.
    """
    keys = _identities(rows, part)
    # Most rows are unique, and a hash rules them out before the exact comparison.
    alike = keys.with_columns(part=part).with_row_index().filter(keys.hash_rows().is_duplicated())
    alike = alike.with_columns(copy=pl.int_range(pl.len()).over(*keys.columns, "part"))
    return alike.select("index", event=pl.col("index").first().over(*keys.columns, "copy"))


def equal_rows(rows: pl.DataFrame, others: pl.DataFrame) -> Array:
    """For each row, the index of another with the same values in the columns that both have, or -1.

    The second of several equal rows matches the second of the others.

    Args:
        rows: Any frame.
        others: The frame to look in.
    """
    if not (key := [name for name in rows.columns if name in others]):
        return np.full(len(rows), -1)
    copy = pl.int_range(pl.len()).over(key).alias("copy")
    index = others.select(*key, copy, index=pl.int_range(pl.len()))
    found = rows.select(*key, copy).join(
        index, [*key, "copy"], "left", nulls_equal=True, maintain_order="left"
    )
    return found["index"].fill_null(-1).to_numpy()


def to_coarsest_unit(times: pl.Series, parts: Iterable[pl.Series]) -> pl.Series:
    """The times, cut to the precision of the least precise of some `parts`."""
    for unit in set(map(_time_unit, parts)):
        times = times.dt.truncate(unit)
    return times


def _time_unit(times: pl.Series) -> str:
    """The largest unit that all times are whole numbers of."""
    whole = (unit for unit in ("1d", "1m", "1s") if (times.dt.truncate(unit) == times).all())
    return next(whole, "1us")


def _identities(rows: pl.DataFrame, part: pl.Series) -> pl.DataFrame:
    """The values that make each row the event that it is."""
    columns = [column for column in IDENTITY if column in rows]
    in_all = rows.group_by(part.alias("part")).agg(pl.col(columns).is_not_null().any())
    keys = rows.select(column for column in columns if in_all[column].all())
    if "rating" in keys:  # a stored purchase has lost its rating if the item was rated again
        keys = keys.with_columns(keys["rating"].set(is_sale(rows), None))
    if "timestamp" in keys:  # a spreadsheet may have dropped the seconds of a part
        parts = (keys["timestamp"].filter(part == one) for one in in_all["part"])
        keys = keys.with_columns(to_coarsest_unit(keys["timestamp"], parts))
    if "order" not in keys:
        return keys
    # An order's line stays the same line if it is edited, or its customer's address changes.
    is_line = pl.col("order").is_not_null() & ~pl.lit(is_return(rows))
    editable = ["quantity", "price", *([] if is_numbered_by_user(rows, part) else ["user"])]
    relaxed: dict[str, pl.Expr] = {name: pl.when(~is_line).then(name) for name in editable}
    relaxed["timestamp"] = pl.when(is_line).then(DAY).otherwise("timestamp")
    return keys.with_columns(**{name: value for name, value in relaxed.items() if name in keys})


def is_numbered_by_user(rows: pl.DataFrame, part: pl.Series) -> bool:
    """Whether one part has the same order number for several users."""
    orders = rows.select(pl.lit(part).alias("part"), "order", "user").drop_nulls().unique()
    return orders.select("part", "order").is_duplicated().any()
