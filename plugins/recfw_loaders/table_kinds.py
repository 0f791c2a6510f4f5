"""Tells the tables of a source apart, and picks those that make up its log."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from recfw import Reading, RecfwError
from recfw.errors import first_few, suggest
from recfw_loaders.ambiguity import Ambiguity
from recfw_loaders.assignment import SAMPLE_ROWS, given_column
from recfw_loaders.contents import Column
from recfw_loaders.names import CLEAR, SURE, USABLE, name_scores, phrase_of
from recfw_loaders.preset import File
from recfw_loaders.sheet import Sheet

KEYS = ("user", "item", "order", "session")


@dataclass(frozen=True, eq=False)
class TypedSheet:
    """A sheet of a source, with what it `holds`: events, lines, orders, items, users or other."""

    sheet: Sheet
    holds: str
    preset: str | None = None
    file: File | None = None


def _stem_of(sheet: Sheet) -> str:
    """The table's own name, in standard words."""
    stem = PurePosixPath(sheet.title).name.partition(".")[0]
    return re.sub(
        r"\b(dataset|table|data|export|lookup|dim|tbl|\d+)\b", "", phrase_of(stem)
    ).strip()


def with_named_id(sheet: Sheet) -> Sheet:
    """In a table called "orders", a column called `id` is the order's."""
    thing = _stem_of(sheet).rpartition(" ")[2]
    is_lines = re.search("(order|basket|line) ", _stem_of(sheet))
    if "id" not in sheet.keys or thing not in KEYS or is_lines or f"{thing}id" in sheet.keys:
        return sheet
    return replace(sheet, cells=sheet.cells.rename({sheet.keys["id"][0]: f"{thing}_id"}))


def key_of(sheet: Sheet, role: str, reading: Reading, least: int = USABLE) -> str | None:
    """The column that is given for a role, or else whose name suggests it most."""
    if given := given_column(sheet, role, replace(reading, inherits=True)):
        return given[0]
    best = max(sheet.cells.columns, key=lambda name: name_scores(name).get(role, 0), default="")
    return best if name_scores(best).get(role, 0) >= least else None


def content_of(sheet: Sheet, reading: Reading) -> str:
    """What one of several tables holds, by its ids and by which of them come only once."""
    sample = sheet.sample(SAMPLE_ROWS).cells
    named = {role for role in KEYS if key_of(sheet, role, reading)}
    clear = {role for role in KEYS if key_of(sheet, role, reading, CLEAR)}
    unique = {
        role
        for role in named
        for name in sample.columns
        if (name_scores(name).get(role, 0) > SURE or name == key_of(sheet, role, reading))
        and Column(sample[name]).is_unique
    }
    # A customer's `title` and a product's `contact` do not make a log of their table.
    if unique & clear and not key_of(sheet, "rating", reading):
        named -= ({"user"} if "item" in unique & clear else {"item"}) - clear
    if "item" in named and named & {"user", "session"}:
        return "events"
    if "item" in named:
        is_catalog = _stem_of(sheet) == "item" and "item" in unique
        return "lines" if "order" in named and not is_catalog else "items"
    if "user" in named:
        return "orders" if "order" in named or "user" not in unique else "users"
    if "order" in named - unique and key_of(sheet, "quantity", reading):
        return "lines"
    return "orders" if "order" in unique and key_of(sheet, "timestamp", reading, CLEAR) else "other"


def with_order_tables(parts: list[TypedSheet], reading: Reading) -> list[TypedSheet]:
    """Beside order lines, a table with one row for each order is the orders, even if it names an
    item."""

    def is_orders(sheet: Sheet) -> bool:
        order = key_of(sheet, "order", reading)
        return (
            bool(order)
            and _stem_of(sheet) in ("order", "basket")
            and sheet.cells[str(order)].is_unique().all()
        )

    has_lines = any(part.holds == "lines" for part in parts)
    return [
        replace(p, holds="orders")
        if has_lines and p.holds == "events" and is_orders(p.sheet)
        else p
        for p in parts
    ]


def log_parts(parts: Sequence[TypedSheet], reading: Reading) -> list[TypedSheet]:
    """The parts that hold the events, or else the order lines, or else whole orders."""
    events, lines, orders = (
        [p for p in parts if p.holds == kind] for kind in ("events", "lines", "orders")
    )
    if reading.sheet and len(parts) > 1:
        if not (logs := [part for part in parts if is_named(part.sheet.name, reading.sheet)]):
            titles = (part.sheet.title for part in parts)
            raise RecfwError(
                f"There is no table {reading.sheet!r}; {suggest(reading.sheet, titles)}"
            )
    elif events and lines and orders:
        raise _which(lines + events)
    else:
        # With no log at all, reading the longest table as one gives the most useful error.
        logs = (
            events or lines or _like(max(orders or parts, key=lambda p: len(p.sheet.cells)), parts)
        )
    if len({part.preset for part in logs}) > 1:
        raise _which(logs)
    for part in logs if len(logs) > 1 else ():
        if re.search(r"(?i)[:/]?\b(returns|refunds)(\.\w+)*$", part.sheet.name):
            raise Ambiguity(
                f"{part.sheet.name} seems to hold returns, which would count as purchases; give "
                "the orders alone (see --sheet), or put returns among them with negative "
                "quantities.",
                [{"sheet": o.sheet.title} for o in logs if o is not part and len(logs) == 2],
            )
    return logs


def order_parts(
    parts: Sequence[TypedSheet], logs: Sequence[TypedSheet], reading: Reading
) -> list[TypedSheet]:
    """The orders to join the log with. Beside payments and the like, it is the table called so."""
    orders = [part for part in parts if part.holds == "orders" and part not in logs]
    orders = [part for part in orders if key_of(part.sheet, "order", reading)]
    if not orders or not all(key_of(part.sheet, "order", reading) for part in logs):
        return []
    main = max(orders, key=lambda p: (_stem_of(p.sheet) in ("order", "basket"), len(p.sheet.cells)))
    return _like(main, orders)


def is_named(name: str, wanted: str) -> bool:
    """Whether `--sheet` picks the table of this name."""
    title = name.rpartition(":")[2]  # of a workbook's sheet
    return wanted in (name, PurePosixPath(name).name, title)


def _like(part: TypedSheet, parts: Sequence[TypedSheet]) -> list[TypedSheet]:
    return [other for other in parts if other.sheet.cells.columns == part.sheet.cells.columns]


def _which(parts: Sequence[TypedSheet]) -> Ambiguity:
    names = first_few(part.sheet.name for part in parts)
    return Ambiguity(
        f"{names} have different layouts; give the one you mean.",
        [{"sheet": part.sheet.title} for part in parts],
    )
