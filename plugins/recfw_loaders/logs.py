"""Turns sheets of events into one log in the canonical columns and types."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import polars as pl

from recfw import COLUMNS, Log, Reading, RecfwError
from recfw.errors import first_few, warn
from recfw_loaders.columns import ColumnMap, map_columns, require
from recfw_loaders.names import NAMES, TIME_OF_DAY_NAMES
from recfw_loaders.numbers import decimal_mark, is_blank, parse_numbers
from recfw_loaders.preset import Preset, presets
from recfw_loaders.selecting import mark_rejected, select_columns
from recfw_loaders.sheet import Sheet, normalize_name
from recfw_loaders.times import parse_times

PAIR_COLUMNS = ("user", "item", "timestamp")


def read_log(sheets: Sequence[Sheet], preset_name: str | None, reading: Reading) -> Log:
    """Join the sheets, and then parse numbers and times, so that one format holds for all."""
    preset = presets()[preset_name] if preset_name else Preset()
    rows, column_map = _joined(sheets, preset, reading)
    source_name = first_few(sheet.name for sheet in sheets)
    notes, inferred = [f"Layout: {preset_name}."] if preset_name else [], {}
    notes += (
        [f"Parts: {first_few((sheet.name for sheet in sheets), 6)}."] if len(sheets) > 1 else []
    )
    notes.append(_describe(sheets[0], column_map))

    rows = _with_numbers(rows, reading.decimal, sheets[0].separator, source_name)
    if "timestamp" in rows and _is_empty(rows["timestamp"]):
        rows = rows.drop("timestamp")
    if "timestamp" in rows:
        times = parse_times(rows["timestamp"], _with_defaults(reading, preset), source_name)
        rows = _with_parsed(rows, times.values.alias("timestamp"))
        inferred = {"date_format": times.order} if times.order else {}
        assumed = preset.year and not reading.year and f" in {preset.year}" in times.how
        notes.append(f"Times: {times.how}{' (assumed; see --year)' if assumed else ''}.")
    if preset.paid_only and "price" in rows:
        rows = mark_rejected(rows, rows["price"] == 0, "zero price")
    return Log(rows, notes=notes, caseless=preset.caseless, inferred=inferred)


def _with_numbers(
    rows: pl.DataFrame, mark: str | None, separator: str, source_name: str
) -> pl.DataFrame:
    numeric = [column for column, kind in COLUMNS.items() if kind == pl.Float64 and column in rows]
    if mark != "," and separator != ";":
        with suppress(pl.exceptions.PolarsError):  # most files have plain numbers throughout
            rows = rows.cast(dict.fromkeys(numeric, pl.Float64))
    mark = mark or decimal_mark(rows.select(numeric), separator, source_name)
    for column in numeric:
        rows = _with_parsed(rows, parse_numbers(rows[column], mark))
    return rows


def _joined(
    sheets: Sequence[Sheet], preset: Preset, reading: Reading
) -> tuple[pl.DataFrame, ColumnMap]:
    wanted = PAIR_COLUMNS if reading.table_kind == "pairs" else NAMES
    column_maps = [map_columns(sheet, preset, reading, wanted) for sheet in sheets]
    files, parts = pl.Enum(sorted({sheet.name for sheet in sheets})), []
    for sheet, column_map in zip(sheets, column_maps, strict=True):
        require(sheet, column_map, ("user", "item"))
        if differing := (column_map.keys() ^ column_maps[0].keys()) & {
            "rating",
            "timestamp",
            "event",
        }:
            raise RecfwError(
                f"Only one of {sheets[0].name} and {sheet.name} has a {min(differing)} column, so "
                "they are not parts of one log; give the file or --sheet that you mean."
            )
        if len(sheets) > 1 and re.search(r"(?i)[:/]?\b(returns|refunds)(\.\w+)*$", sheet.name):
            raise RecfwError(
                f"{sheet.name} seems to hold returns, which would count as purchases; give the "
                "orders alone (see --sheet), or put returns among them with negative quantities."
            )
        rows = select_columns(sheet, column_map, preset)
        file = pl.Series("file", [sheet.name], files).new_from_index(0, len(rows))
        parts.append(rows.with_columns(file))
    return pl.concat(parts, how="diagonal_relaxed") if parts[1:] else parts[0], column_maps[0]


def _with_defaults(reading: Reading, preset: Preset) -> Reading:
    """A preset's date format is only a first guess, since a spreadsheet may have respelled it."""
    if preset.date_format and (reading.inherits or not reading.date_format):
        reading = replace(reading, date_format=preset.date_format, inherits=True)
    return replace(reading, year=reading.year or preset.year)


def _is_empty(column: pl.Series) -> bool:
    return is_blank(column.head(1)).all() and is_blank(column).all()


def _with_parsed(rows: pl.DataFrame, parsed: pl.Series) -> pl.DataFrame:
    """Puts a parsed column in place. A row whose cell cannot be read is dropped, and named."""
    column, parsed = parsed.name, parsed.rechunk()
    if not parsed.has_nulls():
        return rows.with_columns(parsed)
    failed = parsed.is_null() & (rows["reason"].is_null() if "reason" in rows else True)
    blank = failed & is_blank(rows[column])
    if len(bad := rows.filter(failed & ~blank)):
        if len(bad) > max(parsed.count(), 2) or not parsed.count():
            flag = "--date-format" if column == "timestamp" else f"--column {column}=none"
            raise RecfwError(
                f"The {column} cannot be read ({_lines(bad, column)}); repair it, or see {flag}."
            )
        warn(f"Dropped {len(bad):,} rows with an unreadable {column}: {_lines(bad, column)}.")
        rows = mark_rejected(rows, failed & ~blank, f"bad {column}")
    # Where most rows are unrated, or each has an event type, a blank rating is no surprise.
    if column == "rating" and 0 < blank.sum() <= parsed.count() and "event" not in rows:
        lines = _lines(rows.filter(blank), column)
        warn(f"{blank.sum():,} rows have no rating, and count as seen only: {lines}.")
    return rows.with_columns(parsed)


def _lines(rows: pl.DataFrame, column: str) -> str:
    first = rows.head(6).select("file", "line", pl.col(column).cast(pl.String)).iter_rows()
    return first_few(
        (f"{file[-40:]} line {line} ({cell or 'blank'})" for file, line, cell in first), 5
    )


def _describe(sheet: Sheet, column_map: ColumnMap) -> str:
    named = {column: sources for column, sources in column_map.items() if isinstance(sources, list)}
    used = {name for sources in named.values() for name in sources}
    unused = [
        name
        for name in sheet.cells.columns
        if name not in used and normalize_name(name) not in (*TIME_OF_DAY_NAMES, "position")
    ]
    chosen = ", ".join(f"{column} = {' or '.join(sources)}" for column, sources in named.items())
    return f"Columns: {chosen}." + (f" Unused: {first_few(unused, 8)}." if unused else "")
