"""Matches ids that a spreadsheet or another tool has respelled to those that are stored."""

import polars as pl

from recfw.data.vocabulary import attribute_name, distinct, ids_as_text

WHOLE_NUMBER = r"^\d+(\.0)?$"
IS_DISTINCT = pl.col("plain").is_unique()


def respelled(ids: pl.Series, stored: pl.Series) -> pl.Series:
    """`ids`, spelled like the distinct `stored` ids where they differ only in form.

    The forms are leading zeros or "#", a trailing ".0" and letter case. One that tells two stored
    ids or two new ids apart is part of the id.
    """
    new = _with_plain_form(ids_as_text(ids.unique()).drop_nulls().unique()).filter(IS_DISTINCT)
    old = _with_plain_form(stored).join(new, "plain", "semi").filter(IS_DISTINCT)
    pairs = new.join(old, "plain", suffix="_stored")
    differs = pl.col("id") != pl.col("id_stored")
    has_case = ~pl.col("id").str.contains(r"^[\d.]+$|@")
    # Codes may differ in case alone by chance, but then not most of them.
    pairs = pairs.filter(differs & (~has_case | (differs.filter(has_case).mean() > 0.5)))
    floats = new.filter(pl.col("id").str.contains(r"^\d+\.0$"))["id"]
    if len(floats) and stored.str.contains(r"^\d+\.\d+$").any():
        floats = floats.clear()
    spellings = dict(zip(floats, floats.str.strip_suffix(".0"), strict=True))
    spellings |= dict(pairs.select("id", "id_stored").iter_rows())
    if width := padded_width(stored):
        short = new.filter(pl.col("id").str.contains(WHOLE_NUMBER))
        if not short["id"].str.starts_with("0").any():
            spellings |= dict(zip(short["id"], short["plain"].str.zfill(width), strict=True))
    return ids_as_text(ids).replace(spellings) if spellings else ids


def respelled_types(names: pl.Series, stored: pl.Series) -> pl.Series:
    """Event types as the stored ones are written, such as `add_to_cart` for "add to cart"."""
    known = {attribute_name(name): name for name in distinct(stored)}
    new = set(distinct(names)) - set(distinct(stored))
    spellings = {name: known.get(attribute_name(name), name) for name in new}
    return names.replace(spellings) if spellings else names


def _with_plain_form(ids: pl.Series) -> pl.DataFrame:
    text = pl.col("id").str.to_lowercase().str.strip_prefix("#")
    digits = text.str.strip_suffix(".0").str.strip_chars_start("0")
    plain = pl.when(text.str.contains(WHOLE_NUMBER)).then(digits).otherwise(text)
    return ids.to_frame("id").lazy().with_columns(plain=plain).collect(engine="streaming")


def padded_width(ids: pl.Series) -> int:
    """The number of digits that zeros fill all ids up to, or 0."""
    widths = ids.str.len_bytes().unique()
    is_padded = len(widths) == 1 and ids.str.starts_with("0").any()
    return int(widths[0]) if is_padded and ids.str.contains(r"^\d+$").all() else 0
