"""Splits cells that each hold several items."""

import polars as pl

from recfw.toolkit import mark_rejected
from recfw_loaders.contents import NEARLY_ALL, Column
from recfw_loaders.lexicon import is_plural, words_of

NEGATIVE = "marked as negative"  # the ledger's reason for a row that says "not clicked" or the like
LIST_WORDS = ("list", "seq", "sequence", "history")
CODES = r"(?:\S*\d\S* +)+\S*\d\S*"
LABELLED = r"(?:\w+-[01] *){2,}"  # each item that was shown, and whether it was clicked


def with_one_item_a_row(rows: pl.DataFrame, item: Column | None) -> pl.DataFrame:
    """`shared_by` is the number of items that share the row's quantity and total."""
    if item is None or rows["item"].dtype != pl.String or not (pattern := entry_pattern(item)):
        return rows
    entry = pl.col("item")
    rows = rows.with_columns(entry.str.extract_all(pattern))
    rows = rows.with_columns(shared_by=entry.list.len().fill_null(1).clip(1))
    rows = rows.explode("item", empty_as_null=True).with_columns(entry.str.strip_chars(" '\""))
    if item.share(LABELLED) < NEARLY_ALL:
        return rows
    return mark_rejected(rows, rows["item"].str.ends_with("-0"), NEGATIVE).with_columns(
        entry.str.head(-2)
    )


def entry_pattern(item: Column) -> str | None:
    """What one entry looks like, if the cells are lists: in brackets, or under a plural name."""
    if item.share(r"\[.*\]") >= NEARLY_ALL:
        return r"""'[^']*'|"[^"]*"|[^\[\],\s]+"""
    words = words_of(item.name)
    if item.name.isdigit() or item.share(LABELLED) >= NEARLY_ALL:
        return r"\S+" if item.share(CODES) > 0.5 else None
    if not any(word in LIST_WORDS or is_plural(word) for word in words):
        return None
    for separator in "|;,":
        if item.share(f".*[{separator}].*") > 0.2:
            return f"[^{separator}]+"
    return r"\S+" if item.share(CODES) > 0.2 else None
