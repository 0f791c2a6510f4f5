"""What each stage of a pipeline must provide, and what it is given.

A class may also declare:

- `needs`: the event columns it cannot work without, such as `("timestamp",)`, or `"items"` for
  item attributes.
- `uses`: the roles of earlier stages that it reads from the context, such as `("reducer",)`.
- `wraps = True`: on a ranker, to receive the rankers before it, unfitted, as `context.parts`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeAlias

from recfw.data.arrays import Array, Sparse
from recfw.data.dataset import Dataset
from recfw.data.queries import Pairs, Queries
from recfw.runtime.cluster import Progress, no_progress
from recfw.runtime.devices import Device
from recfw.scoring.scores import Scores

Goal: TypeAlias = Literal["top", "next", "rating"]
Rows: TypeAlias = Array | Sparse


@dataclass(frozen=True)
class Context:
    """The run's settings, and the fitted stages that came earlier.

    `whole` is the entire training set, also while one segment is being fitted. `progress` shows
    what is under way; what is appended to `notes` is shown with the results and saved;
    `curves`, such as a loss by epoch, are tracked. A ranker that picks its own plugins reports
    them in `choices`, as a config, and repeats those that it finds there.
    While tuning, `memo` keeps stages that trials share.
    """

    whole: Dataset
    seed: int = 0
    goal: Goal = "top"
    repeats: bool = False
    progress: Progress = no_progress
    device: Device = "auto"
    curves: dict[str, list[float]] = field(default_factory=dict)
    choices: dict[str, Any] = field(default_factory=dict)
    memo: dict[Any, Any] | None = None
    notes: list[str] = field(default_factory=list)
    segmenter: "Segmenter | None" = None
    reducer: "Reducer | None" = None
    similarity: "Similarity | None" = None
    parts: "tuple[Part, ...]" = ()


@dataclass(frozen=True)
class Change:
    """How a data set grew: the new index of each old user and item, and who has new events."""

    users: Array
    items: Array
    changed_users: Array


class Segmenter(Protocol):
    def fit(self, data: Dataset, context: Context) -> None: ...

    def assign(self, queries: Queries) -> Array:
        """Each query's segment, numbered from 0, or -1 for none."""


class Reducer(Protocol):
    def fit(self, data: Dataset, context: Context) -> None: ...

    def reduce(self, queries: Queries) -> Array:
        """One float32 vector per query."""


class Similarity(Protocol):
    """May also have `fit(data, context)`, and `directions(vectors)`: vectors whose dot products
    are the similarities, which lets `user-knn` put them in an index."""

    def against(self, right: Rows) -> Callable[[Rows], Scores]:
        """A function from other rows to their similarities to `right`; 0 where undefined."""


class Ranker(Protocol):
    """May also have `update(data, change, context)`, to take in new events without a refit, and
    `explain(queries, pairs)`, each history item's share of each pair's score, as a sparse block.
    """

    def fit(self, data: Dataset, context: Context) -> None: ...

    def score(self, queries: Queries) -> Scores:
        """Queries by items; higher is better."""


class Predictor(Ranker, Protocol):
    """A ranker that also estimates ratings."""

    def predict(self, queries: Queries, pairs: Pairs) -> Array:
        """One rating per pair, or NaN for no opinion."""


class Part(Protocol):
    """An unfitted pipeline that a wrapping ranker holds."""

    @property
    def weight(self) -> float: ...

    def fit(self, data: Dataset, context: Context) -> Ranker: ...

    def update(self, fitted: Ranker, data: Dataset, change: Change, context: Context) -> Ranker: ...


def predicts(ranker: object) -> bool:
    """Whether a fitted ranker estimates ratings. One that holds others answers for them."""
    return getattr(ranker, "can_predict", hasattr(ranker, "predict"))
