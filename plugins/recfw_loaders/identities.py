"""Finds out who or what a row without an id is about, from the rows that have one."""

import polars as pl

from recfw.toolkit import clean_ids

# A visit's number must not be taken for the customer of that number.
VISIT_PREFIX = "visit-"


def fill_missing_ids(rows: pl.DataFrame, by_title: bool) -> pl.DataFrame:
    """A missing user is the one who signed in on that device, or else the device or the session.
    A missing item is the one with that title, or else the title."""
    for role in ("visitor", "session"):
        is_other = role in rows and not rows[role].equals(rows["user"])
        if is_other and (user := clean_ids(rows["user"])).has_nulls():
            visit = clean_ids(rows[role])
            user = _looked_up(user, visit) if role == "visitor" else user
            visit = visit.str.replace(r"^\d+$", VISIT_PREFIX + "${0}")
            rows = rows.with_columns(user.fill_null(visit))
    if by_title and "title" in rows and (is_empty := _is_empty(rows["item"])).any():
        item, title = clean_ids(rows["item"]), clean_ids(rows["title"])
        rows = rows.with_columns(_looked_up(item, title).fill_null(title).zip_with(is_empty, item))
    return rows.drop("visitor", strict=False)


def _looked_up(ids: pl.Series, keys: pl.Series) -> pl.Series:
    """Each missing id from its key. One with several ids, as a shared computer, tells nothing."""
    pairs = pl.DataFrame({"id": ids, "key": keys}).drop_nulls().unique().unique("key", keep="none")
    known = keys.replace_strict(pairs["key"], pairs["id"], default=None, return_dtype=pl.String)
    return ids.fill_null(known)


def _is_empty(column: pl.Series) -> pl.Series:
    return (column == "").fill_null(True) if column.dtype == pl.String else column.is_null()
