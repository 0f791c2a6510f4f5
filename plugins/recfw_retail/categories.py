"""The items' categories: the catalog's own, or else the kind of thing that its title names."""

import numpy as np
import polars as pl

from recfw import Dataset, Sparse
from recfw.toolkit import pair_matrix, words

COLUMNS = ("category", "genres", "genre", "product_type", "type", "class")
KINDS, MIN_ITEMS = 100, 3
QUALIFIERS = ("design", "large", "medium", "small", "set", "style")
OTHER = "other"


def memberships(data: Dataset) -> tuple[Sparse, pl.Series]:
    """Items by categories, and their names. An item may be in several, and a fee is in none."""
    listed = _listed(data.items.table)
    pairs = (
        categories_of(data).reshape((-1, 1)).arr.to_list() if listed is None else listed
    ).to_frame("category")
    pairs = pairs.with_row_index().explode("category").fill_null(OTHER).unique()
    pairs = pairs.filter(~pl.col("index").is_in(data.fees.tolist()))
    names = pairs["category"].unique().sort()
    cells = pairs["index"].to_numpy(), names.search_sorted(pairs["category"]).to_numpy()
    return pair_matrix(*cells, np.ones(len(pairs)), (data.n_items, len(names))), names


def categories_of(data: Dataset) -> pl.Series:
    """One for each item: the first, where the catalog lists several."""
    table = data.items.table
    if (listed := _listed(table)) is not None:
        return listed.list.first().fill_null(OTHER).alias("category")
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


def _listed(table: pl.DataFrame) -> pl.Series | None:
    column = next((name for name in COLUMNS if name in table), None)
    return table[column].cast(pl.String).str.strip_suffix(".0").str.split("|") if column else None
