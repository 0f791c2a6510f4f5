"""Sorts the tables of a source into events, orders, items and users, and reads them as one log."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from recfw import Log, Reading
from recfw.errors import first_few, warn
from recfw_loaders import joins
from recfw_loaders.ambiguity import Ambiguity, with_tried_choices
from recfw_loaders.header import with_header
from recfw_loaders.logs import InferredFormat, read_log
from recfw_loaders.names import CLEAR
from recfw_loaders.preset import File
from recfw_loaders.reshaping import reshaped
from recfw_loaders.shapes import is_plain, shape_of
from recfw_loaders.sheet import Sheet, Table
from recfw_loaders.table_kinds import (
    KEYS,
    TypedSheet,
    content_of,
    is_named,
    key_of,
    log_parts,
    order_parts,
    with_named_id,
    with_order_tables,
)
from recfw_loaders.tables import read_ids, read_table

Tables = Sequence[tuple[Table, File | None]]  # each table with what a preset says of its file


def assemble(found: Tables, reading: Reading, known: InferredFormat | None = None) -> Log:
    """One log, or table, from the tables of a source."""
    found = [entry for entry in found if _has_cells(entry[0])] or found[:1]
    if reading.table_kind in ("items", "users", "ids"):
        plain = replace(reading, preset="none")
        sheets = [with_header(t.as_sheet(), plain, f.header if f else ())[0] for t, f in found]
        if reading.table_kind == "ids":
            return Log(pl.concat(read_ids(sheet, reading) for sheet in sheets))
        return Log(read_table(sheets, reading.table_kind.removesuffix("s"), reading, found[-1][1]))

    def read_sample(changed: Reading) -> Log:
        return _read(
            [(table.for_trial(), file) for table, file in found], changed, InferredFormat()
        )

    try:
        return _read(found, reading, known or InferredFormat())
    except Ambiguity as ambiguity:
        is_whole = all(table.is_small for table, _ in found)
        raise with_tried_choices(ambiguity, reading, read_sample, is_whole) from None


def _read(found: Tables, reading: Reading, known: InferredFormat) -> Log:
    # Beside a plain log, a wide or ragged table is some other thing.
    has_log = len(found) > 1 and any(file or is_plain(table, reading) for table, file in found)
    shapes = [
        "rows" if has_log or not _is_wanted(table, found, reading) else shape_of(table, reading)
        for table, _ in found
    ]
    parts = [
        _part(table, file, shape, reading, is_alone=len(found) == 1)
        for (table, file), shape in zip(found, shapes, strict=True)
    ]
    log = _joined(with_order_tables(parts, reading), reading, known)
    if shape := next((shape for shape in shapes if shape != "rows"), None):
        notes, inferred = [*log.notes, f"Shape: {shape}."], {**log.inferred, "shape": shape}
        return replace(log, notes=notes, inferred=inferred)
    return log


def _part(
    table: Table, file: File | None, shape: str, reading: Reading, is_alone: bool
) -> TypedSheet:
    raw = table.as_sheet() if shape == "rows" else reshaped(table, shape, reading)
    settings = replace(reading, preset="none") if file and file.holds != "events" else reading
    sheet, preset = with_header(raw, settings, file.header if file else ())
    if is_alone or file or preset:
        return TypedSheet(sheet, file.holds if file else "events", preset, file)
    sheet = with_named_id(sheet)
    return TypedSheet(sheet, content_of(sheet, reading))


def _joined(parts: list[TypedSheet], reading: Reading, known: InferredFormat) -> Log:
    logs = log_parts(parts, reading)
    orders = order_parts(parts, logs, reading)
    rest = [part for part in parts if part not in logs + orders]
    sides = {kind: [part for part in rest if part.holds == kind] for kind in ("items", "users")}
    unread = [part for part in rest if part.holds not in sides]

    sheets = [part.sheet for part in logs]
    if orders:
        sheets = joins.with_orders(sheets, [part.sheet for part in orders], reading)
    for kind, join in (("users", joins.with_persistent_users), ("items", joins.with_list_prices)):
        if sides[kind] and not sides[kind][0].file:
            sheets = [join(sheet, sides[kind][0].sheet, reading) for sheet in sheets]
    log = read_log(sheets, logs[0].preset, reading, known)
    if "item" not in log.rows:
        unread += sides.pop("items")
    tables: dict[str, Any] = {
        kind: read_table(
            [p.sheet for p in some], kind[:-1], reading, some[-1].file, sheets[0].cells.columns
        )
        for kind, some in sides.items()
        if some
    }

    related = [
        p.sheet.name for p in unread if any(key_of(p.sheet, role, reading, CLEAR) for role in KEYS)
    ]
    if related:
        warn(
            f"Not read, though they name users, items or orders: {first_few(related)}; see --sheet."
        )
    uses = {
        "Joined with": orders,
        "Item table": sides.get("items"),
        "User table": sides["users"],
        "Not read": unread,
    }
    notes = [
        f"{use}: {first_few(p.sheet.name for p in some)}." for use, some in uses.items() if some
    ]
    return replace(log, notes=[*log.notes, *notes], **tables)


def _is_wanted(table: Table, found: Tables, reading: Reading) -> bool:
    return not reading.sheet or len(found) == 1 or is_named(table.name, reading.sheet)


def _has_cells(table: Table) -> bool:
    return bool(table.cells.width if isinstance(table, Sheet) else table.head)
