"""Opens a source as a `Dataset` in memory, or as `Blocks`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from recfw.data.blocks import Blocks
from recfw.data.dataset import Dataset
from recfw.errors import RecfwError, collecting_warnings
from recfw.ingest.cleaning import clean
from recfw.ingest.listing import LISTING_OPTIONS, with_listing_rules
from recfw.ingest.logs import as_log, inherited_reading, read_like, screened, with_tables
from recfw.ingest.sources import (
    Options,
    block_source,
    read_source,
    required_block_source,
)
from recfw.ingest.title_matching import match_titles
from recfw.keywords import check_keywords
from recfw.roles.loader import Log, Reading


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
        found = read_source(source, reading, options)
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
    found = None if isinstance(source, Log) else Blocks.if_large(block_source(source, options))
    return load(source, options=options) if found is None else found


def in_memory(source: Any) -> Dataset:
    """A data set or, of one beyond the memory limit, the sample that stands for it."""
    data = load_or_open(source)
    return data.sample if isinstance(data, Blocks) else data


def load_like(source: Any, training: Dataset, options: Options = None, **reading: Any) -> Dataset:
    """Load data, such as a test set, with a training set's reading options and id normalization."""
    log, settings = read_like(training, source, reading, options=options)
    return clean(replace(log, rows=match_titles(log.rows, training.items)), settings)
