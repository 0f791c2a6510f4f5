"""Finds the loader for a source, and reads event logs, tables, pairs and lists of ids with it."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from os.path import exists
from pathlib import Path
from typing import Any

import polars as pl

from recfw.data.dataset import Dataset
from recfw.data.info import DatasetInfo
from recfw.data.vocabulary import Vocabulary
from recfw.errors import RecfwError, suggest
from recfw.ingest.cleaning import clean
from recfw.ingest.row_rules import binarized
from recfw.keywords import check_keywords
from recfw.plugins.options import convert_options, options_by_plugin
from recfw.plugins.registry import registry
from recfw.roles.capabilities import Capabilities
from recfw.roles.loader import Log, Reading

Options = Mapping[str, Any] | None


@check_keywords()
def load(
    source: Any,
    *,
    items: Any = None,
    users: Any = None,
    options: Options = None,
    columns: Mapping[str, str] | None = None,
    preset: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    timezone: str | None = None,
    year: int | None = None,
    sheet: str | None = None,
    query: str | None = None,
    weights: Mapping[str, float] | None = None,
) -> Dataset:
    """Read and clean an event log.

    The parameters from `columns` on are the reading options, which other calls take too. Each is
    detected or has a default; pass it to override that.

    Args:
        source: A file, folder or archive; a Polars or pandas frame; or the name of a stored or
            public data set. A `Dataset` is returned as it is.
        items: A table of item attributes, as a file or a frame.
        users: A table of user attributes.
        options: Options of loaders, such as `{"synthetic.users": 500}`.
        columns: The source's name for a canonical column, as in `{"user": "Email"}`. The name
            "none" ignores that column.
        preset: The name of an export layout to force, or "none".
        encoding: The text encoding, if it is not UTF-8, UTF-16 or Windows-1252.
        separator: The separator between cells.
        decimal: The decimal mark, "." or ",".
        date_format: "day-first", "month-first", "year-first", an epoch unit ("s", "ms", "us" or
            "ns"), or a strftime pattern.
        timezone: The zone of times that state none; by default, UTC.
        year: The year of dates that have none.
        sheet: The one sheet of a workbook to read.
        query: An SQL query or a table's name, for a DuckDB file.
        weights: How much an event type counts, as in `{"view": 0.5}`.
    """
    reading = Reading(
        columns or {},
        preset,
        encoding,
        separator,
        decimal,
        date_format,
        timezone,
        year,
        sheet,
        query,
        weights or {},
    )
    found = _read(source, reading, options)
    if isinstance(found, Log):
        return clean(_with_tables(found, items, users, reading), reading)
    # Only the id columns of the attribute tables can still be named.
    if replace(reading, columns={}) != Reading() or reading.columns.keys() - {"items", "users"}:
        raise RecfwError(f"{source} is read already; give reading options with the original file.")
    if items is None and users is None:
        return found
    rebuilt = clean(_with_tables(as_log(found), items, users, reading), reading)
    return replace(rebuilt, ledger=found.ledger, settings=found.settings)


def load_like(source: Any, training: Dataset, **reading: Any) -> Dataset:
    """Load data, such as a test set, with a training set's reading options and id normalization."""
    log, settings = read_like(training, source, reading)
    return clean(replace(log, rows=match_titles(log.rows, training.items)), settings)


def match_titles(rows: pl.DataFrame, catalog: Vocabulary) -> pl.DataFrame:
    """Match items by title where that resolves more rows than matching by id does."""
    if "title" not in catalog.table or (by_id := catalog.index(rows["item"]) >= 0).all():
        return rows
    by_title = _by_title(rows, catalog)
    return by_title if (catalog.index(by_title["item"]) >= 0).sum() > by_id.sum() else rows


