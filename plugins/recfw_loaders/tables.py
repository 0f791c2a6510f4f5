"""Turns sheets into item tables, user tables and lists of ids."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import polars as pl

from recfw import Reading, RecfwError
from recfw.errors import first_few
from recfw.toolkit import attribute_name
from recfw_loaders.assignment import given_column
from recfw_loaders.lexicon import RECBOLE_TYPE, normalize_name
from recfw_loaders.matrices import TOTAL
from recfw_loaders.names import SURE, USABLE, name_scores
from recfw_loaders.numbers import decimal_mark, is_blank, parse_numbers
from recfw_loaders.preset import File
from recfw_loaders.sheet import Sheet
from recfw_loaders.times import parse_times

NAME_SCORE = 70  # in a table of items, a bare `name` is a better title than a description


def key_column(
    sheet: Sheet, key: str, reading: Reading, log_columns: Sequence[str] = ()
) -> str | None:
    """The column with a table's ids. A plain `id` beats a title, and loses to `item_id`. Of two
    that are as likely, it is the one that the log has too."""
    own = given_column(sheet, f"{key}s", replace(reading, inherits=False))
    if given := own or given_column(sheet, key, replace(reading, inherits=True)):
        return given[0]
    shared = set(map(normalize_name, log_columns))
    scores = {
        name: score + 2 * (normalize_name(name) in shared)
        for name in sheet.cells.columns
        if (score := name_scores(name).get(key, 0)) >= USABLE
    }
    best = [name for name, score in scores.items() if score == max(scores.values())]
    if "id" in sheet.keys and max(scores.values(), default=0) <= SURE:
        return sheet.keys["id"][0]
    if len(best) > 1:
        raise RecfwError(
            f"In {sheet.name}, {' or '.join(map(repr, best))} could be the {key}; "
            f"choose with --column {key}s=NAME."
        )
    return next(iter(best), None)


def read_table(
    sheets: Sequence[Sheet],
    key: str,
    reading: Reading,
    file: File | None,
    log_columns: Sequence[str] = (),
) -> pl.DataFrame:
    """The ids, then the attributes under plain names: numbers, times or text."""
    table = pl.concat(
        [_table(sheet, key, reading, log_columns) for sheet in sheets], how="diagonal_relaxed"
    )
    if table[key].tail(1).cast(pl.String).str.contains(TOTAL).any():
        table = table.head(-1)  # a spreadsheet's sums
    if file:
        derived = {
            n: e for n, e in file.derive.items() if set(e.meta.root_names()) <= set(table.columns)
        }
        table = table.with_columns(**derived).drop(file.omit, strict=False)
    return table.with_columns(
        _typed(column, sheets[0]) for column in table if column.name not in (key, "title")
    )


def read_ids(sheet: Sheet, reading: Reading) -> pl.DataFrame:
    """A table's id column or, without a header, every cell."""
    if sheet.named:
        return _table(sheet, "item", reading).select("item")
    cells = [column.alias("item") for column in sheet.cells]
    return pl.concat([pl.Series("item", dtype=pl.String), *cells]).to_frame()


def _table(
    sheet: Sheet, key: str, reading: Reading, log_columns: Sequence[str] = ()
) -> pl.DataFrame:
    if sheet.cells.width == 0:
        raise RecfwError(f"{sheet.name} is empty; check the export.")
    if (ids := key_column(sheet, key, reading, log_columns)) is None:
        raise RecfwError(
            f"{sheet.name} has no column of {key} ids among {first_few(sheet.cells.columns, 12)}; "
            f"name it with --column {key}s=NAME."
        )
    titles = [name for name in _titles(sheet, reading) if name != ids]
    special = {ids: key} | ({titles[0]: "title"} if titles and key == "item" else {})
    cells = sheet.cells if sheet.overlong is None else sheet.cells.filter(~sheet.overlong)
    if len(cells) < len(sheet.cells):
        line = sheet.lines.filter(sheet.overlong)[0]  # type: ignore[arg-type]
        raise RecfwError(
            f"{sheet.name}, line {line}: a cell holds the separator; put it in quotes."
        )
    columns = {new: cells[str(old)] for old, new in special.items()}
    for column in cells:
        name = attribute_name(re.sub(RECBOLE_TYPE, "", column.name.lower()))
        if (
            column.name not in special
            and not name.isdigit()
            and (flat := _flat(column)) is not None
        ):
            while not name or name in columns:
                name += "_"
            columns[name] = flat
    trimmed = pl.col(pl.String).str.strip_chars().replace("", None)
    return (
        pl.DataFrame(columns)
        .cast({"title": pl.String} if "title" in columns else {})
        .with_columns(trimmed)
    )


def _titles(sheet: Sheet, reading: Reading) -> list[str]:
    """The columns that could hold an item's title, the likeliest first."""
    scores = {
        name: NAME_SCORE if normalize_name(name) == "name" else name_scores(name).get("title", 0)
        for name, kind in sheet.cells.schema.items()
        if not kind.is_nested()
    }
    named = sorted((name for name in scores if scores[name] >= USABLE), key=lambda n: -scores[n])
    return (given_column(sheet, "title", replace(reading, inherits=True)) or []) + named


def _flat(column: pl.Series) -> pl.Series | None:
    """A list of words as one cell; other nested values have no place in a table."""
    if column.dtype == pl.List(pl.String):
        return column.list.join("|")
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        return None
    return column.cast(pl.Float64 if column.dtype.is_numeric() else pl.String)


def _typed(column: pl.Series, sheet: Sheet) -> pl.Series:
    if column.dtype != pl.String:
        return parse_numbers(column, ".")
    filled = column.filter(~is_blank(column))
    if filled.is_empty() or not filled.str.contains(r"\d").all():
        return column
    # What could be read in two ways, as 1,234 or 03/04/2024, stays as it is written.
    with suppress(RecfwError):
        is_code = filled.str.contains(r"^0\d|^\p{L}+\d").any()  # 02134, SKU12
        if not is_code and not parse_numbers(filled, ".").has_nulls():
            return parse_numbers(column, decimal_mark([filled], sheet.separator, sheet.name))
        if filled.str.contains(r"\w[-/. ]+\w+[-/., ]+\d").all():
            times = parse_times(column, Reading(), sheet.name).values.alias(column.name)
            return times if times.count() == len(filled) else column
    return column
