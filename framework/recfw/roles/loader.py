"""What a loader is asked, and what it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

import polars as pl

# Columns of a log that describe its item or its user rather than the event.
ITEM_FACTS = ("title", "category", "brand", "seller")
USER_FACTS = ("country",)
# Besides these, a date format may be a strftime pattern.
DATE_FORMATS = ("day-first", "month-first", "year-first", "s", "ms", "us", "ns")


@dataclass(frozen=True)
class Reading:
    """How to read a source, where the source itself leaves it open.

    `want` is an event log, rows of `pairs` to predict, an `items` or `users` table, or a plain
    list of item `ids`. `follows` marks a file that comes after a training log and inherits its
    settings, which then apply only where they fit.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    preset: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    timezone: str | None = None
    year: int | None = None
    sheet: str | None = None
    query: str | None = None
    weights: Mapping[str, float] = field(default_factory=dict)
    want: Literal["events", "pairs", "items", "users", "ids"] = "events"
    follows: bool = False


@dataclass(frozen=True)
class Log:
    """Rows in the canonical columns and types, not yet cleaned.

    Rows may also have `file` and `line`, a `reason` where they must be dropped, and item and user
    facts. `caseless` names the id columns in which letter case means nothing. `settled` holds
    what was worked out from the rows and should hold for later files, as `Reading` fields.
    """

    rows: pl.DataFrame
    items: pl.DataFrame | None = None
    users: pl.DataFrame | None = None
    notes: Sequence[str] = ()
    caseless: Sequence[str] = ()
    settled: Mapping[str, Any] = field(default_factory=dict)


class Loader(Protocol):
    """A loader that takes any path or name sets `general = True`, and is asked after the others.

    One that reads more than the path it is given lists all of it in `paths(source)`, so that a
    change to any of those files is noticed.
    """

    def accepts(self, source: Any) -> bool: ...

    def load(self, source: Any, reading: Reading) -> Any:
        """A `Log`, a `Dataset`, or a frame or path for another loader to carry on with."""
