"""Matches a personal export, which has titles and no ids, with a catalog."""

import polars as pl

from recfw.data.vocabulary import Vocabulary

ARTICLES = "the|a|an|le|la|les|l|el|los|las|il|der|die|das"
YEAR = r" \d{4}$"


def match_titles(rows: pl.DataFrame, catalog: Vocabulary) -> pl.DataFrame:
    """Match items by title where that resolves more rows than matching by id does."""
    if "title" not in catalog.table or (by_id := catalog.index(rows["item"]) >= 0).all():
        return rows
    names = rows.select(name for name in ("title", "item") if name in rows)
    distinct = names.unique()  # far fewer than the rows, and text is slow
    matched = distinct.with_columns(match=_by_title(distinct, catalog)["item"])
    found = names.join(matched, names.columns, "left", nulls_equal=True, maintain_order="left")
    by_title = rows.with_columns(item=found["match"])
    return by_title if (catalog.index(by_title["item"]) >= 0).sum() > by_id.sum() else rows


def _by_title(rows: pl.DataFrame, catalog: Vocabulary) -> pl.DataFrame:
    """The exact title comes first, then its plain form, and then that without the year."""
    names = [pl.col(name).cast(pl.String) for name in ("title", "item") if name in rows]
    title, found = pl.col("title").cast(pl.String), []
    for theirs, ours in (
        (title.str.to_lowercase(), [name.str.to_lowercase() for name in names]),
        (_plain(title), [*map(_plain, names), _plain(names[0]).str.replace(YEAR, "")]),
    ):
        known = catalog.table.select("item", title=theirs).drop_nulls().unique("title", keep="none")
        found += [name.replace_strict(known["title"], known["item"], default=None) for name in ours]
    return rows.with_columns(item=pl.coalesce(*found, *names))


def _plain(title: pl.Expr) -> pl.Expr:
    """ "Lantern, The (La Lanterne) (1989)" and "The Lantern (1989)" become "lantern 1989"."""
    text = title.str.normalize("NFKD").str.to_lowercase().str.replace_all(r"\p{M}", "")
    text = text.str.replace_all(r" \([^()]*[^()\d][^()]*\)", "").str.replace_all("&", "and")
    text = text.str.replace(rf", (?:{ARTICLES})'?( \(|:|$)", "$1")
    text = text.str.replace(rf"^(?:{ARTICLES})[ ']", "")
    return text.str.replace_all(r"\W+", " ").str.strip_chars()
