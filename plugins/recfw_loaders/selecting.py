"""Selects a sheet's mapped columns, not yet parsed, and applies its preset's rules."""

import polars as pl

from recfw import RecfwError
from recfw.errors import first_few, warn
from recfw_loaders.columns import ColumnMap
from recfw_loaders.names import TIME_OF_DAY_NAMES
from recfw_loaders.numbers import parse_numbers
from recfw_loaders.preset import Preset
from recfw_loaders.sheet import Sheet, normalize_name

TEXT_LIKE = (pl.Categorical, pl.Enum, pl.Null, pl.Decimal, pl.Time)
SPREADSHEET_ZERO_DAY = r"^1899-12-3. "  # how a cell that holds only a clock time is read


def select_columns(sheet: Sheet, column_map: ColumnMap, preset: Preset) -> pl.DataFrame:
    """The canonical columns and `line`, with a `reason` on the rows to drop."""
    normalized = _with_normalized_names(sheet, column_map, preset)
    columns = {
        column: _values(sheet, normalized, sources) for column, sources in column_map.items()
    }
    rows = pl.DataFrame(columns).with_columns(line=sheet.lines)
    if sheet.overlong is not None and len(lines := sheet.lines.filter(sheet.overlong)):
        warn(
            f"Dropped {len(lines):,} rows with too many cells: "
            f"{sheet.name} line {first_few(lines)}."
        )
        rows = mark_rejected(rows, sheet.overlong, "too many cells")
    rows = _without_repeated_headers(rows, column_map)
    for reason, rule in preset.drop.items():
        if set(rule.meta.root_names()) <= set(normalized.columns):
            rows = mark_rejected(rows, normalized.select(rule).to_series(), reason)
    for column, replacements in preset.values.items():
        if column in rows:
            code = pl.col(column).cast(pl.String).str.strip_chars().str.to_lowercase()
            rows = rows.with_columns(code.str.strip_suffix(".0").replace(replacements))
    for key in TIME_OF_DAY_NAMES:
        if "timestamp" in rows and key in normalized:
            rows = _merge_date_and_time(rows, normalized[key])
    if "position" in normalized and "session" in rows and "timestamp" not in rows:
        start = pl.col("line").min().over("session")
        position = parse_numbers(normalized["position"], ".")
        rows = rows.sort(start, pl.lit(position), maintain_order=True)
    return rows


def mark_rejected(rows: pl.DataFrame, mask: pl.Series, reason: str) -> pl.DataFrame:
    """Gives a reason to the masked rows that have none yet."""
    if not mask.any():
        return rows
    new = pl.when(mask).then(pl.lit(reason))
    return rows.with_columns(reason=pl.coalesce("reason", new) if "reason" in rows else new)


def _with_normalized_names(sheet: Sheet, column_map: ColumnMap, preset: Preset) -> pl.DataFrame:
    """The cells under their comparable names, which presets' expressions use."""
    normalized = pl.DataFrame(
        {key: _plain(sheet.cells[names[0]]) for key, names in sheet.keys.items()}
    )
    if isinstance(order := column_map.get("order"), list):
        keys = [key for key in map(normalize_name, preset.per_order) if key in normalized]
        first_filled = (
            _blank_to_null(pl.col(keys)).first(ignore_nulls=True).over(normalize_name(order[0]))
        )
        normalized = normalized.with_columns(first_filled) if keys else normalized
    return normalized


def _values(sheet: Sheet, normalized: pl.DataFrame, sources: list[str] | pl.Expr) -> pl.Series:
    if isinstance(sources, pl.Expr):
        return normalized.with_columns(value_=sources)["value_"]
    columns = []
    for name in sources:
        key = normalize_name(name)
        column = normalized[key] if sheet.keys[key][0] == name else _plain(sheet.cells[name])
        if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
            raise RecfwError(
                f"In {sheet.name}, {name!r} holds neither text nor numbers; convert it."
            )
        columns.append(column)
    if len(columns) == 1:
        return columns[0]
    return pl.select(pl.coalesce(_blank_to_null(pl.lit(column)) for column in columns)).to_series()


def _plain(column: pl.Series) -> pl.Series:
    return column.cast(pl.String) if column.dtype in TEXT_LIKE else column


def _blank_to_null(cell: pl.Expr) -> pl.Expr:
    return cell.cast(pl.String).str.strip_chars().replace(["", "(not set)", "null", "NULL"], None)


def _without_repeated_headers(rows: pl.DataFrame, column_map: ColumnMap) -> pl.DataFrame:
    """Reject the header rows that are repeated inside concatenated files."""
    user, item = column_map["user"], column_map["item"]
    if isinstance(user, pl.Expr) or isinstance(item, pl.Expr) or user[0].isdigit():
        return rows
    if not rows.schema["user"] == rows.schema["item"] == pl.String:
        return rows
    return mark_rejected(
        rows, (rows["user"] == user[0]) & (rows["item"] == item[0]), "repeated header"
    )


def _merge_date_and_time(rows: pl.DataFrame, time: pl.Series) -> pl.DataFrame:
    """Joins a column of days and a column of clock times."""

    def is_clock(column: pl.Series) -> bool:
        first = column.drop_nulls().head(1).cast(pl.String).str.replace(SPREADSHEET_ZERO_DAY, "")
        return first.str.contains(r"^\s*\d\d?:\d\d").any()

    if time.dtype != pl.String or not is_clock(time) or is_clock(rows["timestamp"]):
        return rows
    day = pl.col("timestamp").cast(pl.String).str.replace(r"[ T]\d\d?:\d\d.*$", "")
    clock = pl.lit(time.str.replace(SPREADSHEET_ZERO_DAY, ""))
    return rows.with_columns(timestamp=pl.concat_str(day, clock, separator=" ", ignore_nulls=True))
