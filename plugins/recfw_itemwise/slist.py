from dataclasses import dataclass
from functools import partial
from operator import itemgetter

import numpy as np
from scipy.sparse import vstack

from recfw import Array, Context, Dataset, Queries, Sparse, option
from recfw.toolkit import confidence, decay, pair_matrix, scaled_rows, unit_rows
from recfw_itemwise.solving import solve_positive
from recfw_itemwise.table import WeightTable, table_work

# The penalty, `together` and `behind`. The first are the paper's, for sessions.
WITH_REPEATS, WITHOUT_REPEATS = (10.0, 0.9, 0.0), (30.0, 0.3, 2.0)


@dataclass
class Slist(WeightTable):
    """One ridge regression for what occurs together and what comes next (Choi et al. 2021).

    It maps each history's set of items, at unit length, to itself, and each event to the later
    ones. The diagonal is free, so it learns repeats. Without repeats, the earlier events join each
    event as inputs, as in TALE (Park et al. 2025).
    """

    regularization: float | None = option(
        None, "The penalty; none to suit repeats or not", least=1e-3, tune=(3, 300)
    )
    together: float | None = option(
        None,
        "The weight of the sets, beside the steps; none likewise",
        least=0,
        most=1,
        tune=(0.1, 0.95),
    )
    behind: float | None = option(
        None, "Steps back at which an input counts half; none likewise", least=0, tune=(0.0, 3)
    )
    ahead: float = option(
        0.7, "Further steps at which a target counts half", least=0, tune=(0.0, 3)
    )

    @staticmethod
    def work(data: Dataset) -> float:
        return 1.3 * table_work(data) + len(data) / 1e6

    def fit(self, data: Dataset, context: Context) -> None:
        self.resolve_weighting(context)
        given = self.regularization, self.together, self.behind
        usual = WITH_REPEATS if context.lists_history else WITHOUT_REPEATS
        penalty, together, behind = (
            u if g is None else g for g, u in zip(given, usual, strict=True)
        )
        both = data.blocks.map(partial(_examples, self.half_life_, together, behind, self.ahead))

        def solver(items: Array, count: int, gram: Array, cross: Array) -> Array:
            gram[np.diag_indices(len(items))] += penalty
            if count == len(items):
                return solve_positive(gram, cross)
            return solve_positive(gram, np.eye(len(items), count, dtype=np.float32)).T @ cross

        self.solve(data, [both.map(itemgetter(side)) for side in (0, 1)], solver, 3)


def _examples(
    half_life: float, together: float, behind: float, ahead: float, data: Dataset
) -> tuple[Sparse, ...]:
    """The inputs and the targets, as items by examples: the sets, and then the steps."""
    histories = data.queries()
    sets = unit_rows(confidence(histories, half_life)) * np.float32(together**0.5)
    steps = np.flatnonzero(histories.steps_back > 0)
    weights = np.sqrt((1 - together) * decay(histories, half_life)[steps])
    return tuple(
        vstack([sets, scaled_rows(window, weights)], "csr").T.tocsr()
        for window in (
            _windows(histories, steps, -1, behind),
            _windows(histories, steps + 1, 1, ahead),
        )
    )


def _windows(histories: Queries, starts: Array, step: int, half_life: float) -> Sparse:
    """A row for each start, with its item and, ever weaker, those after or before it."""
    row, entries = histories.row, []
    for distance in range(1 + int(5 * half_life)):
        positions = (starts + step * distance).clip(-1, len(row))
        inside = np.flatnonzero(np.append(row, -1)[positions] == row[starts])
        weight = 0.5 ** (distance / half_life) if distance else 1.0
        entries.append((inside, histories.item[positions[inside]], np.full(len(inside), weight)))
    window, item, weights = map(np.concatenate, zip(*entries, strict=True))
    return pair_matrix(window, item, weights, (len(starts), histories.n_items))
