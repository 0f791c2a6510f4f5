"""The items that rankers propose for each query, with the features that tell them apart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from recfw import Array, ItemFilter, Queries, Ranker
from recfw.toolkit import BatchScores, as_sparse, score_batches, scores_at, top_k
from recfw_auto.features import Columns, ItemStats, history_features, repeat_features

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


def propose(
    rankers: Sequence[Ranker],
    stats: ItemStats,
    queries: Queries,
    count: int,
    repeats: bool,
    lists_history: bool,
    items: Array | None = None,
) -> Iterator[tuple[Array, Candidates]]:
    """Yield the positions of a batch of queries, and the `count` best candidates of each, from
    among `items` if those are given."""
    for rows, scorers in score_batches(rankers, queries, max_rows=max(MAX_PAIRS // count, 1)):
        batch = scorers[0].queries
        allowed = ItemFilter(stats["order"] if items is None else items, batch.excluded(repeats))
        query, item, columns = _ranker_features(scorers, count, allowed)
        columns |= history_features(stats, batch, query, item)
        columns |= repeat_features(stats, batch, query, item) if lists_history else {}
        features = np.empty((len(columns) + len(stats["names"]), len(item)), np.float32)
        for row, values in zip(
            features, chain(columns.values(), stats["table"][item].T), strict=True
        ):
            row[:] = values
        features[np.isinf(features)] = np.nan
        yield (
            rows,
            Candidates(query, item, np.ascontiguousarray(features.T), [*columns, *stats["names"]]),
        )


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
