"""The account of what became of every row that was read."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import polars as pl

MERGED = "merged"
REJECT_COLUMNS: dict[str, Any] = {
    "reason": pl.String,
    "file": pl.String,
    "line": pl.Int64,
    "user": pl.String,
    "item": pl.String,
}


@dataclass(frozen=True, eq=False)
class Ledger:
    """read = kept + merged + dropped. `notes` say how the source was understood.

    `rejects` has a row, with its reason, for each one that was merged or dropped. `origins` has
    the file and line of each kept event of a set that was just read, for filters to report.
    """

    read: int
    rejects: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=REJECT_COLUMNS))
    notes: tuple[str, ...] = ()
    origins: pl.DataFrame | None = None

    @property
    def kept(self) -> int:
        return self.read - len(self.rejects)

    @property
    def merged(self) -> int:
        return int(self.rejects["reason"].str.starts_with(MERGED).sum())

    @property
    def dropped(self) -> dict[str, int]:
        reasons = self.rejects.filter(~pl.col("reason").str.starts_with(MERGED))["reason"]
        return dict(sorted(reasons.value_counts().iter_rows()))

    def rejecting(self, rows: pl.DataFrame) -> Self:
        """This ledger with more rejects. `rows` has `reason` and any of the other columns."""
        known = rows.select(pl.col(c).cast(t) for c, t in REJECT_COLUMNS.items() if c in rows)
        return replace(self, rejects=pl.concat([self.rejects, known], how="diagonal"))

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=tuple(dict.fromkeys((*self.notes, *notes))))
