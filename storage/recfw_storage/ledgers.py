"""Counts what became of a stored set's rows, in all and by batch, without loading them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from recfw import Blocks, Dataset, Ledger
from recfw_storage.batches import read_batches
from recfw_storage.database import select
from recfw_storage.stored_set import StoredSet
from recfw_storage.tables import IS_CURRENT


@dataclass(frozen=True)
class Overview:
    """What a command prints of a data set.

    Attributes:
        summary: As `Dataset.summary` gives it.
        scale: The lowest and the highest rating, if there are any.
        period: The first and the last time, if there are any.
        notes: Those of its ledger.
        warnings: Likewise.
    """

    summary: dict[str, Any]
    scale: tuple[float, float] | None
    period: tuple[datetime, datetime] | None
    notes: Sequence[str]
    warnings: Sequence[str]

    @classmethod
    def of(cls, data: Dataset | Blocks) -> Self:
        meta, part = (data.meta, data.sample) if isinstance(data, Blocks) else (data, data)
        scale = part.scale if meta.has_ratings else None
        return cls(data.summary(), scale, data.times, meta.ledger.notes, meta.ledger.warnings)


def batch_log(stored: StoredSet) -> list[dict[str, Any]]:
    """For each batch, oldest first, its origin and how it changed the ledger."""
    versions = stored.table("rejects").versions
    changes = select(
        stored.database,
        f"""SELECT batch, reason, sum(change)::BIGINT AS count FROM (
                SELECT _added AS batch, reason, 1 AS change FROM {versions}
                UNION ALL SELECT _removed, reason, -1 FROM {versions}
            ) GROUP BY ALL HAVING count <> 0""",
    )
    log, read = [], 0
    for batch in reversed(read_batches(stored.database, stored.schema)):
        origin, metadata = batch.origin, batch.metadata
        counts = dict(changes.filter(batch=batch.number).select("reason", "count").rows())
        log.append(
            {"batch": batch.number, "imported": origin.imported.replace(microsecond=0)}
            | {"source": origin.source, "options": origin.options}
            | Ledger.counted(metadata.read - read, counts)
            | {"warnings": metadata.warned}
        )
        read = metadata.read
    return log


def counts(stored: StoredSet) -> dict[str, Any]:
    """As `Ledger.counts` gives them."""
    reasons = f"SELECT reason, count(*) FROM {stored.table('rejects').versions} WHERE {IS_CURRENT}"
    rejected = dict(stored.database.execute(f"{reasons} GROUP BY reason").fetchall())
    return Ledger.counted(stored.batch.metadata.read, rejected)


def overview(stored: StoredSet) -> Overview:
    events, metadata = stored.table("events"), stored.batch.metadata
    [(users, items)] = stored.database.execute(
        "SELECT users, items FROM datasets WHERE name = ?", [stored.name]
    ).fetchall()
    has_items = items > 1 or stored.dataset(stored.meta_rows).has_items

    def span(column: str) -> Any:
        query = f"SELECT min({column}), max({column}) FROM {events.versions} WHERE {IS_CURRENT}"
        return stored.database.execute(query).fetchone() if column in events.columns else None

    summary = counts(stored) | {"users": users, "items": items * has_items}
    notes, warnings = tuple(metadata.notes), tuple(metadata.warnings)
    return Overview(summary, span("rating"), span("timestamp"), notes, warnings)
