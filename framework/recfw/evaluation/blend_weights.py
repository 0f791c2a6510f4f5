"""Searches the weights of a blend. The rankers score once, and any weights are tried on that."""

from collections.abc import Callable, Sequence

import numpy as np

from recfw.composition.blend import blend
from recfw.data.arrays import Array, offsets_of, sorted_pair_matrix
from recfw.data.dataset import Dataset
from recfw.evaluation.metrics import Metric
from recfw.evaluation.outputs import FixedOutputs, Outputs, RankerOutputs
from recfw.evaluation.testset import TestUsers
from recfw.inference.batches import score_batches
from recfw.roles.context import ItemFilter
from recfw.roles.stages import Ranker
from recfw.scoring.blending import mean_z_scores
from recfw.scoring.selection import TopK, top_k, union_of

GREEDY_STEPS = 12  # so weights come in steps of a twelfth
CANDIDATES_PER_SLOT = 4  # from each ranker; a blend's first k nearly all come from their first 4 k


def greedy_weights(n_rankers: int, score: Callable[[Array], float]) -> list[float]:
    """Add the ranker that raises `score(weights)` the most, again and again, and keep the best."""
    counts, best, best_score = np.zeros(n_rankers), np.eye(n_rankers)[0], -np.inf
    for step in range(1, GREEDY_STEPS + 1):
        scores = [score((counts + added) / step) for added in np.eye(n_rankers)]
        counts[np.argmax(scores)] += 1
        if max(scores) > best_score:
            best, best_score = counts / step, max(scores)
    return best.tolist()


def blend_outputs(
    rankers: Sequence[Ranker], train: Dataset, users: TestUsers, objective: Metric, repeats: bool
) -> Callable[[Array], Outputs]:
    """A function from weights to what the blend with those weights gives these users."""
    if objective.input_kind == "scores":
        return lambda weights: RankerOutputs(blend(rankers, weights.tolist()), train, repeats)
    if objective.on_ratings:
        found = (RankerOutputs(ranker, train, repeats).predictions(users) for ranker in rankers)
        unrated = np.full(len(users.pairs), train.mean_rating)
        estimates = np.array([unrated if one is None else one[0].predicted for one in found])
        return lambda weights: FixedOutputs(train, estimates=weights @ estimates)
    queries, items, k = users.queries, train.fallback, objective.k
    allowed, batches = ItemFilter(items, queries.excluded(repeats)), []
    for rows, scorers in score_batches(rankers, queries):
        query, item = union_of(
            [s.top(CANDIDATES_PER_SLOT * k, allowed.take(rows)) for s in scorers]
        )
        batches.append(
            (rows, query, item, [s.score_pairs_with_stats(query, item) for s in scorers])
        )

    def lists(weights: Array) -> Outputs:
        top = TopK.empty(len(queries), min(k, len(items)))
        for rows, query, item, scores in batches:
            blended = mean_z_scores(
                offsets_of(np.bincount(query, minlength=len(rows))), scores, weights
            )
            block = sorted_pair_matrix(query, item, blended, (len(rows), queries.n_items))
            top.put(rows, top_k(block, k, items, allowed.take(rows).excluded))
        return FixedOutputs(train, top)

    return lists
