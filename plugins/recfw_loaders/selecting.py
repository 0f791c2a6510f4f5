"""Selects the columns that have a role, not yet parsed, and marks the rows that are no events."""

import polars as pl

from recfw import RecfwError
from recfw.errors import first_few, warn
from recfw.toolkit import mark_rejected
from recfw_loaders.assignment import Assignment, Sources
from recfw_loaders.item_lists import NEGATIVE, with_one_item_a_row
from recfw_loaders.lexicon import normalize_name
from recfw_loaders.numbers import is_true, parse_numbers
from recfw_loaders.order_columns import ORDER_ROLES
from recfw_loaders.preset import Preset
from recfw_loaders.sheet import Sheet
from recfw_loaders.statuses import drop_reasons
from recfw_loaders.times import SPREADSHEET_ZERO_DAY

TEXT_LIKE = (pl.Categorical, pl.Enum, pl.Null, pl.Decimal, pl.Time)


def select_columns(sheet: Sheet, found: Assignment, preset: Preset) -> pl.DataFrame:
    """A column for each role, and `line`, with a `reason` on the rows to drop."""
    normalized = _with_normalized_names(sheet, found, preset)
    columns = {role: _values(sheet, normalized, role, s) for role, s in found.sources.items()}
    rows = pl.DataFrame(columns).with_columns(line=sheet.lines)
    rows = _with_continued_orders(rows)
    if found.per_order:
        first = _blank_to_null(pl.col(found.per_order)).first(ignore_nulls=True).over("order")
        has_order = pl.col("order").is_not_null()
        rows = rows.with_columns(
            pl.when(has_order).then(first).otherwise(pl.col(found.per_order).cast(pl.String))
        )
    if sheet.overlong is not None and len(lines := sheet.lines.filter(sheet.overlong)):
        warn(
            f"Dropped {len(lines):,} rows with too many cells: "
            f"{sheet.name} line {first_few(lines)}."
        )
        rows = mark_rejected(rows, sheet.overlong, "too many cells")
    rows = _without_repeated_headers(rows, found)
    for reason, rule in preset.drop.items():
        if set(rule.meta.root_names()) <= set(normalized.columns):
            rows = mark_rejected(rows, normalized.select(rule).to_series(), reason)
    for column, replacements in preset.values.items():
        if column in rows:
            code = pl.col(column).cast(pl.String).str.strip_chars().str.to_lowercase()
            rows = rows.with_columns(code.str.strip_suffix(".0").replace(replacements))
    if "label" in rows:
        rows = mark_rejected(rows, ~rows["label"], NEGATIVE).drop("label")
    if "position" in rows and "session" in rows:
        start = pl.col("line").min().over("session")
        position = parse_numbers(rows["position"], ".")
        rows = rows.sort(start, pl.lit(position), maintain_order=True)
    rows = _with_whole_times(rows.drop("position", strict=False))
    return rows if found.reading.shape == "rows" else with_one_item_a_row(rows, found.get("item"))


def _with_continued_orders(rows: pl.DataFrame) -> pl.DataFrame:
    """A line of a sale that names an item, but no order, customer or time, goes on from the
    last."""
    is_sales = any(role in rows for role in ("order", "quantity"))
    if (
        not is_sales
        or "item" not in rows
        or "timestamp" not in rows
        or not rows["timestamp"].has_nulls()
    ):
        return rows
    keys = [role for role in ("order", "user", "timestamp") if role in rows]
    goes_on = pl.all_horizontal(pl.col(keys).is_null()) & pl.col("item").is_not_null()
    source = pl.when(~goes_on).then(pl.int_range(pl.len())).forward_fill()
    return rows.with_columns(
        pl.col(role).gather(source) for role in ("order", *ORDER_ROLES) if role in rows
    )


def _with_normalized_names(sheet: Sheet, found: Assignment, preset: Preset) -> pl.DataFrame:
    """The cells under their comparable names, which presets' expressions use."""
    normalized = pl.DataFrame(
        {key: _plain(sheet.cells[names[0]]) for key, names in sheet.keys.items()}
    )
    keys = [key for key in map(normalize_name, preset.per_order) if key in normalized]
    if keys and (order := found.get("order")):
        first_filled = _blank_to_null(pl.col(keys)).first(ignore_nulls=True)
        normalized = normalized.with_columns(first_filled.over(normalize_name(order.name)))
    return normalized


def _values(sheet: Sheet, normalized: pl.DataFrame, role: str, sources: Sources) -> pl.Series:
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
        columns.append(column.alias(name))
    if role == "label":
        return pl.select(pl.any_horizontal(*map(is_true, columns))).to_series()
    if role == "status":
        columns = list(map(drop_reasons, columns))
    if len(columns) == 1:
        return columns[0]
    return pl.select(pl.coalesce(_blank_to_null(pl.lit(column)) for column in columns)).to_series()


def _plain(column: pl.Series) -> pl.Series:
    return column.cast(pl.String) if column.dtype in TEXT_LIKE else column


def _blank_to_null(cell: pl.Expr) -> pl.Expr:
    return cell.cast(pl.String).str.strip_chars().replace(["", "(not set)", "null", "NULL"], None)


def _without_repeated_headers(rows: pl.DataFrame, found: Assignment) -> pl.DataFrame:
    """Reject the header rows that are repeated inside concatenated files."""
    roles = ["user", "item" if "item" in rows else "timestamp"]
    names = {
        role: c.name for role in roles if (c := found.get(role)) and rows[role].dtype == pl.String
    }
    if len(names) < 2 or names["user"].isdigit():
        return rows
    is_header = rows.select(pl.all_horizontal(pl.col(role) == name for role, name in names.items()))
    return mark_rejected(rows, is_header.to_series(), "repeated header")


def _with_whole_times(rows: pl.DataFrame) -> pl.DataFrame:
    """Joins the columns that each hold a part of the time."""
    if "timestamp" in rows and "month" in rows and "year" in rows:
        year, month, day = (
            pl.col(part).cast(pl.String).str.strip_chars().str.strip_suffix(".0")
            for part in ("year", "month", "timestamp")
        )
        rows = rows.with_columns(timestamp=pl.concat_str(year, month, day, separator="-"))
    if "timestamp" in rows and "time_of_day" in rows:
        day = pl.col("timestamp").cast(pl.String).str.replace(r"[ T]\d\d?:\d\d.*$", "")
        clock = pl.col("time_of_day").cast(pl.String).str.replace(SPREADSHEET_ZERO_DAY, "")
        joined = pl.concat_str(day, clock, separator=" ", ignore_nulls=True)
        rows = rows.with_columns(timestamp=pl.when(day.is_not_null()).then(joined))
    return rows.drop("month", "year", "time_of_day", strict=False)
