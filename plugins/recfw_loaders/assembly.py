"""Sorts the tables of a source into events, orders, items and users, and reads them as one log."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

import polars as pl

from recfw import Log, Reading, RecfwError
from recfw.errors import first_few, suggest, warn
from recfw_loaders import joins
from recfw_loaders.header import with_header
from recfw_loaders.logs import read_log
from recfw_loaders.preset import File
from recfw_loaders.questions import Question, with_offers
from recfw_loaders.reshaping import reshaped
from recfw_loaders.shapes import names_its_items, shape_of
from recfw_loaders.sheet import Sheet, Table
from recfw_loaders.tables import read_ids, read_table

LABELS = {
    "orders": "Joined with",
    "items": "Item table",
    "users": "User table",
    "other": "Not read",
}
Found = Sequence[tuple[Table, File | None]]  # each table with what a preset says of its file


@dataclass
class Tables:
    """A source's sheets by what they hold, with their presets and the shapes that they came in."""

    groups: dict[str, list[Sheet]] = field(default_factory=lambda: defaultdict(list))
    files: dict[str, File | None] = field(default_factory=dict)
    presets: dict[str, str | None] = field(default_factory=dict)
    shapes: set[str] = field(default_factory=set)


def assemble(found: Found, reading: Reading) -> Log:
    """One log, or table, from the tables of a source."""
    found = [entry for entry in found if _has_cells(entry[0])] or found[:1]
    if reading.table_kind in ("items", "users", "ids"):
        plain = replace(reading, preset="none")
        sheets = [with_header(t.as_sheet(), plain, f.header if f else ())[0] for t, f in found]
        if reading.table_kind == "ids":
            return Log(pl.concat(read_ids(sheet, reading) for sheet in sheets))
        return Log(read_table(sheets, reading.table_kind.removesuffix("s"), reading, found[-1][1]))

    def read_sample(changed: Reading) -> Log:
        return _read([(table.for_trial(changed), file) for table, file in found], changed)

    try:
        return _read(found, reading)
    except Question as question:
        is_whole = all(table.is_small for table, _ in found)
        raise with_offers(question, reading, read_sample, is_whole) from None


def _read(found: Found, reading: Reading) -> Log:
    tables = _sorted(found, reading)
    groups = tables.groups
    events = _events(groups, reading)
    if (
        len(
            preset_names := {
                tables.presets[sheet.name] for sheet in events if sheet.name in tables.presets
            }
        )
        > 1
    ):
        raise _which(events)
    if groups["orders"]:
        events = joins.with_orders(events, groups["orders"], reading)
    for holds, join in (("users", joins.with_lasting_users), ("items", joins.with_list_prices)):
        if groups[holds] and not tables.files[holds]:
            events = [join(sheet, groups[holds][0], reading) for sheet in events]
    log = read_log(events, preset_names.pop(), reading)
    sides = {
        holds: read_table(
            groups[holds],
            holds.removesuffix("s"),
            reading,
            tables.files[holds],
            events[0].cells.columns,
        )
        for holds in ("items", "users")
        if groups[holds] and (holds == "users" or "item" in log.rows)
    }
    notes = [f"Shape: {shape}." for shape in tables.shapes]
    notes += [
        f"{label}: {first_few(s.name for s in groups[holds])}."
        for holds, label in LABELS.items()
        if groups[holds]
    ]
    if about_orders := [s.name for s in groups["other"] if joins.key_of(s, "order", reading)]:
        warn(f"Not read, though about orders: {first_few(about_orders)}.")
    inferred = {**log.inferred, **({"shape": min(tables.shapes)} if tables.shapes else {})}
    return replace(log, notes=[*log.notes, *notes], inferred=inferred, **sides)  # type: ignore[arg-type]


def _sorted(found: Found, reading: Reading) -> Tables:
    tables, is_alone = Tables(), len(found) == 1
    # Beside a plain log, a wide or ragged table is some other thing.
    has_log = not is_alone and any(file or names_its_items(table, reading) for table, file in found)
    for table, file in found:
        is_skipped = reading.sheet and not is_alone and not _is_named(table.name, reading.sheet)
        shape = "rows" if has_log or is_skipped else shape_of(table, reading)
        if shape != "rows":
            tables.shapes.add(shape)
        raw = table.as_sheet() if shape == "rows" else reshaped(table, shape, reading)
        settings = replace(reading, preset="none") if file and file.holds != "events" else reading
        sheet, preset_name = with_header(raw, settings, file.header if file else ())
        holds = file.holds if file else "events"
        if not (is_alone or file or preset_name):
            sheet = joins.with_named_id(sheet)
            holds = joins.content_of(sheet, reading)
        tables.groups[holds].append(sheet)
        tables.files[holds], tables.presets[sheet.name] = file, preset_name
    return tables


def _events(groups: dict[str, list[Sheet]], reading: Reading) -> list[Sheet]:
    """The sheets of the log. Only the orders that they are to be joined with stay in `groups`."""
    sheets = [sheet for group in groups.values() for sheet in group]
    logs = groups["events"] + (groups["lines"] if groups["orders"] or not groups["events"] else [])
    if reading.sheet and len(sheets) > 1:
        logs = [sheet for sheet in sheets if _is_named(sheet.name, reading.sheet)]
        if not logs:
            titles = (sheet.title for sheet in sheets)
            raise RecfwError(
                f"There is no table {reading.sheet!r}; {suggest(reading.sheet, titles)}"
            )
    elif groups["events"] and groups["lines"] and groups["orders"]:
        raise _which(groups["lines"] + groups["events"])
    # With no log among several sheets, reading the longest kind as one gives the most useful error.
    longest = max(groups["orders"] or sheets, key=lambda sheet: len(sheet.cells))
    logs = logs or [sheet for sheet in sheets if sheet.cells.columns == longest.cells.columns]
    for sheet in logs if len(logs) > 1 else ():
        if re.search(r"(?i)[:/]?\b(returns|refunds)(\.\w+)*$", sheet.name):
            raise Question(
                f"{sheet.name} seems to hold returns, which would count as purchases; give the "
                "orders alone (see --sheet), or put returns among them with negative quantities.",
                [{"sheet": other.title} for other in logs if other is not sheet and len(logs) == 2],
            )
    has_orders = all(joins.key_of(sheet, "order", reading) for sheet in logs)
    orders = [
        s
        for s in groups["orders"]
        if has_orders and s not in logs and joins.key_of(s, "order", reading)
    ]
    # Of several tables about orders, such as payments and refunds, the one called so is meant.
    main = max(
        orders, key=lambda s: (joins.stem_of(s) in ("order", "basket"), len(s.cells)), default=None
    )
    orders = [sheet for sheet in orders if main and sheet.cells.columns == main.cells.columns]
    rest = [sheet for holds in ("events", "lines", "orders") for sheet in groups[holds]]
    for holds in ("items", "users", "other"):
        groups[holds] = [
            sheet
            for sheet in groups[holds] + rest * (holds == "other")
            if sheet not in logs + orders
        ]
    groups["orders"] = orders
    return logs


def _which(sheets: Sequence[Sheet]) -> Question:
    return Question(
        f"{first_few(sheet.name for sheet in sheets)} have different layouts; give the one you "
        "mean.",
        [{"sheet": sheet.title} for sheet in sheets],
    )


def _is_named(name: str, wanted: str) -> bool:
    title = name.rpartition(":")[2]
    return wanted in (title, PurePosixPath(title).name)


def _has_cells(table: Table) -> bool:
    return bool(table.cells.width if isinstance(table, Sheet) else table.head)
