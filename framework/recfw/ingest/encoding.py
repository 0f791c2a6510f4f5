"""Builds vocabularies from id columns and tables."""

import numpy as np
import polars as pl

from recfw.data.arrays import Array
from recfw.data.vocabulary import UNKNOWN, Vocabulary, ids_as_text
from recfw.errors import first_few, warn

# How databases, spreadsheets and analytics tools write an empty cell.
ALWAYS_BLANK = ["\\N", "#N/A", "<NA>", "(not set)", "nan", "NaN"]
# These could be names, so they are blank only among ids that are plainly codes or addresses.
BLANK_AMONG_CODES = [
    "null",
    "nan",
    "none",
    "na",
    "n/a",
    "undefined",
    "unknown",
    "-",
    "guest",
    "anonymous",
]
GUEST = (
    r"(?i)^(walk[ -]?in( \w+)?|(guest|cash|anonymous) (customer|user|sale))$"  # as tills name them
)
MOSTLY_CODES = 0.95
# Shops file all guests under customer 0, who then has many times anyone else's events.
GUEST_EVENT_RATIO, GUEST_MIN_USERS = 5, 20


def factorize(
    column: pl.Series, caseless: bool, known: Vocabulary | None
) -> tuple[pl.Series, Array]:
    """The sorted distinct ids, and each row's index among them, or -1 where it is blank."""
    distinct, codes = _distinct(column)
    texts = ids_as_text(distinct, caseless).alias(column.name)
    ids = _without_blanks(texts)
    if known and ids.null_count() > texts.null_count():
        ids = texts.zip_with(pl.Series(known.index(texts) >= 0), ids)
    if len(rounded := ids.filter(ids.str.contains(r"^\d[.,]\d+E\+\d\d$"))):
        warn(
            f"A spreadsheet has rounded {column.name} ids ({first_few(rounded)}), "
            "which may merge them."
        )
    index = (ids.rank("dense").cast(pl.Int32) - 1).fill_null(UNKNOWN).to_numpy()
    codes = np.append(index, UNKNOWN).astype(np.int32)[codes]
    return ids.drop_nulls().unique().sort().alias(column.name), codes


def clean_ids(column: pl.Series) -> pl.Series:
    """Ids as trimmed text, with null for every spelling of a missing one.

    Args:
        column: Ids of any type.
    """
    distinct, codes = _distinct(column)
    return (
        _without_blanks(ids_as_text(distinct).alias(column.name))
        .extend_constant(None, 1)
        .gather(codes)
        .alias(column.name)
    )


def mask_guest_user(users: pl.Series, user: Array) -> Array:
    """The codes, with -1 for customer 0 if that id plainly stands for everyone without one."""
    if len(users) < GUEST_MIN_USERS or (zero := users.index_of("0")) is None:
        return user
    counts = np.bincount(user[user >= 0], minlength=len(users))
    if counts[zero] <= GUEST_EVENT_RATIO * np.delete(counts, zero).max():
        return user
    warn(
        f"Customer 0 has {counts[zero]:,} rows, far more than anyone else, so they count as guests."
    )
    return np.where(user == zero, np.int32(UNKNOWN), user)


def vocabulary(
    ids: pl.Series, attributes: pl.DataFrame | None, table: pl.DataFrame | None, caseless: bool
) -> Vocabulary:
    """The log's `ids` with the `attributes` that it states about them, and the ids and rows of
    `table`.

    Where both know an attribute, the table wins.
    """
    key = ids.name
    rows = ids.to_frame() if attributes is None else ids.to_frame().join(attributes, key, "left")
    listed = ids.clear()
    if table is not None:
        table = table.with_columns(ids_as_text(table[key], caseless)).drop_nulls(key)
        table = table.unique(key, keep="last")
        listed = table[key]
        if len(ids) and len(listed) and not listed.is_in(ids.implode()).any():
            warn(
                f"No id in the {key} table ({first_few(listed.sort())}) is in the log "
                f"({first_few(ids)}); if that is wrong, name its id column "
                f"with --column {key}s=NAME."
            )
        rows = upsert(rows, table)
    rows = rows.sort(key)
    return Vocabulary(rows, rows[key].is_in(listed.implode()).to_numpy(), caseless)


def upsert(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """All rows and columns of two tables with the same first column; `new`'s cells win."""
    stacked = pl.concat([old, new], how="diagonal_relaxed")
    return stacked.group_by(old.columns[0]).agg(pl.all().last(ignore_nulls=True))


def _distinct(column: pl.Series) -> tuple[pl.Series, Array]:
    """Hashes the column once, so that all further work is on its distinct values."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
    categories = pl.Categories.random()
    coding = pl.first().cast(pl.String).cast(pl.Categorical(categories))
    coded = column.to_frame().lazy().select(coding).collect(engine="streaming").to_series()
    distinct = categories.to_series()
    return distinct, coded.to_physical().fill_null(len(distinct)).to_numpy()


def _without_blanks(ids: pl.Series) -> pl.Series:
    blank = ids.is_in(ALWAYS_BLANK) | (ids.str.contains(GUEST) if ids.name == "user" else False)
    if ids.str.starts_with("-").sum() == 1:
        blank |= ids == "-1"
    doubtful = ids.str.to_lowercase().is_in(BLANK_AMONG_CODES)
    if doubtful.any() and (ids.str.contains(r"[\d@]") | doubtful | blank).mean() >= MOSTLY_CODES:  # type: ignore[operator]
        blank |= doubtful
    return ids_as_text(ids.set(blank.fill_null(False), None)) if blank.any() else ids
