"""Splits cells that each hold several items."""

import polars as pl

from recfw_loaders.contents import NEARLY_ALL, Column
from recfw_loaders.lexicon import is_plural, words_of

LIST_WORDS = ("list", "seq", "sequence")


def with_one_item_a_row(rows: pl.DataFrame, item: Column | None) -> pl.DataFrame:
    """The items of a row share its quantity and its total evenly."""
    if item is None or rows["item"].dtype != pl.String or not (pattern := _entry_pattern(item)):
        return rows
    rows = rows.with_columns(pl.col("item").str.extract_all(pattern))
    rows = rows.with_columns(shared_by=pl.col("item").list.len().fill_null(1).clip(1))
    entry = pl.col("item").str.strip_chars().str.strip_chars("'\"")
    return rows.explode("item", empty_as_null=True).with_columns(entry)


def _entry_pattern(item: Column) -> str | None:
    """What one entry looks like, if the cells are lists: in brackets, or under a plural name."""
    if item.share(r"\[.*\]") >= NEARLY_ALL:
        return r"""'[^']*'|"[^"]*"|[^\[\],\s]+"""
    words = words_of(item.name)
    if not (words and words[-1] in LIST_WORDS) and not any(map(is_plural, words)):
        return None
    for separator in "|;,":
        if item.share(f".*[{separator}].*") > 0.2:
            return f"[^{separator}]+"
    return r"\S+" if item.share(r"(\S*\d\S* +)+\S*\d\S*") > 0.2 else None
