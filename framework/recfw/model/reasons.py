"""Which item of a history did the most to put each item on a list."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from recfw.data.arrays import Array, offsets_of
from recfw.data.dataset import Dataset
from recfw.data.queries import Pairs, Queries
from recfw.data.titles import titles_of
from recfw.runtime.memory import blocks
from recfw.scoring.scores import dense
from recfw.scoring.selection import Top, top_k

LATEST = 40  # of a history's items are tried, where the ranker cannot explain itself


def explain(ranker: Any, data: Dataset, queries: Queries, lists: Top) -> list[pl.Series]:
    """The columns `because` (an item's id, or null) and `reason`, for the listed entries."""
    row, place = np.nonzero(lists.column >= 0)
    item, scored = lists.column[row, place], lists.scored[row, place]
    cause = np.full(len(row), -1)
    pairs = Pairs(row, item, queries.as_of[row])
    attribute = _by_shares if hasattr(ranker, "explain") else _by_removal
    cause[scored] = attribute(ranker, queries, pairs.take(scored))
    found = pl.DataFrame(
        {
            "id": data.items.ids.gather(cause),
            "title": titles_of(data, cause),
            "cause": cause,
            "item": item,
            "scored": scored,
        },
        schema_overrides={"title": pl.String},
    )
    verb = (
        "rated"
        if data.has_ratings
        else "bought"
        if "price" in data.events and "event" not in data.events
        else "chose"
    )
    reason = (
        pl.when(~pl.col("scored")).then(pl.lit("popular with everyone"))
        .when(pl.col("cause") < 0).then(pl.lit("ranks high whatever the history"))
        .when(pl.col("cause") == pl.col("item")).then(pl.lit(f"because you {verb} it before"))
        .otherwise(f"because you {verb} " + pl.col("title"))
    )  # fmt: skip
    return found.select(
        because=pl.when(pl.col("cause") >= 0).then("id"), reason=reason
    ).get_columns()


def _by_shares(ranker: Any, queries: Queries, pairs: Pairs) -> Array:
    causes = np.full(len(pairs), -1)
    for rows in blocks(len(pairs), 8 * int(queries.lengths.mean() + 1) if len(pairs) else 1):
        best = top_k(ranker.explain(queries, pairs.take(rows)), 1)
        causes[rows] = np.where(best.score[:, 0] > 0, best.column[:, 0], -1)
    return causes


def _by_removal(ranker: Any, queries: Queries, pairs: Pairs) -> Array:
    """The item without which the ranker's own score falls the most."""
    causes = np.full(len(pairs), -1)
    starts = np.searchsorted(pairs.query, np.arange(len(queries) + 1))
    for row in np.flatnonzero(np.diff(starts) * queries.lengths):
        asked, history = slice(*starts[row : row + 2]), queries.take(np.array([row]))
        tried = pl.Series(history.item[::-1]).unique(maintain_order=True).head(LATEST).to_numpy()
        copies = history.take(np.zeros(len(tried) + 1, int))
        kept = copies.item != np.append(tried, -1)[copies.row]
        lengths = np.bincount(copies.row[kept], minlength=len(copies))
        copies = replace(
            copies,
            events=copies.events.filter(kept),
            offsets=offsets_of(lengths),
            user=np.full(len(copies), -1, np.int32),
        )
        scores = dense(ranker.score(copies))[:, pairs.item[asked]]
        falls = np.nan_to_num(scores[-1] - scores[:-1], nan=np.inf) * np.isfinite(scores[-1])
        noticed = falls.max(axis=0) > 1e-6 * np.abs(np.nan_to_num(scores[-1]))
        causes[asked] = np.where(noticed, tried[falls.argmax(axis=0)], -1)
    return causes
