"""Sorts the sheets of a source into events, items and users, and reads them as one log."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from recfw import Log, Reading, RecfwError
from recfw.errors import first_few
from recfw_loaders.columns import map_columns
from recfw_loaders.header import with_header
from recfw_loaders.logs import read_log
from recfw_loaders.preset import File, Preset, presets
from recfw_loaders.sheet import Sheet
from recfw_loaders.tables import read_ids, read_table

LABELS = {"items": "Item table", "users": "User table", "other": "Not read, for lack of ids"}


def assemble(found: Sequence[tuple[Sheet, File | None]], reading: Reading) -> Log:
    """One log from the sheets of a source, each given with what a preset says of its file."""
    is_log = reading.table_kind in ("events", "pairs")
    groups: dict[str, list[Sheet]] = defaultdict(list)
    files, preset_names = {}, []
    for raw, file in [entry for entry in found if entry[0].cells.width] or found[:1]:
        is_table = not is_log or (file and file.holds != "events")
        settings = replace(reading, preset="none") if is_table else reading
        sheet, preset_name = with_header(raw, settings, file.header if file else ())
        holds: str = "events" if is_log else reading.table_kind
        if is_log and len(found) > 1:
            holds = file.holds if file else _content_of(sheet, preset_name, reading)
        groups[holds].append(sheet)
        files[holds] = file
        preset_names += [preset_name] if holds == "events" else []

    def table(holds: str) -> pl.DataFrame:
        return read_table(groups[holds], holds.removesuffix("s"), reading, files[holds])

    if reading.table_kind == "ids":
        return Log(pl.concat(read_ids(sheet, reading) for sheet in groups["ids"]))
    if not is_log:
        return Log(table(reading.table_kind))
    # With no log among several sheets, reading the first as one gives the most useful error.
    events = groups["events"] or next(iter(groups.values()))[:1]
    if len(set(preset_names)) > 1:
        raise RecfwError(
            f"{first_few(sheet.name for sheet in events)} have different layouts; "
            "give the one you mean."
        )
    log = read_log(events, next(iter(preset_names), None), reading)
    tables = {holds: table(holds) for holds in ("items", "users") if groups[holds]}
    notes = [
        f"{label}: {first_few(s.name for s in groups[holds])}."
        for holds, label in LABELS.items()
        if groups[holds]
    ]
    return replace(log, notes=[*log.notes, *notes], **tables)  # type: ignore[arg-type]


def _content_of(sheet: Sheet, preset_name: str | None, reading: Reading) -> str:
    preset = presets()[preset_name] if preset_name else Preset()
    found = map_columns(sheet, preset, replace(reading, inherits=True), ["user", "item"])
    kinds = {("user", "item"): "events", ("item",): "items", ("user",): "users"}
    return kinds.get(tuple(found), "other")
