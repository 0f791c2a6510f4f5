"""Finds the rows that one export repeats from another."""

import polars as pl

STORED = "(stored)"  # the file name of the rows that an append starts from
IDENTITY = ("user", "item", "timestamp", "event", "order", "session", "rating", "quantity", "price")


def repeated_rows(rows: pl.DataFrame) -> pl.Series:
    """New rows that are stored already, and rows that overlapping parts of a source share.

    Identical lines within one file are real, and all stay. So do those of parts that were cut
    from one export, which are told from overlapping exports by sharing few of their rows.
    """
    repeated = pl.repeat(False, len(rows), eager=True)
    files = set(rows["file"].unique()) if "file" in rows else set()
    if STORED in files:
        repeated |= _seen_before(rows, rows["file"] != STORED)
    if len(files - {STORED}) > 1 and "timestamp" in rows:
        marked = rows.select("file", "timestamp", again=_seen_before(rows, rows["file"]))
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


def _seen_before(rows: pl.DataFrame, part: pl.Series) -> pl.Series:
    """Whether an earlier part has as many copies of this row."""
    columns = [column for column in IDENTITY if column in rows]
    in_all = rows.group_by(part.alias("part")).agg(pl.col(columns).is_not_null().any())
    key = [column for column in columns if in_all[column].all()]
    numbered = rows.select(*key, part=part).with_row_index()
    # Most rows are unique, and a hash rules them out before the exact comparison.
    twins = numbered.filter(rows.select(key).hash_rows().is_duplicated())
    twins = twins.with_columns(copy=pl.int_range(pl.len()).over(*key, "part"))
    again = twins.filter(~pl.struct(*key, "copy").is_first_distinct())["index"]
    return pl.repeat(False, len(rows), eager=True).scatter(again, True)
