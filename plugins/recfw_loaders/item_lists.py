"""Splits cells that each hold several items."""

import polars as pl

from recfw.toolkit import mark_rejected
from recfw_loaders.contents import NEARLY_ALL, Column
from recfw_loaders.lexicon import is_plural, words_of

NEGATIVE = "marked as negative"  # the ledger's reason for a row that says "not clicked" or the like
LIST_WORDS = ("list", "seq", "sequence", "history")
CODES = r"(?:[^\s\d]*\d\S* +)+[^\s\d]*\d\S*"  # words that each have a digit
LABELLED = r"(?:\w+-[01] *){2,}"  # each item that was shown, and whether it was clicked
COUNTED = r"^(\d+) ?[x\u00d7] "  # as in "2 x milk"
entry = pl.col("item")


def with_one_item_a_row(rows: pl.DataFrame, item: Column | None) -> pl.DataFrame:
    """`shared_by` is the number of items that share the row's quantity and total."""
    if item is None or rows["item"].dtype != pl.String or not (pattern := entry_pattern(item)):
        return rows
    rows = rows.with_columns(entry.str.extract_all(pattern))
    rows = rows.with_columns(shared_by=entry.list.len().fill_null(1).clip(1))
    rows = rows.explode("item", empty_as_null=True).with_columns(entry.str.strip_chars(" '\""))
    if item.share(LABELLED) >= NEARLY_ALL:
        rows = mark_rejected(rows, rows["item"].str.ends_with("-0"), NEGATIVE)
        return rows.with_columns(entry.str.head(-2))
    if item.share(COUNTED + ".*") >= NEARLY_ALL:
        quantity = entry.str.extract(COUNTED).cast(pl.Float64).fill_null(1) * pl.col("shared_by")
        return rows.with_columns(entry.str.replace(COUNTED, ""), quantity=quantity)
    return rows


def entry_pattern(item: Column) -> str | None:
    """What one entry looks like, if the cells are lists: in brackets, or under a plural name."""
    if item.share(r"\[.*\]") >= NEARLY_ALL:
        return r"""'[^']*'|"[^"]*"|[^\[\],\s]+"""
    is_several = any(word in LIST_WORDS or is_plural(word) for word in words_of(item.name))
    if not (is_several or item.name.isdigit() or item.share(LABELLED) >= NEARLY_ALL):
        return None
    for separator in "|;,":
        if item.share(f".*[{separator}].*") > 0.2 and _are_lists(item, separator):
            return f"[^{separator}]+"
    return r"\S+" if item.share(CODES) > (0.2 if is_several else 0.5) else None


def _are_lists(item: Column, separator: str) -> bool:
    """An entry of a list can stand first or later, unlike the parts of "Matrix, The"."""
    if (
        item.share(rf"[\w-]*\d(?: *[{separator}] *[\w-]*\d)*") >= NEARLY_ALL
        and not item.has_fractions
    ):
        return True
    lists = item.text.drop_nulls().str.split(separator)
    lists = lists.list.eval(pl.element().str.strip_chars().str.replace(COUNTED, ""))
    later = lists.list.slice(1).explode().drop_nulls().unique()
    return later.is_in(lists.list.first().implode()).sum() >= len(later) / 10 > 0
