"""Turns sheets into item tables, user tables and lists of ids."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import polars as pl

from recfw import Reading, RecfwError
from recfw.toolkit import attribute_name
from recfw_loaders.columns import map_columns, require
from recfw_loaders.names import NAMES
from recfw_loaders.numbers import decimal_mark, is_blank, parse_numbers
from recfw_loaders.preset import File, Preset
from recfw_loaders.sheet import RECBOLE_TYPE, Sheet, normalize_name
from recfw_loaders.times import parse_times

TITLES = [*NAMES["title"][0], *NAMES["title"][1], "name", *NAMES["title"][2], *NAMES["title"][3]]


def key_column(sheet: Sheet, key: str, reading: Reading) -> str | None:
    """The column with a table's ids. A plain `id` beats a title, and loses to `item_id`."""
    if own := reading.columns.get(f"{key}s"):
        reading = replace(reading, columns={key: own})
    try:
        found = map_columns(sheet, Preset(), replace(reading, inherits=not own), [key]).get(key)
    except RecfwError as error:
        raise RecfwError(str(error).replace(f"--column {key}=", f"--column {key}s=")) from None
    name = found[0] if isinstance(found, list) else None
    is_certain = name and (
        normalize_name(name) in NAMES[key][0]
        or normalize_name(name) == normalize_name(reading.columns.get(key, ""))
    )
    return name if is_certain else sheet.keys.get("id", [name])[0]


def read_table(
    sheets: Sequence[Sheet], key: str, reading: Reading, file: File | None
) -> pl.DataFrame:
    """The ids, then the attributes under plain names: numbers, times or text."""
    table = pl.concat([_table(sheet, key, reading) for sheet in sheets], how="diagonal_relaxed")
    if table[key].tail(1).cast(pl.String).str.contains(r"(?i)^(grand )?totals?:?$").any():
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


def _table(sheet: Sheet, key: str, reading: Reading) -> pl.DataFrame:
    ids = key_column(sheet, key, reading)
    if ids is None:
        require(sheet, {}, [f"{key}s"])
    given = normalize_name(reading.columns.get("title", ""))
    titles = [
        name for title in (given, *TITLES) for name in sheet.keys.get(title, ()) if name != ids
    ]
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
