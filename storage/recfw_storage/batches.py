"""The record of each import into a stored set."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, date, datetime
from os import PathLike
from typing import Any, Self

from recfw import Dataset
from recfw.errors import without_passwords
from recfw_storage.database import Database, quoted
from recfw_storage.tables import Columns

COLUMNS = """
    batch INTEGER, source VARCHAR, options VARCHAR, recipe VARCHAR, imported TIMESTAMP,
    about VARCHAR
"""


@dataclass(frozen=True)
class Origin:
    """Where a batch came from.

    Attributes:
        options: The tables, reading options and filters that were given.
        recipe: A digest of the files and the options, if they alone make up the set.
    """

    source: str
    options: dict[str, Any] = field(default_factory=dict)
    recipe: str | None = None
    imported: datetime = field(default_factory=lambda: datetime.now(UTC).replace(tzinfo=None))


@dataclass(frozen=True)
class Metadata:
    """What a set is after a batch, besides its rows.

    Attributes:
        warnings: Those of its ledger, which hold whenever it is used.
        warned: All that this batch gave.
    """

    read: int
    notes: list[str]
    warnings: list[str]
    settings: dict[str, Any]
    caseless: list[str]
    columns: dict[str, Columns]
    warned: list[str]

    @classmethod
    def of(cls, data: Dataset, columns: dict[str, Columns], warned: Sequence[str]) -> Self:
        notes, warnings = list(data.ledger.notes), list(data.ledger.warnings)
        return cls(
            data.ledger.read, notes, warnings, data.settings, data.caseless, columns, list(warned)
        )


@dataclass(frozen=True)
class Batch:
    number: int
    origin: Origin
    metadata: Metadata


def read_batches(database: Database, schema: str, limit: int | None = None) -> list[Batch]:
    """The latest first."""
    query = f"FROM {quoted(schema)}.batches ORDER BY batch DESC LIMIT ?"
    return [
        Batch(
            number,
            Origin(source, json.loads(options), recipe, imported),
            Metadata(**json.loads(about)),
        )
        for number, source, options, recipe, imported, about in database.execute(
            query, [limit]
        ).fetchall()
    ]


def write_batch(database: Database, schema: str, batch: Batch) -> None:
    """In place of any with its number."""
    origin, table = batch.origin, f"{quoted(schema)}.batches"
    options = {name: _kept(value) for name, value in origin.options.items()}
    texts = json.dumps(options, ensure_ascii=False), json.dumps(asdict(batch.metadata))
    database.execute(f"CREATE TABLE IF NOT EXISTS {table} ({COLUMNS})")
    delete_batch(database, schema, batch.number)
    database.execute(
        f"INSERT INTO {table} VALUES (?, ?, ?, ?, ?, ?)",
        [
            batch.number,
            without_passwords(origin.source),
            texts[0],
            origin.recipe,
            origin.imported,
            texts[1],
        ],
    )


def delete_batch(database: Database, schema: str, number: int) -> None:
    database.execute(f"DELETE FROM {quoted(schema)}.batches WHERE batch = ?", [number])


def _kept(value: Any) -> Any:
    """An option as JSON can hold it, without any password."""
    if isinstance(value, dict):
        return {str(key): _kept(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_kept, value))
    return value if isinstance(value, int | float | None) else source_name(value)


def source_name(source: Any) -> str:
    """A frame is named by its type, and never by its contents."""
    is_named = isinstance(source, str | PathLike | date)
    return without_passwords(str(source)) if is_named else f"({type(source).__name__})"
