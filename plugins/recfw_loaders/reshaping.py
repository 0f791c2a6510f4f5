"""Turns lists of items and matrices into sheets with one event on each row."""

import zlib

import polars as pl

from recfw import Reading, RecfwError
from recfw_loaders.contents import Column
from recfw_loaders.matrices import unpivoted
from recfw_loaders.shapes import header_of, title_rows
from recfw_loaders.sheet import Sheet, Table

cells, cell = pl.col("cells"), pl.col("cell")


def reshaped(table: Table, shape: str, reading: Reading) -> Sheet:
    """The events of a table in any shape but "rows"."""
    header, start = header_of(table, reading)
    head = table.head
    start = start or title_rows(head)
    entries = table.as_lists().slice(start)
    entries = entries.with_columns(column=pl.int_ranges(cells.list.len(), dtype=pl.Int32))
    entries = entries.explode("cells", "column").select(
        "line", "column", cell=cells.str.strip_chars()
    )
    if (entries := entries.filter(cell != "")).is_empty():
        raise RecfwError(f"{table.name} is empty; check the export.")
    if shape in ("user-then-items", "baskets"):
        entries, times = _without_times(entries, column=int(shape != "baskets"))
        events = _baskets(entries) if shape == "baskets" else _user_then_items(entries)
        events = _with_values(
            events if times is None else events.join(times, "line", "left", maintain_order="left")
        )
    else:
        events = unpivoted(entries, header, head[start:], shape, reading)
    separator = getattr(table, "separator", "")
    return Sheet(table.name, events.drop("line"), events["line"], named=True, separator=separator)


def _without_times(entries: pl.DataFrame, column: int) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """A line may give its date before its items."""
    first = entries.filter(column=column)
    dates = Column(first["cell"].head(1000))
    if dates.time_kind != "date" or dates.is_whole:
        return entries, None
    return entries.filter(pl.col("column") != column), first.select("line", timestamp=cell)


def _with_values(events: pl.DataFrame) -> pl.DataFrame:
    """Reads `item:rating`, as LIBSVM writes it, and leaves out SPMF's -1 and -2 between items."""
    item = pl.col("item")
    if (events["item"].tail(1) == "-2").all():
        return events.filter(~item.is_in(["-1", "-2"]))
    if events["item"].str.contains(r"^[^:]+:-?\d+(\.\d+)?$").all():
        return events.with_columns(item.str.extract("^(.*):"), rating=item.str.extract(":(.*)$"))
    return events


def _user_then_items(entries: pl.DataFrame) -> pl.DataFrame:
    """A user without items keeps a row, which goes to the ledger."""
    is_first = pl.col("column") == 0
    users = entries.filter(is_first).select("line", user=cell.str.strip_suffix(":"))
    items = entries.filter(~is_first).select("line", item=cell)
    events = users.join(items, "line", "full", coalesce=True, maintain_order="left_right")
    return events.sort("line", maintain_order=True)


def _baskets(entries: pl.DataFrame) -> pl.DataFrame:
    """A basket's id is its place and a checksum of its items, so that a longer copy of a file
    repeats its ids and another file does not."""
    lines = entries.group_by("line").agg(first=cell.first(), rest=pl.len() - 1)
    if lines["first"].cast(pl.Int64, strict=False).eq_missing(lines["rest"]).all():
        entries = entries.filter(pl.col("column") > 0)  # each line starts with its length
    baskets = entries.group_by("line", maintain_order=True).agg(cell.str.join("\t"))
    ids = [
        f"{n}-{zlib.crc32(items.encode()):08x}"
        for n, items in enumerate(baskets["cell"].to_list(), 1)
    ]
    order = entries["line"].replace_strict(baskets["line"], ids)
    return entries.select("line", user=order, item=cell)
