"""A category for each item: the catalog's own, or else the kind of thing that its title names."""

import polars as pl

from recfw import Dataset
from recfw.toolkit import words

COLUMNS = ("category", "genres", "genre", "product_type", "type", "class")
KINDS, MIN_ITEMS = 100, 3
QUALIFIERS = ("design", "large", "medium", "small", "set", "style")
OTHER = "other"


def categories_of(data: Dataset) -> pl.Series:
    table = data.items.table
    if column := next((name for name in COLUMNS if name in table), None):
        text = table[column].cast(pl.String).str.strip_suffix(".0")
        return text.str.split("|").list.first().fill_null(OTHER).alias("category")
    if "title" not in table:
        return pl.repeat(OTHER, len(table), eager=True).alias("category")
    # A title tends to end in what the thing is ("red metal sign"), while colors stand anywhere.
    terms = table.select(word=words(pl.col("title"))).with_row_index().explode("word").drop_nulls()
    terms = terms.filter(~pl.col("word").is_in(QUALIFIERS))
    terms = terms.with_columns(
        pl.col("word").str.replace(r"([^s]{3})s$", "$1"), is_last=pl.col("index").is_last_distinct()
    )
    kinds = terms.group_by("word").agg(ends=pl.col("is_last").sum(), share=pl.col("is_last").mean())
    kinds = kinds.filter(pl.col("ends") >= MIN_ITEMS, pl.col("share") > 0.35)
    kinds = kinds.sort(pl.col("ends") * pl.col("share"), "word", descending=True).head(KINDS)
    named = terms.filter(pl.col("word").is_in(kinds["word"].implode())).unique("index", keep="last")
    everything = pl.int_range(len(table), eager=True)
    return everything.replace_strict(named["index"], named["word"], default=OTHER).alias("category")
