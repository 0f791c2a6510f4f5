"""Finds the loader for a source, and reads event logs, tables, pairs and lists of ids with it."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from recfw.data.cleaning import clean
from recfw.data.dataset import Dataset
from recfw.data.reading import Log, Reading
from recfw.data.vocabulary import Vocabulary
from recfw.errors import RecfwError, suggest
from recfw.plugins.options import by_plugin, checked
from recfw.plugins.registry import registry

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
    tables = {
        want: _table(table, want, settings)
        for want, table in (("items", items), ("users", users))
        if table is not None
    }
    if isinstance(found, Log):
        return clean(replace(found, **tables), settings)  # type: ignore[arg-type]
    if settings != Reading(follows=settings.follows):
        raise RecfwError(f"{source} is read already; give reading options with the original file.")
    if not tables:
        return found
    rebuilt = clean(replace(as_log(found), **tables), Reading(follows=True))  # type: ignore[arg-type]
    return replace(rebuilt, ledger=found.ledger, settings=found.settings)


def load_like(source: Any, model: Dataset, **reading: Any) -> Dataset:
    """Events that follow a training set, such as a history: read with its settings and ids."""
    settings = _following(model, reading)
    found = _read(source, settings, None)
    log = found if isinstance(found, Log) else as_log(found)
    spelled = model.users.spell(log.rows["user"]), model.items.spell(log.rows["item"])
    return clean(replace(log, rows=log.rows.with_columns(spelled), caseless=()), settings)


def load_pairs(source: Any, model: Dataset, **reading: Any) -> pl.DataFrame:
    """Every row of a table of users and items, in its order."""
    if isinstance(source, list | tuple):
        cells = [(str(user), str(item)) for user, item in source]
        source = pl.DataFrame(cells, {"user": pl.String, "item": pl.String}, orient="row")
    return _rows(source, replace(_following(model, reading), want="pairs"))


def load_ids(source: Any, catalog: Vocabulary) -> pl.Series:
    """Item ids from a file or a frame, or as they are given."""
    if isinstance(source, str | PathLike) or hasattr(source, "columns"):
        source = _rows(source, Reading(want="ids", follows=True))["item"]
    return catalog.spell(source).drop_nulls()


def as_log(data: Dataset) -> Log:
    """The log that would give this data set again, apart from its ledger."""
    rows = pl.concat([data.frame(), data.returns], how="diagonal")
    caseless = [side.ids.name for side in (data.users, data.items) if side.caseless]
    items, users = (
        side.table if side.attributes or side.listed.any() else None
        for side in (data.items, data.users)
    )
    return Log(rows, items, users, caseless=caseless)


def fingerprint(sources: Iterable[Any], options: Options = None) -> str | None:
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
    return Reading(**given)


def _following(model: Dataset, given: Mapping[str, Any]) -> Reading:
    return _reading({**model.settings, **given, "follows": True})


def _table(source: Any, want: Any, log: Reading) -> pl.DataFrame:
    return _rows(source, Reading(log.columns, encoding=log.encoding, want=want, follows=True))


def _rows(source: Any, reading: Reading) -> pl.DataFrame:
    found = _read(source, reading, None)
    return found.rows if isinstance(found, Log) else found.frame()


def _read(source: Any, reading: Reading, options: Options) -> Log | Dataset:
    while not isinstance(source, Log | Dataset):
        source = _loader(source, options).load(source, reading)
    return source


def _loader(source: Any, options: Options) -> Any:
    grouped = by_plugin(options)
    kinds = registry().usable("loader")
    for name in grouped.keys() - kinds.keys():
        raise RecfwError(f"An option is set for {name!r}, which is no loader; {suggest(name, kinds)}")
    for name, kind in sorted(kinds.items(), key=lambda entry: getattr(entry[1], "general", False)):
        loader = kind(**checked(name, kind, grouped[name]))
        if loader.accepts(source):
            return loader
    if isinstance(source, str | PathLike):
        raise RecfwError(f"There is no file, folder or stored data set named {source}; check the name.")
    raise RecfwError(f"A {type(source).__name__} cannot be read; give a path, a name or a frame.")
