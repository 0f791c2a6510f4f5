"""Finds the ids and the values of a users-by-items matrix, and gives each filled cell a row."""

import re
from itertools import zip_longest

import numpy as np
import polars as pl

from recfw import Reading
from recfw_loaders.names import USABLE, name_scores
from recfw_loaders.numbers import BLANKS, FALSE, TRUE, parse_numbers, share_true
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
    lines = entries.select("line").unique(maintain_order=True)
    if (ids := id_column(header, rows)) is None:
        names = lines.with_columns(pl.int_range(1, pl.len() + 1).cast(pl.String).alias(down))
    else:
        names = lines.join(
            entries.filter(column=ids).select("line", cell.alias(down)), "line", "left"
        )
    if header is None:
        values = entries.filter(column > (0 if ids == 0 or _starts_with_counts(rows) else -1))
        values = values.with_columns(column.cast(pl.String).alias(across))
    else:
        titles = {at: header[at] for at in value_columns(header, rows)}
        values = entries.filter(column.is_in(list(titles)))
        values = values.with_columns(
            column.replace_strict(titles, return_dtype=pl.String).alias(across)
        )
    values = values.join(names, "line", maintain_order="left")
    is_total = pl.col(down).str.contains(TOTAL).fill_null(False)
    values = values.filter(~is_total, ~cell.str.to_lowercase().is_in([*BLANKS, "?"]))
    return _events(values.select("line", "user", "item", "cell"), reading)


def _events(values: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """The cells that are not empty, as flags, counts or ratings."""
    words = values["cell"].str.to_lowercase()
    if words.is_in([*TRUE, *FALSE, "x"]).all() and not (words == "-1").any():
        return values.filter(~words.is_in(FALSE)).drop("cell")
    numbers = parse_numbers(values["cell"], reading.decimal or ".")
    given = pl.Series([str(reading.unrated)]).cast(pl.Float64, strict=False)[0]
    if (filler := _filler(numbers) if reading.unrated is None else given) is not None:
        is_filled = numbers.ne_missing(filler)
        values, numbers = values.filter(is_filled), numbers.filter(is_filled)
    # Counts are mostly 1 or have a long tail, which no scale of ratings has.
    is_whole = (numbers % 1 == 0).all() and (numbers >= 0).all()
    is_count = is_whole and (share_true(numbers == 1) > 0.5 or (numbers > 100).any())
    return values.rename({"cell": "weight" if is_count else "rating"})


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


def _filler(numbers: pl.Series) -> float | None:
    """The number that stands for an empty cell: common, and outside the range of the others."""
    levels = numbers.drop_nulls().unique().sort().to_numpy()
    for filler in NO_RATING:
        others, share = levels[levels != filler], share_true(numbers == filler)
        if len(others) and share:
            distance = max(others[0] - filler, filler - others[-1])
            is_far = abs(filler) > 1 and distance > np.ptp(others)
            if is_far or (abs(filler) <= 1 and share >= (0.2 if distance > 0 else 0.6)):
                return filler
    return None
