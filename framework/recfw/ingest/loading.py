"""Finds the loader for a source, and reads event logs, tables, pairs and lists of ids with it."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from recfw.data.dataset import Dataset
from recfw.data.vocabulary import Vocabulary
from recfw.errors import RecfwError, suggest
from recfw.ingest.cleaning import clean
from recfw.plugins.options import checked, options_by_plugin
from recfw.plugins.registry import registry
from recfw.roles.loader import DATE_FORMATS, Log, Reading

Options = Mapping[str, Any] | None


def load(
    source: Any, *, items: Any = None, users: Any = None, options: Options = None, **reading: Any
) -> Dataset:
    """Read a file, folder, archive, frame, or the name of a stored or public data set.

    `items` and `users` are tables of attributes. `options` are for loaders, such as
    `{"synthetic.users": 500}`. The other keywords are the fields of `Reading`.
    """
    settings = _reading(reading)
    found = _read(source, settings, options)
    if isinstance(found, Log):
        return clean(_with_tables(found, items, users, settings), settings)
    if settings != Reading():
        raise RecfwError(f"{source} is read already; give reading options with the original file.")
    if items is None and users is None:
        return found
    rebuilt = clean(_with_tables(as_log(found), items, users, settings), settings)
    return replace(rebuilt, ledger=found.ledger, settings=found.settings)


def load_following(source: Any, model: Dataset, **reading: Any) -> Dataset:
    """Events that follow a training set, such as a history or a test set."""
    log, settings = read_following(model, source, reading)
    if "title" in model.items.table:
        readings = log.rows, _by_title(log.rows, model.items)
        known = [np.count_nonzero(model.items.index(rows["item"]) >= 0) for rows in readings]
        log = replace(log, rows=readings[1] if known[1] > known[0] else readings[0])
    return clean(log, settings)


def _by_title(rows: pl.DataFrame, catalog: Vocabulary) -> pl.DataFrame:
    """A person's own export knows titles, not the catalog's ids."""
    titled = catalog.table.select("item", pl.col("title").str.to_lowercase()).drop_nulls()
    titled = titled.unique("title", keep="none")
    spelled = [
        pl.col(name).cast(pl.String).str.to_lowercase()
        for name in ("title", "item")
        if name in rows
    ]
    found = [name.replace_strict(titled["title"], titled["item"], default=None) for name in spelled]
    return rows.with_columns(
        item=pl.coalesce(*found, "title" if "title" in rows else "item", "item")
    )


def read_following(
    model: Dataset,
    source: Any,
    reading: Mapping[str, Any],
    items: Any = None,
    users: Any = None,
    options: Options = None,
) -> tuple[Log, Reading]:
    """A log read with a training set's settings, and with ids spelled as that set spells them."""
    settings = _following(model, reading)
    found = _read(source, settings, options)
    log = _with_tables(found if isinstance(found, Log) else as_log(found), items, users, settings)
    rows = log.rows.with_columns(
        model.users.normalize_ids(log.rows["user"]), model.items.normalize_ids(log.rows["item"])
    )
    return replace(log, rows=rows, caseless=()), settings


def load_pairs(source: Any, model: Dataset, **reading: Any) -> pl.DataFrame:
    """Every row of a table of users and items, in its order."""
    if isinstance(source, list | tuple):
        cells = [(str(user), str(item)) for user, item in source]
        source = pl.DataFrame(cells, {"user": pl.String, "item": pl.String}, orient="row")
    return _rows(source, replace(_following(model, reading), want="pairs"))


def load_ids(source: Any, catalog: Vocabulary, **reading: Any) -> pl.Series:
    """Item ids from a file or a frame, or as they are given."""
    if isinstance(source, str | PathLike) or hasattr(source, "columns"):
        source = _rows(source, replace(_reading(reading), want="ids", follows=True))["item"]
    return catalog.normalize_ids(source).drop_nulls()


def load_items(source: Any, **reading: Any) -> pl.DataFrame:
    return _rows(source, replace(_reading(reading), want="items", follows=True))


def as_log(data: Dataset) -> Log:
    """The log that would give this data set again, apart from its ledger."""
    rows, tables = pl.concat([data.frame(), data.returns], how="diagonal"), []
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


def source_digest(sources: Iterable[Any], options: Options = None) -> str | None:
    """A digest of every file that these sources stand for, or None if one is not made of files."""
    digest = hashlib.sha256()
    for source in sources:
        loader = _loader(source, options)
        paths = loader.paths(source) if hasattr(loader, "paths") else [Path(source)]
        if not paths or not all(path.is_file() for path in paths):
            return None
        for path in paths:
            with path.open("rb") as file:
                digest.update(bytes(path.resolve()) + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _reading(given: Mapping[str, Any]) -> Reading:
    known = [field.name for field in fields(Reading)]
    for name in given.keys() - known:
        raise RecfwError(f"There is no reading option {name!r}; {suggest(name, known)}")
    date_format = given.get("date_format") or "%"
    if "%" not in date_format and date_format not in DATE_FORMATS:
        raise RecfwError(
            f"There is no date format {date_format!r}; {suggest(date_format, DATE_FORMATS)}"
        )
    if "%Z" in date_format:  # Polars would skip the name and take the time as UTC
        raise RecfwError(
            "Zone names cannot be read; write the name itself for %Z, and add --timezone."
        )
    return Reading(**given)


def _following(model: Dataset, given: Mapping[str, Any]) -> Reading:
    inherited = {name: value for name, value in model.settings.items() if name != "filters"}
    return _reading({**inherited, **given, "follows": True})


def _with_tables(log: Log, items: Any, users: Any, reading: Reading) -> Log:
    settings = Reading(reading.columns, encoding=reading.encoding, follows=True)
    if items is not None:
        log = replace(log, items=_rows(items, replace(settings, want="items")))
    if users is not None:
        log = replace(log, users=_rows(users, replace(settings, want="users")))
    return log


def _rows(source: Any, reading: Reading) -> pl.DataFrame:
    found = _read(source, reading, None)
    return found.rows if isinstance(found, Log) else found.frame()


def _read(source: Any, reading: Reading, options: Options) -> Log | Dataset:
    while not isinstance(source, Log | Dataset):
        source = _loader(source, options).load(source, reading)
    return source


def _loader(source: Any, options: Options) -> Any:
    grouped = options_by_plugin(options)
    kinds = registry().usable("loader")
    for name in grouped.keys() - kinds.keys():
        raise RecfwError(
            f"An option is set for {name!r}, which is no loader; {suggest(name, kinds)}"
        )
    for name, kind in sorted(kinds.items(), key=lambda entry: getattr(entry[1], "general", False)):
        loader = kind(**checked(name, kind, grouped[name]))
        if loader.accepts(source):
            return loader
    if isinstance(source, str | PathLike):
        raise RecfwError(
            f"There is no file, folder or stored data set named {source}; check the name "
            "(a public set is written as public:ml-100k)."
        )
    raise RecfwError(f"A {type(source).__name__} cannot be read; give a path, a name or a frame.")
