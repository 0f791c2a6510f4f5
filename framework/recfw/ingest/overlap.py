"""Finds the rows that one export repeats from another."""

import polars as pl

from recfw.data.event_types import is_return, is_sale

STORED = "(stored)"  # the file name of the rows that an append starts from
IDENTITY = ("user", "item", "timestamp", "event", "order", "session", "rating", "quantity", "price")


def repeated_rows(rows: pl.DataFrame) -> pl.Series:
    """One of the two copies of each row that an append or overlapping parts bring twice.

    Identical lines within one file are real, and all stay. So do those of parts that were cut
    from one export, which are told from overlapping exports by sharing few of their rows.
    """
    repeated = pl.repeat(False, len(rows), eager=True)
    files = set(rows["file"].unique()) if "file" in rows else set()
    if STORED in files:
        repeated |= _duplicates(rows, rows["file"] != STORED, newer_wins=True)
    if len(files - {STORED}) > 1 and "timestamp" in rows:
        marked = rows.select(
            "file", "timestamp", again=_duplicates(rows, rows["file"], newer_wins=False)
        )
        time, file = pl.col("timestamp"), pl.col("file")
        spans = marked.group_by("file", maintain_order=True).agg(start=time.min(), end=time.max())
        spans = spans.with_columns(
            pl.col("start").cum_min().shift(), pl.col("end").cum_max().shift()
        )
        shared = marked.join(spans, "file").filter(time.is_between("start", "end"))
        overlapping = shared.group_by("file").agg(pl.col("again").mean() > 0.5).filter("again")
        repeated |= marked.select(pl.col("again") & file.is_in(overlapping["file"].implode()))[
            "again"
        ]
    return repeated


def _duplicates(rows: pl.DataFrame, part: pl.Series, newer_wins: bool) -> pl.Series:
    """The rows of which another part has as many copies. Each is marked in all parts but one."""
    columns = [column for column in IDENTITY if column in rows]
    in_all = rows.group_by(part.alias("part")).agg(pl.col(columns).is_not_null().any())
    keys = rows.select(column for column in columns if in_all[column].all())
    if "rating" in keys:  # a stored purchase has lost its rating if the item was rated again
        keys = keys.with_columns(keys["rating"].set(is_sale(rows), None))
    is_line = pl.lit(False)
    relaxed: dict[str, pl.Expr] = {}
    if "order" in keys:
        # An order's line stays the same line if it is edited, its customer's address changes,
        # or a spreadsheet drops its seconds.
        is_line = pl.col("order").is_not_null() & ~pl.lit(is_return(rows))
        relaxed = {name: pl.when(~is_line).then(name) for name in ("quantity", "price")}
        orders = rows.select(pl.lit(part).alias("part"), "order", "user").drop_nulls().unique()
        numbered_by_user = orders.select("part", "order").is_duplicated().any()
        if not numbered_by_user:
            relaxed["user"] = pl.when(~is_line).then("user")
        relaxed["timestamp"] = (
            pl.when(is_line).then(pl.col("timestamp").dt.truncate("1d")).otherwise("timestamp")
        )
    marked = keys.with_columns(
        part=part, newest=is_line & newer_wins, **{n: e for n, e in relaxed.items() if n in keys}
    )
    # Most rows are unique, and a hash rules them out before the exact comparison.
    duplicates = marked.with_row_index().filter(
        marked.select(keys.columns).hash_rows().is_duplicated()
    )
    duplicates = duplicates.with_columns(copy=pl.int_range(pl.len()).over(*keys.columns, "part"))
    copy = pl.struct(*keys.columns, "copy")
    kept = pl.when("newest").then(copy.is_last_distinct()).otherwise(copy.is_first_distinct())
    return pl.repeat(False, len(rows), eager=True).scatter(duplicates.filter(~kept)["index"], True)
