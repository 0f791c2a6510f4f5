"""Prepares a loader's `Log` for cleaning, on its own or as a later file of a data set."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from recfw.data.dataset import NO_ITEM, Dataset
from recfw.data.events import COLUMNS
from recfw.data.info import DatasetInfo
from recfw.data.ledger import FORGOTTEN
from recfw.errors import RecfwError
from recfw.ingest.row_rules import binarized
from recfw.ingest.sources import Options, read_rows, read_source
from recfw.ingest.strays import reject_strays, with_unrated
from recfw.roles.loader import READING_OPTIONS, Log, Reading


def inherited_reading(training: Dataset | DatasetInfo, given: Mapping[str, Any]) -> Reading:
    """The training set's reading options, overridden by those given."""
    inherited = {
        name: value for name, value in training.settings.items() if name in READING_OPTIONS
    }
    return Reading(**{**inherited, **given}, inherits=True)


def read_like(
    training: Dataset | DatasetInfo,
    source: Any,
    reading: Mapping[str, Any],
    items: Any = None,
    users: Any = None,
    options: Options = None,
) -> tuple[Log, Reading]:
    """A log read with a training set's settings, and with its ids normalized as that set's are."""
    settings = inherited_reading(training, reading)
    found = read_source(source, settings, options)
    if isinstance(found, Log):
        log = screened(found, settings, training.end)
    else:
        carried = {name: found.settings[name] for name in {FORGOTTEN} & found.settings.keys()}
        log = replace(as_log(found), inferred=carried)
    log = with_tables(log, items, users, settings)
    if (log.rows["item"].head(1).cast(pl.String) == NO_ITEM).any() and len(training.items) > 1:
        raise RecfwError("These rows name no items; name their column with --column item=NAME.")
    rows = log.rows.with_columns(
        training.users.normalize_ids(log.rows["user"]),
        training.items.normalize_ids(log.rows["item"]),
    )
    return replace(log, rows=binarized(rows, training.settings), caseless=()), settings


def screened(log: Log, reading: Reading, today: np.datetime64 | None = None) -> Log:
    """A source's own rows, with its stray values marked and the reasons to `keep` unmarked."""
    rows = log.rows if "item" in log.rows else log.rows.with_columns(item=pl.lit(NO_ITEM))
    rows = rows.cast({name: COLUMNS[name] for name in ("rating", "timestamp") if name in rows})
    rows, unrated = with_unrated(rows, reading)
    if "reason" in rows and reading.keep:
        rows = rows.with_columns(pl.col("reason").replace(list(reading.keep), None))
    log = replace(log, rows=reject_strays(rows, reading, today))
    if unrated is None:
        return log
    note = f"A rating of {unrated:g} counts as seen, and not rated; see --unrated."
    return replace(log, notes=[*log.notes, note], inferred={**log.inferred, "unrated": unrated})


def with_tables(log: Log, items: Any, users: Any, reading: Reading) -> Log:
    """The log with the attribute tables that these sources hold, where they are given."""
    settings = Reading(reading.columns, encoding=reading.encoding, inherits=True)
    if items is not None:
        log = replace(log, items=read_rows(items, replace(settings, table_kind="items")))
    if users is not None:
        log = replace(log, users=read_rows(users, replace(settings, table_kind="users")))
    return log


def as_log(data: Dataset) -> Log:
    """The log that `clean` would turn into this data set again, apart from its ledger."""
    rows, tables = pl.concat([data.frame(), *data.side_tables.values()], how="diagonal"), []
    for side in (data.items, data.users):
        if side.attributes and not side.listed.all():
            facts = side.table.filter(~side.listed)
            rows = rows.join(
                facts.select(c for c in facts if c.count()),
                side.ids.name,
                "left",
                maintain_order="left",
            )
        tables.append(side.table.filter(side.listed) if side.listed.any() else None)
    return Log(rows, tables[0], tables[1], caseless=data.caseless)
