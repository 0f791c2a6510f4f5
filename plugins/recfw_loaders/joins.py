"""Tells the tables of a source apart, and joins order lines with their orders."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import polars as pl

from recfw import Reading, RecfwError
from recfw.errors import first_few, warn
from recfw.toolkit import clean_ids
from recfw_loaders.assignment import SAMPLE_ROWS, given_column
from recfw_loaders.contents import Column
from recfw_loaders.lexicon import normalize_name
from recfw_loaders.names import CLEAR, USABLE, name_scores, phrase_of
from recfw_loaders.sheet import Sheet

KEYS = ("user", "item", "order", "session")


def stem_of(sheet: Sheet) -> str:
    """The table's own name, in standard words."""
    stem = PurePosixPath(sheet.title).name.partition(".")[0]
    return re.sub(
        r"\b(dataset|table|data|export|lookup|dim|tbl|\d+)\b", "", phrase_of(stem)
    ).strip()


def with_named_id(sheet: Sheet) -> Sheet:
    """In a table called "orders", a column called `id` is the order's."""
    thing = stem_of(sheet).rpartition(" ")[2]
    is_lines = re.search("(order|basket|line) ", stem_of(sheet))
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
    """What one of several tables holds: events, lines, orders, items, users, or something other."""
    sample = sheet.sample(SAMPLE_ROWS).cells
    user, item, order, session = (key_of(sheet, role, reading) for role in KEYS)
    clear = {role for role in KEYS if key_of(sheet, role, reading, CLEAR)}

    def is_key(name: str | None) -> bool:
        return name is not None and Column(sample[name]).is_unique

    # A customer's `title` and a product's `contact` do not make a log of their table.
    if (
        item
        and "item" not in clear
        and (is_key(user) or is_key(order))
        and clear & {"user", "order"}
    ):
        item = item if "rating" in map(normalize_name, sample.columns) else None
    if user and item and "user" not in clear and is_key(item):
        user = None
    if item and (user or session):
        return "events"
    if item:
        return "lines" if order and not (stem_of(sheet) == "item" and is_key(item)) else "items"
    has_user_key = any(is_key(c) for c in sample.columns if name_scores(c).get("user", 0) >= CLEAR)
    if user and (order or not (has_user_key or is_key(user))):
        return "orders"
    return "users" if user else "other"


def with_orders(lines: Sequence[Sheet], orders: Sequence[Sheet], reading: Reading) -> list[Sheet]:
    """Each sheet of lines with the columns of its orders, and then any orders that have no
    lines."""
    keys = [_order_key(sheet, orders[0], reading) for sheet in lines]
    own_key = keys[0][1]
    table = pl.concat(
        [sheet.cells.with_columns(line_=sheet.lines, file_=pl.lit(sheet.name)) for sheet in orders],
        how="diagonal_relaxed",
    )
    table = table.with_columns(key_=clean_ids(table[own_key])).drop_nulls("key_")
    if table.drop("line_", "file_").unique()["key_"].is_duplicated().any() and len(orders) == 1:
        repeated = table["key_"].filter(table["key_"].is_duplicated())
        raise RecfwError(
            f"{orders[0].name} has several rows for order {repeated[0]}, so its lines cannot be "
            "joined to one; keep one row for each order."
        )
    table = table.unique("key_", keep="last", maintain_order=True)
    joined, used = [], []
    for sheet, (key, _) in zip(lines, keys, strict=True):
        added = [
            c
            for c in orders[0].cells.columns
            if c != own_key and normalize_name(c) not in sheet.keys
        ]
        used.append(ids := clean_ids(sheet.cells[key]))
        found = ids.to_frame("key_").join(
            table.select("key_", "line_", *added), "key_", "left", maintain_order="left"
        )
        if found["line_"].has_nulls():
            missing = ids.filter(found["line_"].is_null())
            warn(
                f"{len(missing):,} lines of {sheet.name} have an order that {orders[0].name} "
                f"lacks ({first_few(missing.unique(maintain_order=True))})."
            )
        cells = sheet.cells.hstack(found.select(added))
        joined.append(replace(sheet, cells=cells, order_columns=tuple(added)))
    unused = table.filter(~pl.col("key_").is_in(pl.concat(used).implode())).rename(
        {own_key: keys[0][0]}
    )
    for (name,), rows in unused.group_by("file_", maintain_order=True):
        cells = pl.concat([joined[0].cells.clear(), rows], how="diagonal_relaxed")
        cells = cells.select(joined[0].cells.columns)
        cells = cells.with_columns(
            pl.lit(None, kind).alias(c)
            for c, kind in cells.schema.items()
            if c not in (keys[0][0], *joined[0].order_columns)
        )
        joined.append(
            replace(joined[0], name=str(name), cells=cells, lines=rows["line_"], overlong=None)
        )
    return joined


def with_lasting_users(sheet: Sheet, users: Sheet, reading: Reading) -> Sheet:
    """Some shops give a customer a new id for each order, and the lasting one only in their
    table."""
    own, lasting = key_of(sheet, "user", reading), key_of(users, "user", reading)
    if (
        not own
        or not lasting
        or normalize_name(own) not in users.keys
        or normalize_name(lasting) in sheet.keys
    ):
        return sheet
    return _with_looked_up(sheet, own, users, users.keys[normalize_name(own)][0], lasting)


def with_list_prices(sheet: Sheet, items: Sheet, reading: Reading) -> Sheet:
    """Order lines that state no money take the price from the table of products."""
    has_money = any(
        key_of(sheet, role, reading)
        for role in ("price", "amount")
        if key_of(sheet, role, reading) not in sheet.order_columns
    )
    item, price = key_of(sheet, "item", reading), key_of(items, "price", reading)
    key = items.keys.get(normalize_name(item or ""), [key_of(items, "item", reading)])[0]
    if has_money or not (item and price and key and key_of(sheet, "quantity", reading)):
        return sheet
    return _with_looked_up(sheet, item, items, key, price)


def _with_looked_up(sheet: Sheet, by: str, table: Sheet, key: str, column: str) -> Sheet:
    known = pl.DataFrame([clean_ids(table.cells[key]), table.cells[column]]).drop_nulls(key)
    known = known.unique(key, keep="last")
    values = clean_ids(sheet.cells[by]).replace_strict(known[key], known[column], default=None)
    return replace(sheet, cells=sheet.cells.with_columns(values.alias(column)))


def _order_key(lines: Sheet, orders: Sheet, reading: Reading) -> tuple[str, str]:
    """The order's column in each of the two: the one that they share, or else the likeliest."""
    key = str(key_of(lines, "order", reading))
    return key, orders.keys.get(normalize_name(key), [str(key_of(orders, "order", reading))])[0]
