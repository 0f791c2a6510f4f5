"""The items that rankers propose for each query, with the features that tell them apart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from recfw import Array, Dataset, Product, Queries, Ranker, Scores
from recfw.toolkit import (
    decay,
    decayed_popularity,
    embed,
    pair_matrix,
    times_dense,
    top_k,
    unit_rows,
)

HALF_LIVES = (1 / 100, 1 / 25, 1 / 8, 1 / 3)  # as shares of the data's period
CONTENT_RANK = 32


@dataclass(frozen=True)
class Candidates:
    """One row per query and item, in order of query."""

    query: Array
    item: Array
    features: Array


def item_facts(data: Dataset, seed: int) -> dict[str, Any]:
    """Counts are shares of the whole, so that they mean the same after a refit on more data."""
    users = data.popularity
    columns = [users / users.sum(), np.bincount(data.item, minlength=data.n_items) / users.clip(1)]
    half_lives = [share * data.days for share in HALF_LIVES if data.days]
    for half_life in half_lives:
        heat = decayed_popularity(data, half_life)
        columns += [heat / heat.sum(), (heat + 0.1) / heat.sum() / (columns[0] + 1 / users.sum())]
    activity = np.log(np.diff(data.seen.indptr).clip(1))
    columns.append(activity @ data.seen / users.clip(1))
    events = data.events.with_columns(age=data.age) if half_lives else data.events
    measures = [pl.col(name).mean() for name in ("rating", "price", "quantity") if name in events]
    measures += (
        [pl.col("age").min().alias("newest"), pl.col("age").max().alias("oldest")]
        if half_lives
        else []
    )
    catalog = pl.DataFrame({"item": np.arange(data.n_items, dtype=np.int32)})
    more = catalog.join(
        events.group_by("item").agg(measures), "item", "left", maintain_order="left"
    )
    columns += [column.cast(pl.Float32).to_numpy() for column in more.drop("item")]
    return {
        "table": np.stack(columns, axis=1).astype(np.float32),
        "content": embed(data.items.table, CONTENT_RANK, seed),
        "half lives": half_lives,
        "order": data.popular_first,
    }


def propose(
    rankers: Sequence[Ranker], facts: dict[str, Any], queries: Queries, count: int, repeats: bool
) -> Candidates:
    """The `count` items whose reciprocal ranks add up to the most."""
    blocks = [ranker.score(queries) for ranker in rankers]
    tops = [
        top_k(block, count, facts["order"], None if repeats else queries.matrix) for block in blocks
    ]
    ranks = []
    for top in tops:
        row, place = np.nonzero(top.scored)
        ranks.append(pair_matrix(row, top.column[row, place], 1 / (place + 10), queries.shape))
    votes = sum(ranks[1:], ranks[0])
    best = top_k(votes, count, facts["order"])
    query, place = np.nonzero(best.scored)
    item = best.column[query, place]
    columns = [best.score[query, place]]
    for block, top, rank in zip(blocks, tops, ranks, strict=True):
        # Scores are put on the scale of the query's own leaders.
        scores, leaders = _at(block, query, item), np.where(top.scored, top.score, 0)
        mean, spread = leaders.mean(axis=1), leaders.std(axis=1) + 1e-12
        columns += [scores, (scores - mean[query]) / spread[query], _at(rank, query, item)]
    columns += _history_features(facts, queries, query, item, repeats)
    features = np.hstack([np.stack(columns, axis=1, dtype=np.float32), facts["table"][item]])
    return Candidates(
        query, item, np.nan_to_num(features, nan=np.nan, posinf=np.nan, neginf=np.nan)
    )


def _at(block: Scores, query: Array, item: Array) -> Array:
    block = block.toarray() if isinstance(block, Product) else block
    if not isinstance(block, np.ndarray):
        block.sort_indices()  # so that each look-up is a binary search
    return block[query, item] if len(query) else np.zeros(0)


def _history_features(
    facts: dict[str, Any], queries: Queries, query: Array, item: Array, repeats: bool
) -> Iterator[Array]:
    def by_pair(weights: Array) -> Array:
        return _at(pair_matrix(queries.row, queries.item, weights, queries.shape), query, item)

    distinct = np.diff(queries.seen.indptr)
    yield from (queries.lengths[query], (distinct / queries.lengths.clip(1))[query])
    fame = np.log(facts["table"][:, 0] + 1e-7)
    yield fame[item] - (queries.seen @ fame / distinct.clip(1))[query]
    if facts["content"].size:
        for half in (1, 1000):  # like the last events, and like all of them
            weights = pair_matrix(
                queries.row, queries.item, 0.5 ** (queries.steps_back / half), queries.shape
            )
            profile = unit_rows(times_dense(weights, facts["content"]))
            yield np.einsum("ij,ij->i", profile[query], facts["content"][item])
    if timed := facts["half lives"]:
        last = np.full(len(queries), np.inf)
        np.minimum.at(last, queries.row, queries.age)
        yield last[query]
        yield (last[query] - facts["table"][item, -1])
    if not repeats:
        return
    yield from (by_pair(queries.weight), by_pair(queries.spend), by_pair(queries.bought))
    yield from (by_pair(0.5 ** (queries.steps_back / half)) for half in (1, 5))
    if timed:
        yield from (by_pair(decay(queries, half_life)) for half_life in timed)
        new_day = (np.diff(queries.age.astype(int), prepend=-1) != 0) | (
            np.diff(queries.row, prepend=-1) != 0
        )
        days = np.bincount(queries.row, new_day, len(queries)).clip(1)
        yield days[query]
        yield by_pair(1 / days[queries.row])
