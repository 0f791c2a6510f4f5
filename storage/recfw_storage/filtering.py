"""Reads only the rows and the columns of a stored set that training needs."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from recfw import COLUMNS, Dataset, RecfwError, narrow
from recfw.errors import suggest, warn
from recfw.toolkit import Condition, filter_conditions
from recfw_storage.database import quoted, select
from recfw_storage.stored_set import ROW_TABLES, StoredSet
from recfw_storage.tables import IS_CURRENT

MATRIX = ("user", "item", "rating", "event", "weight")
PUSHED = ("since", "until", "events", "binarize")


def read(stored: StoredSet, filters: Mapping[str, Any], columns: Collection[str] | None) -> Dataset:
    """As `narrow` would give it, but its ledger only counts the events that the query left out."""
    data = _narrowed(stored, filters, _column_names(columns))
    for message in data.ledger.warnings:  # what was true of the file is true of its copy
        warn(message)
    return with_columns(data, columns)


def with_columns(data: Dataset, columns: Collection[str] | None) -> Dataset:
    """With only these columns and those that make the matrix, or with all for None."""
    if (names := _column_names(columns)) is None:
        return data
    return replace(data, events=data.events.select(c for c in data.events if c.name in names))


def _column_names(columns: Collection[str] | None) -> set[str] | None:
    if columns is None:
        return None
    names = {*MATRIX, *([columns] if isinstance(columns, str) else columns)}
    for name in names - COLUMNS.keys():
        raise RecfwError(f"Events have no column {name!r}; {suggest(name, COLUMNS)}")
    return names


def _conditions_sql(
    stored: StoredSet, filters: Mapping[str, Any]
) -> tuple[dict[str, str], dict[str, Any]]:
    """The SQL that an event must meet, under the reason for those that fail, and its parameters."""
    pushed = {name: value for name, value in filters.items() if name in PUSHED}
    conditions = filter_conditions(stored.dataset(stored.meta_rows), **pushed) if pushed else []
    return {c.reason: _sql(c) for c in conditions}, {
        k: v for c in conditions for k, v in _parameters(c).items()
    }


def _narrowed(
    stored: StoredSet, filters: Mapping[str, Any], columns: Collection[str] | None
) -> Dataset:
    if not filters and columns is None:
        return stored.load()
    tests, parameters = _conditions_sql(stored, filters)
    needed = None if columns is None else {*columns, "timestamp"}  # which gives the order
    rows = {name: stored.rows(name) for name in ROW_TABLES if name != "events"}
    rows["events"] = stored.rows(
        "events", " AND ".join(["true", *tests.values()]), needed, **parameters
    )
    if len(rows["events"]):
        data = stored.dataset(rows)
        data = replace(data, ledger=data.ledger.with_rejects(_left_out(stored, tests, parameters)))
        with suppress(RecfwError):
            return narrow(data, **filters)
    return narrow(stored.load(), **filters)  # which says what leaves nothing


def _left_out(stored: StoredSet, tests: dict[str, str], parameters: dict[str, Any]) -> pl.DataFrame:
    """A row with the reason for each event that fails a test."""
    if not tests:
        return pl.DataFrame(schema={"reason": pl.String})
    failed = " ".join(
        f"WHEN ({test}) IS NOT true THEN {n}" for n, test in enumerate(tests.values())
    )
    events = f"{stored.table('events').versions} WHERE {IS_CURRENT}"
    query = f"SELECT CASE {failed} END AS test, count(*) FROM {events} GROUP BY test ORDER BY test"
    counts = dict(select(stored.database, query, **parameters).rows())
    reasons = (pl.repeat(reason, counts.get(n, 0), eager=True) for n, reason in enumerate(tests))
    return pl.concat(reasons).to_frame("reason")


def _sql(condition: Condition) -> str:
    name = condition.column
    if condition.bounds is None:
        return f"{quoted(name)} IN ${name}"
    within = f"{quoted(name)} BETWEEN ${name}_low AND ${name}_high"
    # Events always have their time, and a plain range lets DuckDB skip whole blocks.
    return within if name == "timestamp" else f"({within} OR {quoted(name)} IS NULL)"


def _parameters(condition: Condition) -> dict[str, Any]:
    name = condition.column
    if condition.bounds is None:
        return {name: list(condition.values)}
    return dict(zip((f"{name}_low", f"{name}_high"), condition.bounds, strict=True))
