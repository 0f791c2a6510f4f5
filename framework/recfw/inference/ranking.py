"""Lists and scores from any fitted ranker, whichever of the optional methods it has."""

from collections.abc import Iterator
from functools import partial
from numbers import Integral

import numpy as np

from recfw.data.arrays import Array, Sparse, batches, stable_order
from recfw.data.queries import Pairs, Queries
from recfw.errors import RecfwError
from recfw.inference.batches import checked_scores, follow_routes, score_batches
from recfw.roles.context import ItemFilter
from recfw.roles.stages import Ranker
from recfw.runtime.cluster import Progress, map_jobs
from recfw.runtime.memory import blocks, require_memory
from recfw.scoring.scores import Scores
from recfw.scoring.selection import TopK, top_k


def top_n(ranker: Ranker, queries: Queries, n: int, allowed: ItemFilter) -> TopK:
    """Each query's best `n` allowed items, filled up with unscored ones."""
    best = TopK.empty(len(queries), min(n, len(allowed.items)))
    for rows, [scores] in score_batches([ranker], queries, ["top_n"]):
        best.put(rows, scores.top(n, allowed.take(rows)))
    return best


def score_pairs(ranker: Ranker, queries: Queries, pairs: Pairs) -> Array:
    """The score of each pair, or NaN. The pairs may come in any order."""
    found, order = np.full(len(pairs), np.nan, np.float32), stable_order(pairs.query)
    pairs = pairs.take(order)
    for rows, [scores] in score_batches([ranker], queries, ["score_pairs"]):
        positions, batch_pairs = pairs.within(rows)
        found[order[positions]] = scores.score_pairs(batch_pairs.query, batch_pairs.item)
    return found


def score_all_items(ranker: Ranker, queries: Queries) -> Iterator[tuple[Array, Queries, Scores]]:
    """Yield positions, queries and their scores, in blocks small enough to be made dense."""
    if len(cold := np.flatnonzero(queries.is_cold)):
        for rows in blocks(len(cold), queries.n_items):
            yield cold[rows], queries.take(cold[rows]), Sparse((len(rows), queries.n_items))
    known = np.flatnonzero(~queries.is_cold)
    for [leaf], positions in follow_routes([ranker], queries.take(known)):
        for rows in blocks(len(positions), queries.n_items):
            batch = queries.take(known[positions[rows]])
            yield known[positions[rows]], batch, checked_scores(leaf, batch)


def rank(ranker: Ranker, queries: Queries, k: int, items: Array, repeats: bool) -> TopK:
    """Finished lists: the ranker's best k, and then the fallback. A cluster may share the work.

    Args:
        ranker: A fitted ranker.
        queries: The histories. One about which nothing is known gets only the fallback.
        k: The length of a list.
        items: The items that may be listed, in the order of ties and of the fallback.
        repeats: Whether a query may get items from its own history.
    """
    k = min(k, len(items))
    # 9 bytes for each entry, twice while the batches are joined.
    require_memory(20 * len(queries) * k, f"{len(queries):,} lists of {k:,} items", "lower k")
    work = partial(_rank_batch, ranker, queries, k, items, repeats)
    return TopK(*map(np.concatenate, zip(*map_jobs(work, batches(len(queries))), strict=True)))


def check_list_length(k: int) -> None:
    if not isinstance(k, Integral) or k < 1:
        raise RecfwError(f"k is {k!r}; ask for a whole number, at least one.")


def _rank_batch(
    ranker: Ranker, queries: Queries, k: int, items: Array, repeats: bool, rows: Array, _: Progress
) -> TopK:
    queries = queries.take(rows)
    allowed = ItemFilter(items, queries.excluded(repeats))
    lists, known = TopK.empty(len(queries), k), np.flatnonzero(~queries.is_cold)
    lists.column[queries.is_cold] = items[:k]
    if queries.hidden is not None and len(cold := np.flatnonzero(queries.is_cold)):
        unscored = Sparse((len(cold), queries.n_items), dtype=np.float32)
        lists.put(cold, top_k(unscored, k, items, allowed.take(cold).excluded))
    lists.put(known, top_n(ranker, queries.take(known), k, allowed.take(known)))
    # A model that adds up an empty history gives every item zero, which is no recommendation.
    empty = np.flatnonzero(queries.lengths == 0)
    lists.scored[empty] &= (lists.score[empty] != 0).any(
        axis=1, where=lists.scored[empty], keepdims=True
    )
    # A fallback item shows the score 0, or less where that would lift it over the item before it.
    return lists._replace(score=np.minimum.accumulate(np.where(lists.scored, lists.score, 0), 1))