def _by_title(rows: pl.DataFrame, catalog: Vocabulary) -> pl.DataFrame:
    titled = catalog.table.select("item", pl.col("title").str.to_lowercase()).drop_nulls()
    titled = titled.unique("title", keep="none")
    names = [
        pl.col(name).cast(pl.String).str.to_lowercase()
        for name in ("title", "item")
        if name in rows
    ]
    found = [name.replace_strict(titled["title"], titled["item"], default=None) for name in names]
    return rows.with_columns(
        item=pl.coalesce(*found, "title" if "title" in rows else "item", "item")
    )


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
    found = _read(source, settings, options)
    log = _with_tables(found if isinstance(found, Log) else as_log(found), items, users, settings)
    rows = log.rows.with_columns(
        training.users.normalize_ids(log.rows["user"]),
        training.items.normalize_ids(log.rows["item"]),
    )
    return replace(log, rows=binarized(rows, training.settings), caseless=()), settings


def load_pairs(source: Any, training: DatasetInfo, **reading: Any) -> pl.DataFrame:
    """Every row of a table of users and items, in its order."""
    if isinstance(source, list | tuple):
        cells = [(str(user), str(item)) for user, item in source]
        source = pl.DataFrame(cells, {"user": pl.String, "item": pl.String}, orient="row")
    return read_rows(source, replace(inherited_reading(training, reading), table_kind="pairs"))


def load_ids(source: Any, catalog: Vocabulary, **reading: Any) -> pl.Series:
    """Item ids from a file, a frame, a collection or a single id."""
    is_id = isinstance(source, str | int) and not exists(str(source))  # noqa: PTH110 (never raises)
    if is_id and catalog.index([source])[0] >= 0:
        source = [source]
    elif isinstance(source, str | PathLike) or hasattr(source, "columns"):
        source = read_rows(source, Reading(**reading, table_kind="ids", inherits=True))["item"]
    return catalog.normalize_ids(source).drop_nulls()


def load_items(source: Any, **reading: Any) -> pl.DataFrame:
    """A table of item attributes."""
    return read_rows(source, Reading(**reading, table_kind="items", inherits=True))


def as_log(data: Dataset) -> Log:
    """The log that `clean` would turn into this data set again, apart from its ledger."""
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


@check_keywords()
def source_digest(sources: Iterable[Any], options: Options = None) -> str | None:
    """A hash of every file behind these sources, or None if one does not consist of files.

    Args:
        sources: Anything that `load` reads.
        options: Options of loaders, as for `load`.
    """
    digest = hashlib.sha256()
    for source in sources:
        loader = _loader(source, options)
        list_paths = Capabilities(loader).paths
        paths = list_paths(source) if list_paths else [Path(source)]
        if not paths or not all(path.is_file() for path in paths):
            return None
        for path in paths:
            with path.open("rb") as file:
                digest.update(bytes(path.resolve()) + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def inherited_reading(training: Dataset | DatasetInfo, given: Mapping[str, Any]) -> Reading:
    """The training set's reading options, overridden by those given."""
    inherited = {name: value for name, value in training.settings.items() if name != "filters"}
    return Reading(**{**inherited, **given}, inherits=True)


def _with_tables(log: Log, items: Any, users: Any, reading: Reading) -> Log:
    settings = Reading(reading.columns, encoding=reading.encoding, inherits=True)
    if items is not None:
        log = replace(log, items=read_rows(items, replace(settings, table_kind="items")))
    if users is not None:
        log = replace(log, users=read_rows(users, replace(settings, table_kind="users")))
    return log


def read_rows(source: Any, reading: Reading) -> pl.DataFrame:
    """A source's rows in the canonical columns, not yet cleaned."""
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
    for name, kind in sorted(kinds.items(), key=lambda entry: Capabilities(entry[1]).general):
        loader = kind(**convert_options(name, kind, grouped[name]))
        if loader.accepts(source):
            return loader
    if isinstance(source, str | PathLike):
        raise RecfwError(
            f"There is no file, folder or stored data set named {source}; check the name "
            "(a public set is written as public:ml-100k)."
        )
    raise RecfwError(f"A {type(source).__name__} cannot be read; give a path, a name or a frame.")
