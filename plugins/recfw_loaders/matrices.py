"""Finds the ids and the values of a users-by-items matrix, and gives each filled cell a row."""

import re
from itertools import zip_longest

import numpy as np
import polars as pl

from recfw import Reading
from recfw_loaders.names import USABLE, name_scores
from recfw_loaders.numbers import BLANKS, FALSE, TRUE, parse_numbers
from recfw_loaders.sheet import Head

MATRIX_CELL = r"(?i)[+-]?\d*[.,]?\d+(e[+-]?\d+)?|true|false|[tfynx?]|yes|no|n/?a|nan|"
TOTAL = r"(?i)^(grand )?totals?:?$"
NO_RATING = (99, 999, -99, -999, -9, -1, 0)  # the numbers that may fill a matrix's empty cells
cell, column = pl.col("cell"), pl.col("column")


def id_column(header: list[str] | None, rows: Head) -> int | None:
    """The column that names the rows, if they have names."""
    for at, name in enumerate(header or ()):
        roles = ("user", "session", "order") if at else ("user", "session", "order", "item")
        if (at == 0 or "id" in name.lower()) and any(
            name_scores(name).get(role, 0) >= USABLE for role in roles
        ):
            return at
    firsts = [row[0] for row in rows if any(row)]
    return 0 if all(firsts) and len(set(firsts)) == len(firsts) else None


def value_columns(header: list[str], rows: Head) -> list[int]:
    """Those with numbers or flags, apart from the ids and any totals."""
    ids, found = id_column(header, rows), []
    for at, cells in zip(
        range(len(header)), [*zip_longest(*rows, fillvalue=""), *[()] * len(header)], strict=False
    ):
        others = sum(not re.fullmatch(MATRIX_CELL, one) for one in cells)
        if at != ids and others <= len(cells) // 10 and not re.match(TOTAL, header[at]):
            found.append(at)
    return found


def unpivoted(
    entries: pl.DataFrame, header: list[str] | None, rows: Head, shape: str, reading: Reading
) -> pl.DataFrame:
    """From the `line`, `column` and `cell` of each entry. `rows` are the first few of them."""
    across, down = ("item", "user") if shape == "users-by-items" else ("user", "item")
    names = entries.select(pl.col("line").unique(maintain_order=True))
    if (ids := id_column(header, rows)) is None:
        names = names.with_columns(pl.int_range(1, pl.len() + 1).cast(pl.String).alias(down))
    else:
        names = names.join(
            entries.filter(column=ids).select("line", cell.alias(down)), "line", "left"
        )
    names = names.filter(~pl.col(down).str.contains(TOTAL).fill_null(False))
    if header is None:
        first = int(ids == 0 or _starts_with_counts(rows))
        last = entries.select(column.max()).item()
        titles = {at: str(at + 1) for at in range(first, last + 1)}
    else:
        titles = {at: header[at] for at in value_columns(header, rows)}
    is_value = column.is_in(list(titles)) & pl.col("line").is_in(names["line"].implode())
    filled, role = _filled(
        entries.select(cell.filter(is_value).value_counts()).unnest("cell"), reading
    )
    values = entries.filter(is_value, cell.is_in(filled.implode()))
    values = values.with_columns(
        column.replace_strict(titles, return_dtype=pl.String).alias(across)
    )
    values = values.join(names, "line", maintain_order="left")
    return values.select("line", "user", "item", *([cell.alias(role)] if role else []))


def _filled(counts: pl.DataFrame, reading: Reading) -> tuple[pl.Series, str | None]:
    """Of the distinct cells with their `count`, those that are events, and the role of their
    values."""
    counts = counts.filter(~cell.str.to_lowercase().is_in([*BLANKS, "?"]))
    words = counts["cell"].str.to_lowercase()
    if words.is_in([*TRUE, *FALSE, "x"]).all() and not (words == "-1").any():
        return counts["cell"].filter(~words.is_in(FALSE)), None
    counts = counts.with_columns(number=parse_numbers(counts["cell"], reading.decimal or "."))
    given = pl.Series([str(reading.unrated)]).cast(pl.Float64, strict=False)[0]
    if (filler := _filler(counts) if reading.unrated is None else given) is not None:
        counts = counts.filter(pl.col("number").ne_missing(filler))
    # Counts are mostly 1 or have a long tail, which no scale of ratings has.
    numbers = counts.sort("count", "number")["number"]
    is_count = len(counts) > 0 and (numbers % 1 == 0).all() and (numbers >= 0).all()
    is_count = is_count and (numbers[-1] == 1 or (numbers > 100).any())
    return counts["cell"], "weight" if is_count else "rating"


def _share(counts: pl.DataFrame, number: float) -> float:
    return int(counts.filter(number=number)["count"].sum()) / max(int(counts["count"].sum()), 1)


def _starts_with_counts(rows: Head) -> bool:
    """Whether the first cell counts the others that do not hold the commonest filler."""
    return any(
        all(
            row[0] == str(sum(one not in ("", str(filler)) for one in row[1:]))
            for row in rows
            if any(row)
        )
        for filler in NO_RATING
    )


def _filler(counts: pl.DataFrame) -> float | None:
    """The number that stands for an empty cell: common, and outside the range of the others."""
    levels = counts["number"].drop_nulls().unique().sort().to_numpy()
    for filler in NO_RATING:
        others, share = levels[levels != filler], _share(counts, filler)
        if len(others) and share:
            distance = max(others[0] - filler, filler - others[-1])
            is_far = abs(filler) > 1 and distance > np.ptp(others)
            if is_far or (abs(filler) <= 1 and share >= (0.2 if distance > 0 else 0.6)):
                return filler
    return None
