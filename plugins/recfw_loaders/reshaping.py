"""Turns lists of items and matrices into sheets with one event on each row."""

import re
import zlib

import numpy as np
import polars as pl

from recfw import Reading, RecfwError
from recfw_loaders.names import USABLE, name_scores
from recfw_loaders.numbers import BLANKS, FALSE, TRUE, parse_numbers, share_true
from recfw_loaders.shapes import header_of, without_titles
from recfw_loaders.sheet import Sheet, Table

NO_RATING = (99, 999, -99, -999, -9, -1, 0)  # the numbers that fill a matrix's empty cells
cells, cell = pl.col("cells"), pl.col("cell")


def reshaped(table: Table, shape: str, reading: Reading) -> Sheet:
    """The events of a table in any shape but "rows"."""
    header, start = header_of(table, reading)
    start = start or len(table.head) - len(without_titles(table.head))
    lists = table.as_lists().slice(start)
    entries = lists.with_columns(column=pl.int_ranges(cells.list.len(), dtype=pl.Int32))
    entries = entries.explode("cells", "column").select(
        "line", "column", cell=cells.str.strip_chars()
    )
    entries = entries.filter(cell != "")
    if entries.is_empty():
        raise RecfwError(f"{table.name} is empty; check the export.")
    if shape == "user-then-items":
        events = _with_owners(entries, "user", keep_empty=True).rename({"cell": "item"})
        events = events.with_columns(pl.col("user").str.strip_suffix(":"))
    elif shape == "baskets":
        events = _baskets(entries)
    else:
        events = _unpivoted(entries, header, shape, reading)
    columns = [name for name in ("user", "item", "order", "rating", "weight") if name in events]
    separator = getattr(table, "separator", "")
    return Sheet(
        table.name, events.select(columns), events["line"], named=True, separator=separator
    )


def _with_owners(entries: pl.DataFrame, role: str, keep_empty: bool = False) -> pl.DataFrame:
    """The entries after the first column, each with its line's first cell under `role`."""
    is_first = pl.col("column") == 0
    owners = entries.filter(is_first).select("line", cell.alias(role))
    joined = entries.filter(~is_first).join(
        owners, "line", "full" if keep_empty else "left", coalesce=True, maintain_order="left_right"
    )
    return joined.sort("line", maintain_order=True)


def _starts_with_counts(entries: pl.DataFrame) -> bool:
    lines = entries.group_by("line").agg(first=cell.first(), rest=pl.len() - 1)
    return (lines["first"].cast(pl.Int64, strict=False) == lines["rest"]).fill_null(False).all()


def _baskets(entries: pl.DataFrame) -> pl.DataFrame:
    """A basket's id is its place and a checksum of its items, so that a longer copy of a file
    repeats its ids and another file does not."""
    if _starts_with_counts(entries):
        entries = entries.filter(pl.col("column") > 0)
    baskets = entries.group_by("line", maintain_order=True).agg(cell.str.join("\t"))
    ids = [f"{n}-{zlib.crc32(items.encode()):08x}" for n, items in enumerate(baskets["cell"], 1)]
    order = entries["line"].replace_strict(baskets["line"], ids)
    return entries.select("line", user=order, item=cell)


def _unpivoted(
    entries: pl.DataFrame, header: list[str] | None, shape: str, reading: Reading
) -> pl.DataFrame:
    row, column = ("user", "item") if shape == "users-by-items" else ("item", "user")
    if _has_ids(entries, header):
        entries = _with_owners(entries, row)
    else:
        entries = entries.with_columns(pl.col("line").rank("dense").cast(pl.String).alias(row))
    entries = entries.filter(~cell.str.to_lowercase().is_in([*BLANKS, "?"]))
    names = pl.col("column").cast(pl.String)
    if header is not None:
        names = pl.col("column").replace_strict(dict(enumerate(header)), default=None)
    entries = entries.with_columns(names.alias(column))
    words = entries["cell"].str.to_lowercase()
    if words.is_in([*TRUE, *FALSE, "x"]).all() and not (words == "-1").any():
        return entries.filter(~words.is_in(FALSE))
    values = parse_numbers(entries["cell"], reading.decimal or ".")
    if reading.unrated is None and (filler := _filler(values)) is not None:
        entries, values = (
            entries.filter(values.ne_missing(filler)),
            values.filter(values.ne_missing(filler)),
        )
    elif re.fullmatch(r"-?[\d.]+", str(reading.unrated)):
        entries = entries.filter(values.ne_missing(float(reading.unrated)))  # type: ignore[arg-type]
    if header is None and _starts_with_counts(entries):
        entries = entries.filter(pl.col("column") > 0)
    # Counts are mostly 1 and have a long tail, which no scale of ratings has.
    is_count = (
        (values % 1 == 0).all()
        and (values >= 0).all()
        and (share_true(values == 1) > 0.5 or (values > 100).any())
    )
    return entries.rename({"cell": "weight" if is_count else "rating"})


def _has_ids(entries: pl.DataFrame, header: list[str] | None) -> bool:
    """Whether the first column names the rows, rather than holding values."""
    first = entries.filter(column=0)["cell"]
    if header and (not header[0] or max(name_scores(header[0]).values(), default=0) >= USABLE):
        return True
    return len(first) == entries["line"].n_unique() and first.is_unique().all()


def _filler(values: pl.Series) -> float | None:
    """The number that stands for an empty cell: common, and outside the range of the others."""
    levels = values.drop_nulls().unique().sort().to_numpy()
    for filler in NO_RATING:
        others, share = levels[levels != filler], share_true(values == filler)
        if len(others) and share >= (0.2 if abs(filler) <= 1 else 0.001):
            distance = max(others[0] - filler, filler - others[-1])
            if distance > (0 if abs(filler) <= 1 else np.ptp(others)):
                return filler
    return None
