"""Finds ratings that are not on the data's scale, such as a 99 among stars."""

import numpy as np
import polars as pl

from recfw.errors import first_few, warn

MAX_LEVELS = 101  # a column with more distinct values is no rating scale, but counts or a measure
MAX_SHARE, MIN_RATINGS = 0.01, 20  # strays are this rare, or one among at least this many


def reject_stray_ratings(rows: pl.DataFrame) -> pl.DataFrame:
    """Mark the rare ratings that lie farther from all the others than those span, and name them."""
    if "rating" not in rows or rows["rating"].count() < MIN_RATINGS:
        return rows
    if rows["rating"].head(100 * MAX_LEVELS).n_unique() > 2 * MAX_LEVELS:
        return rows
    levels, counts = (
        c.to_numpy() for c in rows["rating"].drop_nulls().value_counts().sort("rating")
    )
    # The levels that are left once the allowed share is taken off each end are surely on the scale.
    allowed = max(MAX_SHARE * counts.sum(), 1)
    low = int(np.argmax(np.cumsum(counts) > allowed))
    high = len(levels) - 1 - int(np.argmax(np.cumsum(counts[::-1]) > allowed))
    while True:
        span = levels[high] - levels[low]
        if high + 1 < len(levels) and levels[high + 1] - levels[high] <= span:
            high += 1
        elif low > 0 and levels[low] - levels[low - 1] <= span:
            low -= 1
        else:
            break
    # A log of counts has a long tail, in which every gap is wide. On a scale, the top is in use.
    is_scale = (
        2 <= high - low < MAX_LEVELS and counts[high] > counts.sum() - counts[low : high + 1].sum()
    )
    if not is_scale or high - low + 1 == len(levels):
        return rows
    stray = ~pl.col("rating").is_between(levels[low], levels[high])
    found = rows.filter(stray)
    lines = [f" on line {line}" for line in found["line"].head(4)] if "line" in rows else [""] * 4
    named = first_few(
        f"{value:g}{line}" for value, line in zip(found["rating"], lines, strict=False)
    )
    warn(
        f"Dropped {len(found):,} ratings far outside the scale of {levels[low]:g} to "
        f"{levels[high]:g}: {named}."
    )
    reason = pl.when(stray).then(pl.lit("rating outside the scale"))
    return rows.with_columns(reason=pl.coalesce("reason", reason) if "reason" in rows else reason)
