"""Joins order lines with their orders, and with what the tables of customers and products add."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from recfw import Reading, RecfwError
from recfw.errors import first_few, warn
from recfw.toolkit import clean_ids
from recfw_loaders.lexicon import normalize_name
from recfw_loaders.names import CLEAR, name_scores
from recfw_loaders.sheet import Sheet
from recfw_loaders.table_kinds import key_of

KEY, LINE, FILE = "key_", "line_", "file_"  # working columns


def with_orders(lines: Sequence[Sheet], orders: Sequence[Sheet], reading: Reading) -> list[Sheet]:
    """Each sheet of lines with the columns of its orders, and then any orders that have no
    lines."""
    key = str(key_of(lines[0], "order", reading))
    own_key = orders[0].keys.get(normalize_name(key), [str(key_of(orders[0], "order", reading))])[0]
    table = pl.concat([_one_row_each(sheet, own_key) for sheet in orders], how="diagonal_relaxed")
    table = table.unique(KEY, keep="last", maintain_order=True)
    added = [
        c
        for c in orders[0].cells.columns
        if c != own_key
        and (
            normalize_name(c) not in lines[0].keys
            or (c in lines[0].cells.columns and name_scores(c).get("timestamp", 0) >= CLEAR)
        )
    ]
    joined, used = [], []
    for sheet in lines:
        used.append(ids := clean_ids(sheet.cells[str(key_of(sheet, "order", reading))]).alias(KEY))
        found = ids.to_frame().join(
            table.select(KEY, LINE, *added), KEY, "left", maintain_order="left"
        )
        if len(missing := ids.filter(found[LINE].is_null())):
            warn(
                f"{len(missing):,} lines of {sheet.name} have an order that {orders[0].name} "
                f"lacks ({first_few(missing.unique(maintain_order=True))})."
            )
        cells = sheet.cells.with_columns(found.select(added))
        joined.append(replace(sheet, cells=cells, order_columns=tuple(added)))
    # They go through the same rules as the lines, and so reach the ledger.
    without_lines = table.filter(~pl.col(KEY).is_in(pl.concat(used).implode()))
    for (name,), rows in without_lines.group_by(FILE, maintain_order=True):
        cells = rows.select(pl.col(own_key).alias(key), *added)
        cells = pl.concat([joined[0].cells.clear(), cells], how="diagonal_relaxed")
        joined.append(
            replace(joined[0], name=str(name), cells=cells, lines=rows[LINE], overlong=None)
        )
    return joined


def _one_row_each(orders: Sheet, key: str) -> pl.DataFrame:
    origin: dict[str, Any] = {
        KEY: clean_ids(orders.cells[key]),
        LINE: orders.lines,
        FILE: pl.lit(orders.name),
    }
    table = orders.cells.with_columns(**origin).drop_nulls(KEY)
    differing = table.filter(pl.col(KEY).is_duplicated()).drop(LINE).unique()[KEY]
    if len(repeated := differing.filter(differing.is_duplicated())):
        raise RecfwError(
            f"{orders.name} has different rows for order {repeated.min()!s}, so its lines cannot "
            "be joined to one; keep one row for each order."
        )
    return table


def with_persistent_users(sheet: Sheet, users: Sheet, reading: Reading) -> Sheet:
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
    own = {key_of(sheet, role, reading) for role in ("price", "amount")}
    own -= {None, *sheet.order_columns}
    item, price = key_of(sheet, "item", reading), key_of(items, "price", reading)
    key = items.keys.get(normalize_name(item or ""), [key_of(items, "item", reading)])[0]
    if own or not (item and price and key and key_of(sheet, "quantity", reading)):
        return sheet
    return _with_looked_up(sheet, item, items, key, price)


def _with_looked_up(sheet: Sheet, by: str, table: Sheet, key: str, column: str) -> Sheet:
    known = pl.DataFrame([clean_ids(table.cells[key]), table.cells[column]]).drop_nulls(key)
    known = known.unique(key, keep="last")
    values = clean_ids(sheet.cells[by]).replace_strict(known[key], known[column], default=None)
    return replace(sheet, cells=sheet.cells.with_columns(values.alias(column)))
