"""Maps a sheet's columns to the canonical ones."""

from collections.abc import Iterable, Sequence

import polars as pl

from recfw import COLUMNS, Reading, RecfwError
from recfw.errors import first_few, suggest
from recfw_loaders.names import NAMES
from recfw_loaders.preset import Preset
from recfw_loaders.sheet import Sheet, normalize_name

# For each canonical column, the sheet's columns that fill it, or a preset's formula.
ColumnMap = dict[str, list[str] | pl.Expr]


def map_columns(sheet: Sheet, preset: Preset, reading: Reading, wanted: Iterable[str]) -> ColumnMap:
    """The user's `--column` options come first, then the preset, then the usual names."""
    for column in reading.columns.keys() - {*NAMES, "items", "users"}:
        raise RecfwError(f"recfw has no column {column!r}; {suggest(column, NAMES)}")
    wanted = list(wanted)
    chosen: ColumnMap = {}
    for column in wanted:
        if (given := _given(sheet, column, reading)) is not None:
            chosen[column] = given
        elif column in preset.columns:
            chosen[column] = _preset_sources(sheet, preset.columns[column])
    for column in wanted:
        if column not in chosen:
            taken = {name for names in chosen.values() if isinstance(names, list) for name in names}
            chosen[column] = _by_name(sheet, column, taken)
    is_sales = any(_is_found(chosen.get(name, [])) for name in ("quantity", "price"))
    if is_sales and not _is_found(chosen.get("event", [])) and "weight" not in reading.columns:
        chosen["weight"] = []  # in an order export, that is what the parcel weighs
    if "user" in wanted and not _is_found(chosen["user"]) and "user" not in reading.columns:
        chosen["user"] = chosen.get("session", _by_name(sheet, "session", set()))
    return {column: chosen[column] for column in wanted if _is_found(chosen[column])}


def require(sheet: Sheet, column_map: ColumnMap, columns: Sequence[str]) -> None:
    """Raise an error that names the first of these columns that is not mapped."""
    if not (missing := [column for column in columns if column not in column_map]):
        return
    if sheet.cells.width == 0:
        raise RecfwError(f"{sheet.name} is empty; check the export.")
    if not sheet.named:
        flags = " ".join(f"--column {name}={number}" for number, name in enumerate(columns, 1))
        start = first_few(sheet.cells.row(0), 6)
        hint = " (and its --separator)" if sheet.cells.width == 1 else ""
        raise RecfwError(
            f"{sheet.name} has no header with known names (it starts {start}); "
            f"name its columns{hint}, or number them as in {flags}."
        )
    raise RecfwError(
        f"{sheet.name} has no {missing[0]} column among {first_few(sheet.cells.columns, 12)}; "
        f"name it with --column {missing[0]}=NAME."
    )


def _is_found(sources: list[str] | pl.Expr) -> bool:
    return isinstance(sources, pl.Expr) or bool(sources)


def _given(sheet: Sheet, column: str, reading: Reading) -> list[str] | None:
    name = reading.columns.get(column)
    if name is None:
        return None
    if name in sheet.cells.columns:
        return [name]
    if name.strip().lower() in ("", "none"):
        return []
    if normalize_name(name) in sheet.keys:
        return sheet.keys[normalize_name(name)][:1]
    if reading.inherits:
        return None
    if name.isdecimal() and 0 < int(name) <= sheet.cells.width:
        return [sheet.cells.columns[int(name) - 1]]
    raise RecfwError(f"{sheet.name} has no column {name!r}; {suggest(name, sheet.cells.columns)}")


def _preset_sources(sheet: Sheet, sources: str | Sequence[str] | pl.Expr) -> list[str] | pl.Expr:
    if isinstance(sources, pl.Expr):
        return sources if set(sources.meta.root_names()) <= sheet.keys.keys() else []
    keys = map(normalize_name, [sources] if isinstance(sources, str) else sources)
    return [sheet.keys[key][0] for key in keys if key in sheet.keys]


def _by_name(sheet: Sheet, column: str, taken: set[str]) -> list[str]:
    for tier in NAMES[column]:
        found = [name for key in tier for name in sheet.keys.get(key, ()) if name not in taken]
        if len(found) > 1 and column in COLUMNS:
            raise RecfwError(
                f"In {sheet.name}, {' or '.join(map(repr, found))} could be the {column}; "
                f"choose with --column {column}=NAME."
            )
        if found:
            return found[:1]
    return []
