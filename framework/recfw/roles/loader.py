"""The loader role: what it receives and what it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Protocol

import polars as pl

from recfw.errors import RecfwError, suggest

# Columns of a log that describe its item or its user rather than the event.
ITEM_FACTS = ("title", "category", "brand", "seller")
USER_FACTS = ("country",)
# Besides these, a date format may be a strftime pattern.
DATE_FORMATS = ("day-first", "month-first", "year-first", "s", "ms", "us", "ns", "days", "weeks")
SHAPES = ("rows", "user-then-items", "baskets", "users-by-items", "items-by-users")


@dataclass(frozen=True)
class Reading:
    """How to read a source. The fields before `table_kind` are the reading options of `load`.

    Attributes:
        table_kind: What the source should hold: an event log, "pairs" to predict, another tool's
            "results", an "items" or "users" table, or a plain list of item "ids".
        inherits: True for a source that comes after a training log, such as a test set. It inherits
            that log's options, which then apply only where they fit.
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
    shape: str | None = None
    unrated: float | str | None = None
    keep: Sequence[str] = ()
    fees: Sequence[str] | None = None
    hide: Sequence[str] = ()
    exclude_self: bool | None = None
    table_kind: Literal["events", "pairs", "results", "items", "users", "ids"] = "events"
    inherits: bool = False

    def __post_init__(self) -> None:
        for name in ("keep", "fees", "hide"):
            if (names := getattr(self, name)) is not None:
                object.__setattr__(self, name, (names,) if isinstance(names, str) else tuple(names))
        if self.shape not in (None, *SHAPES):
            raise RecfwError(
                f"There is no shape {self.shape!r}; {suggest(str(self.shape), SHAPES)}"
            )
        date_format = self.date_format or "%"
        if "%" not in date_format and date_format not in DATE_FORMATS:
            raise RecfwError(
                f"There is no date format {date_format!r}; {suggest(date_format, DATE_FORMATS)}"
            )
        if "%Z" in date_format:  # Polars would skip the name and take the time as UTC
            raise RecfwError(
                "Zone names cannot be read; write the name itself for %Z, and add --timezone."
            )


READING_OPTIONS = tuple(f.name for f in fields(Reading) if f.name not in ("table_kind", "inherits"))


@dataclass(frozen=True)
class Log:
    """Rows in the canonical columns and types, not yet cleaned.

    Attributes:
        rows: The events. Orders without items have no `item` column. They may also have `file` and
            `line`, a `reason` where a row must be dropped, and the columns in `ITEM_FACTS` and
            `USER_FACTS`.
        items: A table of item attributes, with the id first.
        users: A table of user attributes, with the id first.
        notes: Sentences on how the source was understood.
        caseless: The id columns in which letter case means nothing.
        inferred: Reading options that were inferred from the rows, and hold for later files too.
    """

    rows: pl.DataFrame
    items: pl.DataFrame | None = None
    users: pl.DataFrame | None = None
    notes: Sequence[str] = ()
    caseless: Sequence[str] = ()
    inferred: Mapping[str, Any] = field(default_factory=dict)


class Loader(Protocol):
    """Turns a source into events."""

    def accepts(self, source: Any) -> bool:
        """Whether this loader reads the source.

        Args:
            source: Whatever was given to `load` or `--data`.
        """

    def load(self, source: Any, reading: Reading) -> Any:
        """A `Log`, a `Dataset`, or a frame or path for another loader to carry on with.

        Args:
            source: A source that `accepts` took.
            reading: The user's reading options.
        """
