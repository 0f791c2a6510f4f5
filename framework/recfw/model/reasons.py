"""For each listed item, the item of the history that adds the most to its score."""

import numpy as np
import polars as pl

from recfw.data.arrays import Array
from recfw.data.info import DatasetInfo
from recfw.data.queries import Pairs, Queries
from recfw.data.titles import titles_of
from recfw.inference.explaining import explain
from recfw.roles.stages import Ranker
from recfw.runtime.memory import blocks
from recfw.scoring.selection import TopK, top_k


def reasons_for(
    ranker: Ranker, info: DatasetInfo, queries: Queries, lists: TopK
) -> list[pl.Series]:
    """The columns `because` (an item's id, or null) and `reason`, for the listed entries."""
    row, place = np.nonzero(lists.column >= 0)
    item, scored = lists.column[row, place], lists.scored[row, place]
    cause = np.full(len(row), -1)
    pairs = Pairs(row, item, queries.as_of[row]).take(scored)
    cause[scored] = _main_causes(ranker, queries, pairs, info.listable)
    found = pl.DataFrame(
        {
            "id": info.items.ids.gather(cause),
            "title": titles_of(info, cause),
            "cause": cause,
            "item": item,
            "scored": scored,
        },
        schema_overrides={"title": pl.String},
    )
    verb = _verb(info)
    reason = (
        pl.when(~pl.col("scored")).then(pl.lit("popular with everyone"))
        .when(pl.col("cause") < 0).then(pl.lit("ranks high whatever the history"))
        .when(pl.col("cause") == pl.col("item")).then(pl.lit(f"because you {verb} it before"))
        .otherwise(f"because you {verb} " + pl.col("title"))
    )  # fmt: skip
    return found.select(
        because=pl.when(pl.col("cause") >= 0).then("id"), reason=reason
    ).get_columns()


def _main_causes(ranker: Ranker, queries: Queries, pairs: Pairs, products: Array) -> Array:
    """The product of the history with the largest positive contribution to each pair, or -1."""
    causes = np.full(len(pairs), -1)
    # Each pair has an entry for each item of its history, which takes the memory of 8 scores.
    entries = int(queries.lengths[pairs.query].sum())
    for rows in blocks(len(queries), 8 * entries // max(len(queries), 1)):
        positions, batch_pairs = pairs.within(rows)
        best = top_k(explain(ranker, queries.take(rows), batch_pairs), 1, np.sort(products))
        causes[positions] = np.where(best.score[:, 0] > 0, best.column[:, 0], -1)
    return causes


def _verb(info: DatasetInfo) -> str:
    if "rating" in info.event_schema:
        return "rated"
    return (
        "bought" if "price" in info.event_schema and "event" not in info.event_schema else "chose"
    )
