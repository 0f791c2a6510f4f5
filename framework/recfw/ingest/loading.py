"""Finds the loader for a source, and reads event logs, tables, pairs and lists of ids with it."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from os.path import exists
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from recfw.data.blocks import Blocks, BlockSource
from recfw.data.dataset import NO_ITEM, Dataset
from recfw.data.events import COLUMNS
from recfw.data.info import DatasetInfo
from recfw.data.ledger import FORGOTTEN
from recfw.data.vocabulary import Vocabulary
from recfw.errors import RecfwError, collecting_warnings, suggest, without_passwords
from recfw.ingest.cleaning import clean
from recfw.ingest.listing import LISTING_OPTIONS, with_listing_rules
from recfw.ingest.row_rules import binarized
from recfw.ingest.strays import reject_strays, with_unrated
from recfw.ingest.title_matching import match_titles
from recfw.keywords import check_keywords
from recfw.plugins.options import convert_options, options_by_plugin
from recfw.plugins.registry import registry
from recfw.roles.capabilities import Capabilities
from recfw.roles.loader import READING_OPTIONS, Log, Reading
from recfw.runtime.memory import max_events

Options = Mapping[str, Any] | None


class SourceNotFound(RecfwError):
    """No loader knows a source by this name."""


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
    shape: str | None = None,
    unrated: float | str | None = None,
    keep: str | Sequence[str] = (),
    fees: str | Sequence[str] | None = None,
    hide: str | Sequence[str] = (),
    exclude_self: bool | None = None,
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
        date_format: "day-first", "month-first", "year-first", an epoch unit ("s", "ms", "us",
            "ns", "days" or "weeks"), or a strftime pattern.
        timezone: The zone of times that state none; by default, UTC.
        year: The year of dates that have none.
        sheet: The sheet of a workbook, or the file of a folder, that holds the events.
        query: An SQL query or a table's name, for a database.
        weights: How much an event type counts, as in `{"view": 0.5}`. At 0, it is not
            learned from, and hides its item as it otherwise would.
        shape: "rows" (an event on each), "user-then-items", "baskets", "users-by-items" or
            "items-by-users".
        unrated: The rating that stands for none, or "none" if every value is a rating.
        keep: Reasons in the ledger, such as "stray time", for which rows are not to be dropped.
        fees: The ids of all items that are money but not products, or "none".
        hide: The event types that keep an item off its user's list, or "all".
        exclude_self: Whether users and items share ids, so that nobody is listed to themselves.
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
        shape,
        unrated,
        keep,
        fees,
        hide,
        exclude_self,
    )
    with collecting_warnings() as warnings:
        found = _read(source, reading, options)
        if isinstance(found, Log):
            data = clean(with_tables(screened(found, reading), items, users, reading), reading)
            return replace(data, ledger=data.ledger.with_warnings(*warnings))
    # The id columns of attribute tables can still be named, and the rules for lists changed.
    rules = {name: v for name in LISTING_OPTIONS if (v := getattr(reading, name)) not in (None, ())}
    if replace(reading, columns={}) != Reading(**rules) or reading.columns.keys() - {
        "items",
        "users",
    }:
        raise RecfwError(f"{source} is read already; give reading options with the original file.")
    if items is not None or users is not None:
        settings = replace(inherited_reading(found, {}), columns=reading.columns)
        rebuilt = clean(with_tables(as_log(found), items, users, reading), settings)
        found = replace(rebuilt, ledger=found.ledger, settings=found.settings)
    return with_listing_rules(found, inherited_reading(found, rules)) if rules else found


@check_keywords()
def load_blocks(source: Any, *, options: Options = None) -> Blocks:
    """Open a data set to work on in blocks of users, whatever its size. Nothing is read yet.

    Args:
        source: The name of a stored set, or a folder of blocks that `recfw data export` wrote.
        options: Options of loaders, as for `load`.
    """
    return Blocks.of(required_block_source(source, options))


@check_keywords()
def load_or_open(source: Any, *, options: Options = None) -> Dataset | Blocks:
    """`load_blocks` for a data set that is beyond the memory limit, and `load` for any other.

    Args:
        source: Anything that either of them reads or returns.
        options: Options of loaders, as for `load`.
    """
    if isinstance(source, Blocks | Dataset):
        return source
    found = None if isinstance(source, Log) else block_source(source, options)
    is_large = found and found.n_events > max_events()
    return Blocks.of(found) if found and is_large else load(source, options=options)


def in_memory(source: Any) -> Dataset:
    """A data set or, of one beyond the memory limit, the sample that stands for it."""
    data = load_or_open(source)
    return data.sample if isinstance(data, Blocks) else data


def required_block_source(source: Any, options: Options) -> BlockSource:
    if (found := block_source(source, options)) is None:
        raise RecfwError(
            f"{without_passwords(str(source))[:200]} cannot be read in blocks; import it into the "
            "store first."
        )
    return found


def block_source(source: Any, options: Options) -> BlockSource | None:
    """What reads a source by blocks of users, if its loader offers that."""
    offer = Capabilities(loader_for(source, options)).blocks
    return offer(source) if offer else None


def load_like(source: Any, training: Dataset, **reading: Any) -> Dataset:
    """Load data, such as a test set, with a training set's reading options and id normalization."""
    log, settings = read_like(training, source, reading)
    return clean(replace(log, rows=match_titles(log.rows, training.items)), settings)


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


