"""The items that rankers propose for each query, with the features that tell them apart."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from recfw import Array, Capabilities, ItemFilter, Queries, Ranker
from recfw.toolkit import (
    BatchScores,
    as_sparse,
    in_parallel,
    kernel,
    score_batches,
    scores_at,
    top_k,
)
from recfw_auto.features import Columns, ItemStats, history_features, repeat_features

REPEATS, LATEST = "repeats", "latest"
RANK_OFFSET = 10  # of reciprocal rank fusion (Cormack et al. 2009); below their 60, for short lists
MAX_PAIRS = 2**19  # in one batch, whose features then take about 100 MB


@dataclass(frozen=True)
class Candidates:
    """One row per query and item, in order of query. `names` are those of the `features`."""

    query: Array
    item: Array
    features: Array
    names: list[str]

    @property
    def rrf_score(self) -> Array:
        """The sum of the rankers' reciprocal ranks."""
        return self.features[:, 0]


class Examples(NamedTuple):
    """Candidates' features, whether each was a hit, and each query's number of them and user."""

    features: Array
    hits: Array
    group_sizes: Array
    users: Array

    def take(self, is_chosen: Array) -> Examples:
        """Those of the queries in a mask."""
        rows = np.repeat(is_chosen, self.group_sizes)
        return Examples(
            self.features[rows], self.hits[rows], self.group_sizes[is_chosen], self.users[is_chosen]
        )


@dataclass(frozen=True)
class Proposer:
    """Finds candidates and their features.

    Attributes:
        count: The most candidates for a query.
        repeats: Whether the history's items may be candidates, whatever their event types.
        groups: The optional groups of features to compute, `REPEATS` and `LATEST`.
        names: The features to give, in this order; by default, all.
    """

    rankers: Sequence[Ranker]
    stats: ItemStats
    count: int
    repeats: bool
    groups: Collection[str]
    names: Sequence[str] = ()

    def propose(
        self, queries: Queries, among: ItemFilter | None = None
    ) -> Iterator[tuple[Array, Candidates]]:
        """Yield the positions of a batch of queries and their candidates, which pass the filter
        `among` if one is given."""
        stats, max_rows = self.stats, max(MAX_PAIRS // self.count, 1)
        for rows, scorers in score_batches(self.rankers, queries, max_rows=max_rows):
            batch = scorers[0].queries
            if among is None:
                allowed = ItemFilter(stats["order"], batch.excluded(self.repeats))
            else:
                allowed = among.take(rows)
            query, item, columns = _ranker_features(scorers, self.count, allowed)
            columns |= _latest_scores(scorers, query, item) if LATEST in self.groups else {}
            columns |= history_features(stats, batch, query, item)
            columns |= repeat_features(stats, batch, query, item) if REPEATS in self.groups else {}
            names = [name for name in self.names or columns if name in columns]
            features = np.empty((len(item), len(names) + len(stats["names"])), np.float32)
            by_pair = np.array([columns[name] for name in names], np.float32)
            in_parallel(_gather, len(item), by_pair, stats["table"], item, features, least=4096)
            yield rows, Candidates(query, item, features, [*names, *stats["names"]])


def ranker_of(feature: str) -> int | None:
    """The number of the ranker that a feature comes from, if it comes from one."""
    found = re.fullmatch(r"(?:.*score|reciprocal_rank)_(\d+)", feature)
    return int(found[1]) if found else None


@kernel
def _gather(
    start: int, stop: int, by_pair: Array, by_item: Array, item: Array, features: Array
) -> None:
    """Writes each pair's row of features, with NaN for an infinite one."""
    for pair in range(start, stop):
        for f in range(len(by_pair)):
            features[pair, f] = by_pair[f, pair] if abs(by_pair[f, pair]) < np.inf else np.nan
        for f in range(by_item.shape[1]):
            features[pair, len(by_pair) + f] = by_item[item[pair], f]


def _ranker_features(
    scorers: list[BatchScores], count: int, allowed: ItemFilter
) -> tuple[Array, Array, Columns]:
    """The candidates with the highest fused rank, and what each ranker makes of them."""
    tops, n_items = [scorer.top(count, allowed) for scorer in scorers], scorers[0].queries.n_items
    reciprocal = (1 / (np.arange(tops[0].column.shape[1]) + RANK_OFFSET)).astype(np.float32)
    ranks = [as_sparse([top._replace(score=top.scored * reciprocal)], n_items) for top in tops]
    best = top_k(sum(ranks[1:], ranks[0]), count, allowed.items)
    query, place = np.nonzero(best.scored)
    item = best.column[query, place]
    columns = {"rrf_score": best.score[query, place]}
    for number, (scorer, top, rank) in enumerate(zip(scorers, tops, ranks, strict=True)):
        values, stats = scorer.score_pairs_with_stats(query, item)
        scores, head = stats.fill(query, values), np.where(top.scored, top.score, 0)
        # Among the query's own best items, since those are the ones to tell apart.
        mean, std = head.mean(axis=1), head.std(axis=1) + 1e-12
        columns[f"score_{number}"] = scores
        columns[f"z_score_{number}"] = (scores - mean[query]) / std[query]
        columns[f"reciprocal_rank_{number}"] = np.nan_to_num(scores_at(rank, query, item))
    return query, item, columns


def _latest_scores(scorers: list[BatchScores], query: Array, item: Array) -> Columns:
    """What the rankers that add up a history make of its last event alone."""
    queries = scorers[0].queries
    latest = replace(
        queries.as_newcomers(),
        events=queries.events.filter(queries.steps_back == 0),
        offsets=np.append(0, np.cumsum(queries.lengths > 0)),
    )
    return {
        f"latest_score_{number}": np.nan_to_num(
            replace(scorer, queries=latest).score_pairs(query, item)
        )
        for number, scorer in enumerate(scorers)
        if Capabilities(scorer.ranker).explain
    }
