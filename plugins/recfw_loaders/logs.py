"""Turns sheets of events into one log in the canonical columns and types."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any

import polars as pl

from recfw import COLUMNS, Log, Reading, RecfwError
from recfw.errors import first_few, warn
from recfw.toolkit import EVENT_PATTERNS, event_kind, mark_rejected
from recfw_loaders.ambiguity import Ambiguity
from recfw_loaders.assignment import Assignment
from recfw_loaders.columns import assign_roles, describe, warn_of_unused
from recfw_loaders.identities import fill_missing_ids
from recfw_loaders.lexicon import words_of
from recfw_loaders.money import with_net_prices
from recfw_loaders.numbers import decimal_mark, is_blank, parse_numbers
from recfw_loaders.preset import Preset, presets
from recfw_loaders.roles import MONEY
from recfw_loaders.selecting import select_columns
from recfw_loaders.sheet import Sheet
from recfw_loaders.times import parse_times

NUMERIC = [*(column for column, kind in COLUMNS.items() if kind == pl.Float64), *MONEY]
IN_EVERY_PART = {"item", "rating", "timestamp", "event"}


@dataclass
class InferredFormat:
    """What reading a source finds out. One that is read in parts takes it from a sample of all."""

    layouts: dict[tuple[str, ...], Assignment] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)
    decimal: str | None = None


def read_log(
    sheets: Sequence[Sheet], preset_name: str | None, reading: Reading, known: InferredFormat
) -> Log:
    """Join the sheets, and then parse numbers and times, so that one format holds for all."""
    preset = presets()[preset_name] if preset_name else Preset()
    rows, found = _joined(sheets, preset, reading, known)
    source_name = first_few(dict.fromkeys(sheet.name for sheet in sheets))
    notes = [f"Layout: {preset_name}."] if preset_name else []
    if len(sheets) > 1:
        notes.append(f"Parts: {first_few((sheet.name for sheet in sheets), 6)}.")
    notes += [describe(found), *found.notes]
    inferred: dict[str, Any] = {"columns": found.inferred} if found.inferred else {}

    rows = _with_numbers(rows, found, source_name, known)
    if "timestamp" in rows and _is_empty(rows["timestamp"]):
        rows = rows.drop("timestamp")
    if "timestamp" in rows:
        zones = rows.get_column("timezone", default=None)
        settings = _with_defaults(reading, preset, found.time_unit)
        times = parse_times(rows["timestamp"], settings, source_name, zones)
        rows = _with_parsed(rows, times.values.alias("timestamp"))
        inferred |= {"date_format": times.order} if times.order else {}
        assumed = preset.year and not reading.year and f" in {preset.year}" in times.how
        notes.append(f"Times: {times.how}{' (assumed; see --year)' if assumed else ''}.")
    rows = fill_missing_ids(rows.drop("timezone", strict=False), found.fill_items_by_title)
    rows = with_net_prices(_reject_by_status(rows))
    if preset.paid_only and "price" in rows:
        rows = mark_rejected(rows, rows["price"] == 0, "zero price")
    if reading.table_kind == "events":
        warn_of_unused(found)
    return Log(rows, notes=notes, caseless=preset.caseless, inferred=inferred)


def _joined(
    sheets: Sequence[Sheet], preset: Preset, reading: Reading, known: InferredFormat
) -> tuple[pl.DataFrame, Assignment]:
    """Parts with the same header are read alike, by the evidence of the longest."""
    layouts = known.layouts
    for sheet in sorted(sheets, key=lambda sheet: -len(sheet.cells)):
        if (header := tuple(sheet.cells.columns)) not in layouts:
            layouts[header] = assign_roles(sheet, preset, reading)
    first, *others = layouts.values()
    for other in others:
        if differing := (first.sources.keys() ^ other.sources.keys()) & IN_EVERY_PART:
            raise Ambiguity(
                f"Only one of {first.sheet.name} and {other.sheet.name} has a {min(differing)} "
                "column, so they are not parts of one log; give the file or --sheet that you mean.",
                [{"sheet": found.sheet.title} for found in layouts.values()],
            )
    types = known.types = known.types or _types_by_name(sheets)
    files, parts = pl.Enum(sorted({sheet.name for sheet in sheets})), []
    for sheet in sheets:
        rows = select_columns(sheet, layouts[tuple(sheet.cells.columns)], preset)
        file = pl.Series("file", [sheet.name], files).new_from_index(0, len(rows))
        if types and "event" not in rows:
            rows = rows.with_columns(event=pl.lit(types[sheet.name]))
        parts.append(rows.with_columns(file))
    return pl.concat(parts, how="diagonal_relaxed") if parts[1:] else parts[0], first


def _types_by_name(sheets: Sequence[Sheet]) -> dict[str, str]:
    """The event type of each part, where they are named like views.csv and purchases.csv."""
    kinds = {s.name: event_kind(PurePosixPath(s.title).name.partition(".")[0]) for s in sheets}
    distinct = set(kinds.values())
    return kinds if len(distinct) > 1 and distinct <= EVENT_PATTERNS.keys() else {}


def _with_numbers(
    rows: pl.DataFrame, found: Assignment, source_name: str, known: InferredFormat
) -> pl.DataFrame:
    separator, likely = found.sheet.separator, known.decimal or found.mark
    numeric = [column for column in NUMERIC if column in rows]
    if likely != "," and separator != ";":
        with suppress(pl.exceptions.PolarsError):  # most files have plain numbers throughout
            rows = rows.cast(dict.fromkeys(numeric, pl.Float64))
    mark = found.reading.decimal or decimal_mark(
        rows.select(numeric), separator, source_name, likely
    )
    known.decimal = known.decimal or mark
    for column in numeric:
        rows = _with_parsed(rows, parse_numbers(rows[column], mark))
    cents = [
        role
        for role in numeric
        if (c := found.get(role)) and {"cents", "pence"} & set(words_of(c.name))
    ]
    rows = rows.with_columns(pl.col(cents) / 100) if cents else rows
    if "shared_by" in rows:
        totals = [column for column in ("quantity", "amount", "discount_amount") if column in rows]
        rows = rows.with_columns(pl.col(totals) / pl.col("shared_by").fill_null(1))
    return rows.drop("shared_by", strict=False)


def _reject_by_status(rows: pl.DataFrame) -> pl.DataFrame:
    """A refund on a line of its own is a return, unless the sale that it undoes is dropped too."""
    if "status" not in rows:
        return rows
    is_dropped = pl.col("status").is_not_null()
    if "quantity" in rows:
        is_sale = pl.col("quantity").fill_null(1) >= 0
        undone = (is_dropped & is_sale).any().over("order") if "order" in rows else False
        is_dropped &= is_sale | undone | (pl.col("status") == "not paid")
    return mark_rejected(rows, rows.select(is_dropped).to_series(), rows["status"]).drop("status")


def _with_defaults(reading: Reading, preset: Preset, unit: str | None) -> Reading:
    """A preset's date format is only a first guess, since a spreadsheet may have respelled it."""
    if unit and not reading.date_format:
        reading = replace(reading, date_format=unit)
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
                f"The {column} cannot be read ({_lines(bad, column)}); repair it, or see {flag}. "
                "If it looks garbled, name the file's --encoding, such as gb18030 or cp932."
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
