"""Every optional attribute and method of a plugin: its type, default, roles and meaning.

The framework reads them through `Capabilities` alone. The reference in the docs is generated from
this file, and `recfw.testing` has a check for each.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, cast

from recfw.data.arrays import Array, Sparse
from recfw.data.blocks import BlockSource
from recfw.data.dataset import Dataset
from recfw.data.queries import Pairs, Queries
from recfw.roles.context import Change, Context, ItemFilter
from recfw.roles.loader import Log, Reading
from recfw.roles.stages import Ranker

STAGES = "segmenter reducer similarity ranker"


class Declaration[T]:
    """A class attribute that a plugin may set. Reading it gives the plugin's value, or the
    default."""

    def __init__(self, default: T, roles: str, meaning: str) -> None:
        self.default, self.roles, self.meaning = default, roles.split(), " ".join(meaning.split())

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, view: Capabilities, owner: type) -> T:
        return getattr(view.plugin, self.name, self.default)


class Method[T](Declaration[T | None]):
    """A method that a plugin may have. Reading it gives the bound method, or None."""

    def __init__(self, parameters: str, roles: str, meaning: str) -> None:
        super().__init__(None, roles, meaning)
        self.parameters = parameters

    def __get__(self, view: Capabilities, owner: type) -> T | None:
        found = getattr(view.plugin, self.name, None)
        return cast(T, found) if callable(found) else None  # an option may have the same name


@dataclass(frozen=True)
class Capabilities:
    """A typed view of what a plugin declares and offers beyond the methods of its role.

    `Capabilities(ranker).explain` is the ranker's `explain` method, or None.

    Attributes:
        plugin: A plugin class or instance.
    """

    plugin: Any

    needs = Declaration[Sequence[str]](
        (),
        f"{STAGES} splitter analysis",
        """The event columns that it cannot work without, such as `("timestamp",)`, and `"items"`
        for item attributes. Other data is refused before any training.""",
    )
    uses = Declaration[Sequence[str]](
        (),
        STAGES,
        """The roles of the earlier stages that it reads, such as `("reducer", "similarity")`.
        The latest stage in each arrives fitted, in the context.""",
    )
    wraps = Declaration(
        False,
        "ranker",
        """If true, the rankers before it arrive unfitted, as `context.parts`. `Holdout` cuts
        validation data for them.""",
    )
    thread_safe = Declaration(
        False,
        STAGES,
        """If true, copies of it may be fitted at once in threads, as for several segments. A fit
        must then use no shared state, such as a global random generator.""",
    )
    learns_in_blocks = Declaration(
        False,
        f"{STAGES} analysis",
        """If true, it covers all of `data.blocks`, or has nothing to learn. Otherwise, on data
        that is too large for memory, a note says that it had only a sample of the users.""",
    )
    takes_outsiders = Declaration(
        False,
        "ranker",
        """If true, its fit for a segment also gets the nearest users outside that segment, as a
        neighbor model needs.""",
    )

    top_n = Method[Callable[[Queries, int, ItemFilter], Sparse]](
        "queries, n, allowed",
        "ranker",
        """At least the best `n` items of each query, or all that it scores, as a sparse matrix of
        queries by items with their scores. It may ignore the `ItemFilter`: the framework applies
        it, and asks for more where a list falls short.""",
    )
    score_pairs = Method[Callable[[Queries, Pairs], Array]](
        "queries, pairs",
        "ranker",
        """What `score` gives for each pair, or NaN. The pairs come in order of query. With this
        and `top_n`, lists, blends, `rerank` and reasons never call `score`.""",
    )
    predict = Method[Callable[[Queries, Pairs], Array]](
        "queries, pairs", "ranker", "One rating for each pair, or NaN to leave it to the fallback."
    )
    can_predict = Declaration(
        True,
        "ranker",
        "Set it to false, or make it a property, where `predict` works only after some fits.",
    )
    explain = Method[Callable[[Queries, Pairs], Sparse]](
        "queries, pairs",
        "ranker",
        """What each item of the history adds to each pair's score, as a sparse matrix of pairs by
        items. Without it, reasons come from removing one item at a time.""",
    )
    update = Method[Callable[[Dataset, Change, Context], None]](
        "data, change, context",
        "ranker",
        """Take in new events without a full fit. `data` has all events, old and new. Without it,
        or if the ranker `uses` earlier stages, it is fitted again.""",
    )
    routes = Method[Callable[[Queries], Iterable[tuple[Ranker, Array]]]](
        "queries",
        "ranker",
        """For a ranker that hands each query to one that it holds: yields each of those, with the
        positions of its queries in increasing order. Lists, blends and reasons then go straight
        to them, and so use their `top_n`, `score_pairs` and `explain`.""",
    )
    user_segments = Method[Callable[[], tuple[Array, Array] | None]](
        "",
        "ranker",
        """For `Model.segments`: each training user's segment, and whether that segment has a
        ranker of its own; or None.""",
    )
    suits = Method[Callable[[Dataset], bool]](
        "data",
        "ranker",
        "A static method that tells `auto` whether it is worth a try on data of this shape.",
    )
    work = Method[Callable[[Dataset], float]](
        "data",
        "ranker",
        "A static method that tells `auto` about how many seconds a fit takes on two cores.",
    )
    serving_work = Method[Callable[[Dataset], float]](
        "data",
        "ranker",
        "Likewise, the seconds for the lists of a thousand users. A costly ranker must add more.",
    )
    work_option = Declaration[str | None](
        None,
        "ranker",
        """The name of a whole-number option, such as `"epochs"`, that its `work` is proportional to
        and that more of improves. `auto` sets it by the effort.""",
    )

    fit = Method[Callable[[Dataset, Context], None]](
        "data, context", "similarity", "Learn from the training events, as the other stages must."
    )
    directions = Method[Callable[[Array], Array]](
        "vectors",
        "similarity",
        "Vectors whose dot products are the similarities, so that `user-knn` can index them.",
    )
    compares_ratings = Declaration(
        False,
        "similarity",
        "If true, it compares co-rated values, so `item-knn` does not rescale them.",
    )
    initial_centers = Method[Callable[[], Array]](
        "",
        "reducer",
        "Vectors at which `kmeans` starts, so that segments keep their numbers as data is added.",
    )
    segment_distances = Method[Callable[[Queries], Array]](
        "queries",
        "segmenter",
        """Queries by segments: how far each is from each. It tells which users a ranker that
        `takes_outsiders` gets.""",
    )
    segment_names = Declaration[Sequence[str]](
        (), "segmenter", "A name for each segment, in order of number, for `recfw segments`."
    )

    state_version = Declaration(
        1,
        STAGES,
        """The version of its options and fitted state, which is saved with them. Raise it when
        either is renamed or changes its meaning.""",
    )
    migrate = Method[Callable[[int, dict[str, Any], dict[str, Any]], None]](
        "version, options, state",
        STAGES,
        """A static method that brings the options and state saved at an earlier `version` up to
        date, in place. Without it, such a model is refused.""",
    )
    state = Method[Callable[[], dict[str, Any]]](
        "", STAGES, "The fitted state as a dict of values that can be saved. It needs `restore`."
    )
    restore = Method[Callable[[dict[str, Any]], None]](
        "state", STAGES, "Set the fitted state from what `state` returned."
    )

    validated_by = Declaration[str | None](
        None,
        "splitter",
        """The name of the splitter that mirrors it inside the training data, if it does not
        serve for that itself. Validation takes one split, so `kfold` names `random`.""",
    )

    input_kind = Declaration[Literal["lists", "predictions", "scores"]](
        "lists",
        "evaluator",
        """What `measure` receives: `Lists` for `"lists"`, and `Predictions` for `"predictions"`.
        With `"scores"` it may call `Lists.scores`, and runs only when it is named.""",
    )
    higher_is_better = Declaration(
        True, "evaluator", "Set it to false for an error or a bias, so that tuning lowers it."
    )
    overall = Method[Callable[[Any], float]](
        "results",
        "evaluator",
        "The value for the whole run, where that is not the mean over users.",
    )

    general = Declaration(
        False,
        "loader",
        "If true, it takes any path, name or frame, and is asked after the other loaders.",
    )
    paths = Method[Callable[[Any], list[Path]]](
        "source",
        "loader",
        "Every file that `load` reads, if not just the source, so that any change is noticed.",
    )
    stream = Method[Callable[[Any, Reading], Iterator[Log] | None]](
        "source, reading",
        "loader",
        """For a source that is too large for memory, its rows as one `Log` after another, or else
        None. The first has the notes and any tables. Imports use it in the place of `load`.""",
    )
    blocks = Method[Callable[[Any], BlockSource | None]](
        "source",
        "loader",
        "For a source that holds clean events, what reads them by blocks of users, or else None.",
    )

    in_report = Declaration(
        False,
        "analysis",
        "If true, `recfw report` runs it without being asked, on data that it can work with.",
    )


OPTIONAL_MEMBERS: dict[str, Declaration[Any]] = {
    name: member for name, member in vars(Capabilities).items() if isinstance(member, Declaration)
}


def predicts(ranker: object) -> bool:
    """Whether a fitted ranker estimates ratings."""
    return Capabilities(ranker).predict is not None and Capabilities(ranker).can_predict
