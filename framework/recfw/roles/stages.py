"""The methods that each stage of a pipeline must have. `capabilities.py` has the optional ones."""

from collections.abc import Callable
from typing import Protocol, TypeAlias

from recfw.data.arrays import Array, Sparse
from recfw.data.dataset import Dataset
from recfw.data.queries import Pairs, Queries
from recfw.roles.context import Change, Context
from recfw.scoring.scores import Scores

Rows: TypeAlias = Array | Sparse


class Fittable(Protocol):
    def fit(self, data: Dataset, context: Context) -> None:
        """Learn from the events, and keep the result in attributes that end in an underscore.

        Args:
            data: The training events. Within a segment, only its members'.
            context: The run's settings and the earlier stages.
        """


class Segmenter(Fittable, Protocol):
    """Groups users. The stages after it are fitted once for each group."""

    def assign(self, queries: Queries) -> Array:
        """Each query's segment, numbered from 0, or -1 for none.

        Args:
            queries: The histories to assign, which need not be those of training users.
        """


class Reducer(Fittable, Protocol):
    """Turns histories into vectors, for a similarity or a segmenter."""

    def reduce(self, queries: Queries) -> Array:
        """A float32 array of queries by dimensions.

        Args:
            queries: The histories to embed, which need not be those of training users.
        """


class Similarity(Protocol):
    """Compares users or items, for the neighborhood rankers."""

    def against(self, right: Rows) -> Callable[[Rows], Scores]:
        """A function from other rows to their similarities to `right`, with 0 where undefined.

        Args:
            right: Sparse rows of the interaction matrix, or a reducer's dense vectors.
        """


class Ranker(Fittable, Protocol):
    """Scores items for histories. The framework applies filters, top-k, ties and the fallback."""

    def score(self, queries: Queries) -> Scores:
        """Queries by items, higher for better: an array, a sparse matrix or a `Product`.

        An item is unscored where an array has NaN, or a sparse matrix has no entry.

        Args:
            queries: The histories to score items for.
        """


class Predictor(Ranker, Protocol):
    """A ranker that also estimates ratings."""

    def predict(self, queries: Queries, pairs: Pairs) -> Array:
        """One rating per pair, or NaN to leave it to the fallback.

        Args:
            queries: The histories.
            pairs: The queries and items to estimate ratings for.
        """


class Part(Protocol):
    """An unfitted pipeline that a wrapping ranker receives in `context.parts`."""

    @property
    def weight(self) -> float:
        """The weight that it was given in the plugin list, or 1."""

    def fit(self, data: Dataset, context: Context) -> Ranker:
        """A newly fitted ranker. The part itself is unchanged, and can be fitted again.

        Args:
            data: The events to fit on.
            context: The wrapping ranker's context.
        """

    def update(self, fitted: Ranker, data: Dataset, change: Change, context: Context) -> Ranker:
        """An updated copy of a ranker if it has `update`, or else a new fit.

        Args:
            fitted: What `fit` returned earlier. It is left unchanged.
            data: All events, old and new.
            change: How the data grew.
            context: The wrapping ranker's context.
        """


# The method that defines each role of a stage.
STAGE_METHODS = {
    "segmenter": "assign",
    "reducer": "reduce",
    "similarity": "against",
    "ranker": "score",
}
