"""A fitted pipeline. Everything that goes in or comes out has the original ids."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from recfw.composition.plan import Plan
from recfw.data.arrays import Array, batches
from recfw.data.dataset import Dataset
from recfw.data.info import DatasetInfo
from recfw.data.queries import Pairs, Queries, timestamps_of
from recfw.data.vocabulary import find_sorted
from recfw.errors import RecfwError, first_few, warn
from recfw.inference.ranking import check_list_length, rank
from recfw.inference.rating import estimate_ratings
from recfw.ingest.loading import load_pairs
from recfw.keywords import check_keywords
from recfw.model import persistence
from recfw.model.choice import Choice
from recfw.model.diversity import Diversifier
from recfw.model.frames import list_columns, source_column
from recfw.model.histories import Histories
from recfw.model.item_queries import basket_cosines, item_z_scores, single_item_query
from recfw.model.reasons import reasons_for
from recfw.model.request import Request, known_users, unknown_users, warn_of_unknown
from recfw.roles.capabilities import Capabilities
from recfw.roles.loader import READING_OPTIONS
from recfw.roles.stages import Ranker
from recfw.runtime.cluster import Progress, map_jobs
from recfw.runtime.devices import Device, run_on
from recfw.runtime.memory import require_memory
from recfw.saving.objects import SavedWith, reporting_missing_state
from recfw.scoring.item_cosine import ItemCosine
from recfw.scoring.selection import TopK, top_k


@dataclass(frozen=True, repr=False)
class Model:
    """What `Pipeline.fit` and `load_model` return.

    Attributes:
        ranker: The fitted ranker, which holds any other stages.
        plan: The unfitted stages, each with its options, for `update`.
        info: The training set's vocabularies and statistics.
        histories: Where the users' events come from.
        metadata: How it was made: plugins, options, seed, goal, repeats, validation, notes,
            choices, curves.
        device: "auto", "cpu" or "cuda".
        files: The text files that were saved with it, by name.
        saved_with: For a loaded model, the versions of the plugins that saved it.
    """

    ranker: Ranker
    plan: Plan
    info: DatasetInfo
    histories: Histories
    metadata: dict[str, Any]
    device: Device = "auto"
    files: Mapping[str, str] = field(default_factory=dict)
    saved_with: Mapping[str, SavedWith] = field(default_factory=dict)

    def __repr__(self) -> str:
        sizes = f"{len(self.info.users):,} users, {len(self.info.items):,} items"
        return f"Model({self.metadata['plugins']}: {sizes})"

    @property
    def data(self) -> Dataset:
        """The training set."""
        return self.histories.training_set

    @property
    def can_predict(self) -> bool:
        """Whether it estimates ratings."""
        return self.info.biases is not None

    @check_keywords(READING_OPTIONS)
    def recommend(
        self,
        users: Any = None,
        k: int = 10,
        *,
        history: Any = None,
        reasons: bool = False,
        allow: Any = None,
        deny: Any = None,
        where: str | Sequence[str] = (),
        items: Any = None,
        cap: Mapping[str, int] | None = None,
        diversity: float = 0.0,
        **reading: Any,
    ) -> pl.DataFrame:
        """Lists, with the columns user, item, rank, score, source, and title if there are titles.

        Args:
            users: An id, or several. By default, the users in `history`, or else all known ones.
            k: The length of a list.
            history: Events that take the place of their users' stored ones: anything that `load`
                reads, or for one user a list of item ids or of dicts, oldest first.
            reasons: Add the columns `because`, an item of the history, and `reason`, a sentence.
            allow: List only these items: ids, or a file or frame of them.
            deny: Never list these items.
            where: Conditions on item attributes, such as "stock>0" or "category=tea|coffee".
            items: A table of today's item attributes, for `where` and `cap`.
            cap: The most items with one value of an attribute, as in `{"category": 2}`.
            diversity: From 0 to 1, the penalty on an item for being like one above it.
            **reading: The reading options of `load`, for any files.
        """
        choice = Choice(allow, deny, where, items, cap or {}, diversity, reading)
        parts = self._recommend_batches(users, k, history, reasons, choice)
        first = next(parts)
        if users is None and history is None:
            size = first.estimated_size() * len(batches(len(self.info.users)))
            require_memory(2 * size, "A frame of all lists", "use recommend_in_batches")
        rest = list(parts)
        return pl.concat([first, *rest]) if rest else first

    @check_keywords(READING_OPTIONS)
    def recommend_in_batches(
        self,
        users: Any = None,
        k: int = 10,
        *,
        history: Any = None,
        reasons: bool = False,
        allow: Any = None,
        deny: Any = None,
        where: str | Sequence[str] = (),
        items: Any = None,
        cap: Mapping[str, int] | None = None,
        diversity: float = 0.0,
        **reading: Any,
    ) -> Iterator[pl.DataFrame]:
        """The lists of `recommend`, 10,000 users at a time, so that they need not all fit in
        memory.

        Args:
            users, k, history, reasons, allow, deny, where, items, cap, diversity, **reading: As
                for `recommend`.
        """
        return self._recommend_batches(
            users,
            k,
            history,
            reasons,
            Choice(allow, deny, where, items, cap or {}, diversity, reading),
        )

    @check_keywords(READING_OPTIONS)
    def similar(
        self,
        item: Any,
        k: int = 10,
        *,
        together: bool = False,
        allow: Any = None,
        deny: Any = None,
        where: str | Sequence[str] = (),
        items: Any = None,
        cap: Mapping[str, int] | None = None,
        diversity: float = 0.0,
        **reading: Any,
    ) -> pl.DataFrame:
        """What the model lists for someone who has only this item.

        Args:
            item: The item's id.
            k: The length of the list.
            together: List what shares orders with it instead, or else sessions or histories.
            allow, deny, where, items, cap, diversity, **reading: As for `recommend`.
        """
        index = self._item_index(item)

        def by_baskets(queries: Queries, k: int, allowed_items: Array) -> TopK:
            top = top_k(basket_cosines(self.data, index), k, allowed_items, queries.occurrences)
            return top._replace(column=np.where(top.scored, top.column, -1))

        diversifier = self._diversifier(
            k, Choice(allow, deny, where, items, cap or {}, diversity, reading)
        )
        ranking = by_baskets if together else partial(self._rank, False)
        return pl.DataFrame(
            list_columns(
                self.info.items, diversifier.lists(ranking, single_item_query(self.info, index))
            )
        )

    @check_keywords()
    def audience(self, item: Any, k: int = 10) -> pl.DataFrame:
        """The users with the highest z-score for an item, among their own scores: user, rank,
        score.

        Args:
            item: The item's id.
            k: The number of users.
        """
        check_list_length(k)
        index, ids, repeats = (
            self._item_index(item),
            known_users(self.info, self.histories),
            self.metadata["repeats"],
        )
        z_scores = np.concatenate(
            [
                self._run(item_z_scores, self.ranker, self.histories.get(ids[rows]), index, repeats)
                for rows in batches(len(ids))
            ]
        )
        top = top_k(z_scores[None], k, np.flatnonzero(~np.isnan(z_scores)))
        ranks = np.arange(1, top.column.size + 1, dtype=np.int32)
        return pl.DataFrame({"user": ids[top.column[0]], "rank": ranks, "score": top.score[0]})

    @check_keywords(READING_OPTIONS)
    def predict(self, pairs: Any, *, history: Any = None, **reading: Any) -> pl.DataFrame:
        """Estimated ratings, one row per pair and in their order: user, item, prediction, source.

        Args:
            pairs: A file or frame of users and items, or a list of (user, item) tuples.
            history: Events that take the place of their users' stored ones, as for `recommend`.
            **reading: The reading options of `load`, for any files.
        """
        info = self.info
        if info.biases is None or info.scale is None:
            cause = "ranks items only" if info.scale else "was fitted without ratings"
            raise RecfwError(
                f"{self.metadata['plugins']} {cause}; use recommend instead of predict."
            )
        frame = load_pairs(pairs, info, **reading)
        user, item = (
            info.users.normalize_ids(frame["user"]),
            info.items.normalize_ids(frame["item"]),
        )
        ids = user.fill_null("").unique().sort()
        asked = Pairs(
            find_sorted(ids, user.fill_null("")), info.items.index(item), timestamps_of(frame)
        )
        if len(asked) and (asked.item < 0).all():
            warn(f"No item is known ({first_few(item)}); the ids may not match the model's.")
        queries = Request.of(info, self.histories, ids, history, reading).queries(ids)
        warn_of_unknown(unknown_users(ids, queries), len(ids))
        ratings, scored = self._run(
            estimate_ratings, self.ranker, queries, asked, info.biases, info.scale
        )
        return pl.DataFrame([user, item, pl.Series("prediction", ratings), source_column(scored)])

    @check_keywords()
    def segments(self) -> pl.DataFrame:
        """Each user's segment (-1 for none), and whether that has its `own` ranker. It is empty
        if the pipeline has no segmenter."""
        user_segments = Capabilities(self.ranker).user_segments
        if not (found := user_segments and user_segments()):
            return pl.DataFrame(schema={"user": pl.String, "segment": pl.Int32, "own": pl.Boolean})
        users = self.data.active_users
        return pl.DataFrame(
            {"user": self.info.users.ids[users], "segment": found[0][users], "own": found[1][users]}
        )

    @check_keywords()
    def save(self, folder: str | PathLike[str], files: Mapping[str, str] | None = None) -> None:
        """Write a folder that serves on its own. An earlier model there is replaced, with its
        files.

        Args:
            folder: A new or empty folder, or an earlier model's.
            files: Texts to keep beside the manifest, by file name.
        """
        texts = {**self.files, **(files or {})}
        persistence.save_fields(
            Path(folder), self.ranker, self.plan, self.info, self.histories, self.metadata, texts
        )

    def _recommend_batches(
        self, users: Any, k: int, history: Any, reasons: bool, choice: Choice
    ) -> Iterator[pl.DataFrame]:
        request = Request.of(self.info, self.histories, users, history, choice.reading)
        work, ids = (
            partial(self._list_batch, request, self._diversifier(k, choice), reasons),
            request.users,
        )
        unknown, empty = list[str](), list[str]()
        for lists, batch_unknown, batch_empty in map_jobs(
            work, [ids[rows] for rows in batches(len(ids))]
        ):
            unknown += batch_unknown
            empty += batch_empty
            yield lists
        warn_of_unknown(unknown, len(ids))
        if empty:
            warn(
                f"{len(empty):,} of {len(ids):,} users get an empty list ({first_few(empty)}): "
                "every item is filtered out or already seen."
            )

    def _list_batch(
        self, request: Request, diversifier: Diversifier, reasons: bool, ids: pl.Series, _: Progress
    ) -> tuple[pl.DataFrame, list[str], list[str]]:
        """The lists, the users who are unknown, and those whose list is empty."""
        queries = request.queries(ids)
        lists = diversifier.lists(partial(self._rank, self.metadata["repeats"]), queries)
        lengths = np.count_nonzero(lists.column >= 0, axis=1)
        explained = (
            self._run(reasons_for, self.ranker, self.info, queries, lists) if reasons else []
        )
        user = ids[np.repeat(np.arange(len(ids)), lengths)].alias("user")
        frame = pl.DataFrame([user, *list_columns(self.info.items, lists), *explained])
        return (
            frame,
            unknown_users(ids, queries),
            [] if lengths.all() else ids.filter(lengths == 0).to_list(),
        )

    def _rank(self, repeats: bool, queries: Queries, k: int, allowed_items: Array) -> TopK:
        return self._run(rank, self.ranker, queries, k, allowed_items, repeats)

    def _run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call something that runs the plugins' code."""
        with reporting_missing_state(self.saved_with):
            return run_on(self.device, partial(function, *arguments))

    def _item_index(self, item: Any) -> int:
        if (index := int(self.info.items.index([item])[0])) < 0:
            raise RecfwError(f"The model has no item {item!r}; check the id.")
        return index

    def _diversifier(self, k: int, choice: Choice) -> Diversifier:
        check_list_length(k)
        allowed_items, caps = choice.resolve(self.info.items, self.info.listable)
        return Diversifier(
            k,
            allowed_items,
            caps,
            choice.diversity,
            self._item_cosine if choice.diversity else None,
        )

    @cached_property
    def _item_cosine(self) -> ItemCosine:
        return ItemCosine(self.data)


@check_keywords()
def load_model(folder: str | PathLike[str], device: Device = "auto") -> Model:
    """Open a saved model. Its plugins are found by name among the installed ones.

    Args:
        folder: The folder that `Model.save` wrote.
        device: "auto", "cpu" or "cuda".
    """
    return Model(**persistence.load_fields(Path(folder)), device=device)
