"""Sheets of events to one log in the canonical columns and types."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from recfw import COLUMNS, Log, Reading, RecfwError, some, warn
from recfw_loaders.columns import Choice, choose, require
from recfw_loaders.names import NAMES
from recfw_loaders.numbers import decimal_mark, is_blank, parse_numbers
from recfw_loaders.preset import Preset, presets
from recfw_loaders.sheet import Sheet
from recfw_loaders.times import parse_times

PAIR_COLUMNS = ("user", "item", "timestamp")
TEXT_LIKE = (pl.Categorical, pl.Enum, pl.Null, pl.Decimal, pl.Time)


def read_log(sheets: Sequence[Sheet], preset_name: str | None, reading: Reading) -> Log:
    preset = presets()[preset_name] if preset_name else Preset()
    wanted = PAIR_COLUMNS if reading.want == "pairs" else NAMES
    choices = [choose(sheet, preset, reading, wanted) for sheet in sheets]
    for sheet, choice in zip(sheets, choices, strict=True):
        require(sheet, choice, ("user", "item"))
        if differing := (choice.keys() ^ choices[0].keys()) & {"rating", "timestamp", "event"}:
            raise RecfwError(
                f"Only one of {sheets[0].name} and {sheet.name} has a {min(differing)} column, so "
                "they are not parts of one log; give the file or --sheet that you mean."
            )
    files = pl.Enum(sorted({sheet.name for sheet in sheets}))
    parts = [
        _canonical(sheet, choice, preset).with_columns(file=pl.lit(sheet.name, files))
        for sheet, choice in zip(sheets, choices, strict=True)
    ]
    rows = pl.concat(parts, how="diagonal_relaxed")
    notes = _describe(sheets[0], choices[0], preset_name)
    place = some(sheet.name for sheet in sheets)

    numeric = [column for column, kind in COLUMNS.items() if kind == pl.Float64 and column in rows]
    mark = reading.decimal or decimal_mark(rows.select(numeric), sheets[0].separator, place)
    for column in numeric:
        rows = _with_parsed(rows, parse_numbers(rows[column], mark))
    settled = {}
    if "timestamp" in rows and is_blank(rows["timestamp"].head(100)).all() and is_blank(rows["timestamp"]).all():
        rows = rows.drop("timestamp")
    if "timestamp" in rows:
        if preset.date_format and (reading.follows or not reading.date_format):
            reading = replace(reading, date_format=preset.date_format, follows=True)
        times = parse_times(rows["timestamp"], replace(reading, year=reading.year or preset.year), place)
        rows = _with_parsed(rows, times.values.alias("timestamp"))
        settled = {"date_format": times.order} if times.order else {}
        assumed = f" The year {preset.year} is assumed." if preset.year and not reading.year else ""
        notes.append(f"Times: {times.how}.{assumed}")
    for reason, rule in preset.drop.items():
        if not (needed := set(rule.meta.root_names())) - set(COLUMNS) and needed <= set(rows.columns):
            rows = _marked(rows, rule, reason)
    return Log(rows, notes=notes, caseless=preset.caseless, settled=settled)


def _canonical(sheet: Sheet, choice: Choice, preset: Preset) -> pl.DataFrame:
    """The chosen columns, still as they were written, with the rows to drop marked."""
    keyed = pl.DataFrame([_flat(sheet.cells[names[0]]).alias(key) for key, names in sheet.keys.items()])
    if preset.per_order and isinstance(order := choice.get("order"), list):
        keys = [key for key in preset.per_order if key in keyed]
        keyed = keyed.with_columns(order_=sheet.cells[order[0]]).with_columns(
            _filled(pl.col(key)).first(ignore_nulls=True).over("order_") for key in keys
        )
    columns = {}
    for column, sources in choice.items():
        if isinstance(sources, pl.Expr):
            columns[column] = keyed.with_columns(value_=sources)["value_"]
            continue
        cells = [_source(sheet, keyed, name) for name in sources]
        first_filled = pl.coalesce(_filled(pl.lit(cell)) for cell in cells)
        columns[column] = cells[0] if len(cells) == 1 else pl.select(first_filled).to_series()
    rows = pl.DataFrame(columns).with_columns(line=sheet.lines)
    if "timestamp" in rows and "time" in keyed and _is_clock(keyed["time"]) and not _is_clock(rows["timestamp"]):
        day = pl.col("timestamp").cast(pl.String).str.replace(r"[ T]00:00:00[.0]*$", "")
        clock = keyed["time"].cast(pl.String).str.replace(r"^1899-12-3. ", "")
        rows = rows.with_columns(timestamp=pl.concat_str(day, pl.lit(clock), separator=" ", ignore_nulls=True))
    if sheet.overlong is not None:
        rows = _marked(rows, pl.lit(sheet.overlong), "too many cells", loud=sheet.name)
    if isinstance(item := choice["item"], list) and isinstance(user := choice["user"], list) and not sheet.cells.is_empty() and rows.schema["user"] == rows.schema["item"] == pl.String:
        rows = _marked(rows, (pl.col("user") == user[0]) & (pl.col("item") == item[0]) & (not user[0].isdigit()), "repeated header")
    for reason, rule in preset.drop.items():
        if (needed := set(rule.meta.root_names())) - set(COLUMNS) and needed <= set(keyed.columns):
            rows = _marked(rows, pl.lit(keyed.select(rule).to_series()), reason)
    for column, meanings in preset.values.items():
        if column in rows:
            code = pl.col(column).cast(pl.String).str.strip_chars().str.to_lowercase()
            rows = rows.with_columns(code.str.strip_suffix(".0").replace(meanings))
    if "position" in keyed and "session" in rows and "timestamp" not in rows:
        position = parse_numbers(keyed["position"], ".")
        rows = rows.sort(pl.col("line").min().over("session"), pl.lit(position), maintain_order=True)
    return rows


def _source(sheet: Sheet, keyed: pl.DataFrame, name: str) -> pl.Series:
    key = next(key for key, names in sheet.keys.items() if name in names)
    cells = keyed[key] if sheet.keys[key][0] == name else _flat(sheet.cells[name])
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
        raise RecfwError(f"In {sheet.name}, {name!r} holds {cells.dtype}; give it one value a row.")
    return cells


def _flat(column: pl.Series) -> pl.Series:
    return column.cast(pl.String) if column.dtype in TEXT_LIKE else column


def _filled(cell: pl.Expr) -> pl.Expr:
    return cell.cast(pl.String).str.strip_chars().replace(["", "(not set)"], None)


def _is_clock(column: pl.Series) -> bool:
    first = column.drop_nulls().head(1).cast(pl.String)
    return first.str.contains(r"^\s*(1899-12-3. )?\d\d?:\d\d").any()


def _with_parsed(rows: pl.DataFrame, parsed: pl.Series) -> pl.DataFrame:
    """Puts a parsed column in place. A row whose cell could not be read is dropped, by line."""
    column = parsed.name
    if parsed.has_nulls():
        failed = rows.with_row_index().filter(parsed.is_null())
        if "reason" in rows:
            failed = failed.filter(pl.col("reason").is_null())
        blank = is_blank(failed[column])
        bad = failed.filter(~blank)
        if len(bad) > (parsed.count() + len(bad)) / 2:
            flag = "--date-format" if column == "timestamp" else f"--column {column}=none"
            raise RecfwError(f"Most values of {column} cannot be read ({_lines(bad, column)}); see {flag}.")
        if len(bad):
            warn(f"Dropped {len(bad):,} rows with an unreadable {column}: {_lines(bad, column)}.")
            rows = _marked(rows, pl.int_range(pl.len()).is_in(bad["index"].cast(pl.Int64).implode()), f"bad {column}")
        if column == "rating" and 0 < blank.sum() <= parsed.count() and "event" not in rows:
            warn(f"{blank.sum():,} rows have no rating and count as seen only: {_lines(failed.filter(blank), column)}.")
    return rows.with_columns(parsed)


def _lines(rows: pl.DataFrame, column: str) -> str:
    first = rows.head(6).select("file", "line", column).iter_rows()
    return some((f"{file} line {line} ({'blank' if cell is None else repr(cell)})" for file, line, cell in first), 5)


def _marked(rows: pl.DataFrame, rule: pl.Expr, reason: str, loud: str = "") -> pl.DataFrame:
    """Gives a reason to the rows that fail a rule and have none yet."""
    mask = rows.select(rule).to_series().fill_null(False)
    if not mask.any():
        return rows
    if loud:
        warn(f"Dropped {mask.sum():,} rows of {loud} with {reason}: line {some(rows['line'].filter(mask))}.")
    new = pl.when(mask).then(pl.lit(reason))
    return rows.with_columns(reason=pl.coalesce("reason", new) if "reason" in rows else new)


def _describe(sheet: Sheet, choice: Choice, preset: str | None) -> list[str]:
    named = {column: sources for column, sources in choice.items() if isinstance(sources, list)}
    used = {name for sources in named.values() for name in sources}
    unused = [name for name in sheet.cells.columns if name not in used]
    chosen = ", ".join(f"{column} = {' or '.join(sources)}" for column, sources in named.items())
    layout = [f"Layout: {preset}."] if preset else []
    return [*layout, f"Columns: {chosen}." + (f" Unused: {some(unused, 8)}." if unused else "")]