def load_pairs(source: Any, training: DatasetInfo, **reading: Any) -> pl.DataFrame:
    """Every row of a table of users and items, in its order."""
    if isinstance(source, list | tuple):
        cells = [(str(user), str(item)) for user, item in source]
        return pl.DataFrame(cells, {"user": pl.String, "item": pl.String}, orient="row")
    return read_rows(source, replace(inherited_reading(training, reading), table_kind="pairs"))


def load_ids(source: Any, catalog: Vocabulary, **reading: Any) -> pl.Series:
    """Item ids from a file, a frame, a collection or a single id."""
    is_id = isinstance(source, str | int) and not exists(str(source))  # noqa: PTH110 (never raises)
    if is_id and catalog.index([source])[0] >= 0:
        source = [source]
    elif isinstance(source, str | PathLike) or hasattr(source, "columns"):
        source = read_rows(source, Reading(**reading, table_kind="ids", inherits=True))["item"]
    return catalog.normalize_ids(source).drop_nulls()


def load_user_ids(source: Any) -> pl.Series:
    """User ids from a table that has a column of them, or from a plain list."""
    try:
        return read_rows(source, Reading(table_kind="users", inherits=True))["user"].drop_nulls()
    except RecfwError as error:
        with suppress(RecfwError):
            ids = read_rows(source, Reading(table_kind="ids", inherits=True))
            if ids.width == 1:
                return ids["item"].drop_nulls()
        raise error from None


def load_items(source: Any, **reading: Any) -> pl.DataFrame:
    """A table of item attributes."""
    return read_rows(source, Reading(**reading, table_kind="items", inherits=True))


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


@check_keywords()
def source_digest(sources: Iterable[Any], options: Options = None) -> str | None:
    """A hash of every file behind these sources, or None if one does not consist of files.

    Args:
        sources: Anything that `load` reads.
        options: Options of loaders, as for `load`.
    """
    digest = hashlib.sha256()
    for source in sources:
        loader = loader_for(source, options)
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
    inherited = {
        name: value for name, value in training.settings.items() if name in READING_OPTIONS
    }
    return Reading(**{**inherited, **given}, inherits=True)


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
        source = loader_for(source, options).load(source, reading)
    return source


def loader_for(source: Any, options: Options) -> Any:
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
        raise SourceNotFound(
            f"There is no file, folder or stored data set named {without_passwords(str(source))}; "
            "check the name "
            "(a public set is written as public:ml-100k)."
        )
    if isinstance(source, Blocks):
        raise RecfwError("This needs all events in memory; give it a sample, as `blocks.sample`.")
    raise RecfwError(f"A {type(source).__name__} cannot be read; give a path, a name or a frame.")
