"""A fitted pipeline. Everything that goes in or comes out is in the user's own ids."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from recfw.composition.blend import Blend
from recfw.composition.per_segment import PerSegment
from recfw.data.arrays import Array, batches
from recfw.data.dataset import Dataset
from recfw.data.ledger import Ledger
from recfw.data.queries import Pairs, Queries
from recfw.errors import RecfwError, first_few, warn
from recfw.ingest.loading import load_following, load_pairs
from recfw.model import item_queries
from recfw.model.choice import Choice
from recfw.model.diversity import Diversifier
from recfw.model.inference import check_list_length, estimate, rank
from recfw.model.lookup import queries_for, times_of
from recfw.model.reasons import explain
from recfw.roles.stages import Ranker, predicts
from recfw.runtime.cluster import Progress, map_jobs
from recfw.runtime.devices import Device, on_device
from recfw.runtime.memory import require_memory
from recfw.saving.folder import read_model, write_model
from recfw.scoring.item_cosine import ItemCosine
from recfw.scoring.selection import Top, top_k

CLASSES = {"blend": Blend, "per-segment": PerSegment}


@dataclass(frozen=True, repr=False)
class Model:
    """`metadata` records how it was made: plugins, options, seed, goal, repeats and notes."""

    ranker: Ranker
    data: Dataset
    metadata: dict[str, Any]
    device: Device = "auto"

    def __repr__(self) -> str:
        return f"Model({self.metadata['plugins']} on {self.data})"

    @property
    def can_predict(self) -> bool:
        return self.data.has_ratings and predicts(self.ranker)

    def recommend(
        self,
        users: Any = None,
        k: int = 10,
        *,
        history: Any = None,
        reasons: bool = False,
        **keywords: Any,
    ) -> pl.DataFrame:
        """Lists with the columns user, item, rank, score, source, and title if there are titles.

        Without `users`, serves those in `history`, or else every known user. `history` is an event
        log that replaces its users' stored events. Keywords are those of `Choice` and `Reading`.
        """
        parts = self.recommend_in_batches(users, k, history=history, reasons=reasons, **keywords)
        first = next(parts)
        if users is None and history is None:
            size = first.estimated_size() * len(batches(self.data.n_users))
            require_memory(2 * size, "A frame of all lists", "use recommend_in_batches")
        return pl.concat([first, *parts])

    def recommend_in_batches(
        self,
        users: Any = None,
        k: int = 10,
        *,
        history: Any = None,
        reasons: bool = False,
        **keywords: Any,
    ) -> Iterator[pl.DataFrame]:
        """The same lists, for some thousands of users at a time, so that they need not all fit."""
        choice = Choice.of(keywords)
        given = self._history(history, choice.reading)
        ids = self._users(users, given)
        if users is not None or given is not None:
            self._warn_of_unknown(ids, given)
        work = partial(self._list_batch, given, self._resolve(k, choice), reasons)
        empty = []
        for lists, left_out in map_jobs(work, [ids[rows] for rows in batches(len(ids))]):
            empty += left_out
            yield lists
        if empty:
            warn(
                f"{len(empty):,} of {len(ids):,} users get an empty list ({first_few(empty)}): "
                "every item is filtered out or already seen."
            )

    def similar(
        self, item: Any, k: int = 10, *, together: bool = False, **keywords: Any
    ) -> pl.DataFrame:
        """What the model lists for someone who has only this item, or what is bought with it."""
        index = self._item(item)

        def in_baskets(queries: Queries, k: int, order: Array) -> Top:
            top = top_k(item_queries.together(self.data, index), k, order, queries.matrix)
            return top._replace(column=np.where(top.scored, top.column, -1))

        ranking = in_baskets if together else partial(self._rank, repeats=False)
        shape = self._resolve(k, Choice.of(keywords))
        return pl.DataFrame(
            self._columns(shape.lists(ranking, item_queries.single_item_query(self.data, index)))
        )

    def audience(self, item: Any, k: int = 10) -> pl.DataFrame:
        """The best users for an item: user, rank, and its score in deviations from their mean."""
        index, repeats = self._item(item), self.metadata["repeats"]
        with on_device(self.device):
            top = item_queries.audience(self.ranker, self.data, index, k, repeats)
        places = np.arange(1, top.column.size + 1, dtype=np.int32)
        return pl.DataFrame(
            {"user": self.data.users.ids[top.column[0]], "rank": places, "score": top.score[0]}
        )

    def predict(self, pairs: Any, *, history: Any = None, **reading: Any) -> pl.DataFrame:
        """Ratings for a table of pairs, in its order: user, item, prediction, source."""
        if not self.can_predict:
            cause = "ranks items only" if self.data.has_ratings else "was fitted without ratings"
            raise RecfwError(
                f"{self.metadata['plugins']} {cause}; use recommend instead of predict."
            )
        frame = load_pairs(pairs, self.data, **reading)
        user, item = (
            self.data.users.normalize_ids(frame["user"]),
            self.data.items.normalize_ids(frame["item"]),
        )
        ids = user.fill_null("").unique().sort()
        query = ids.search_sorted(user.fill_null("")).cast(pl.Int32).to_numpy()
        asked = Pairs(query, self.data.items.index(item), times_of(frame))
        if len(asked) and (asked.item < 0).all():
            warn(f"No item is known ({first_few(item)}); the ids may not match the model's.")
        given = self._history(history, reading)
        self._warn_of_unknown(ids, given)
        queries = queries_for(self.data, ids, given)
        with on_device(self.device):
            ratings, scored = estimate(self.ranker, self.data, queries, asked)
        return pl.DataFrame([user, item, pl.Series("prediction", ratings), _sources(scored)])

    def segments(self) -> pl.DataFrame:
        """Each user's segment (-1 for none), and whether it has a ranker of its own."""
        rankers = [self.ranker, *getattr(self.ranker, "rankers_", [])]
        holder = next((ranker for ranker in rankers if isinstance(ranker, PerSegment)), None)
        if holder is None:
            return pl.DataFrame(schema={"user": pl.String, "segment": pl.Int32, "own": pl.Boolean})
        users = self.data.active_users
        segments = holder.segments_[users]
        own = np.isin(segments, holder.fitted_[1:])
        return pl.DataFrame({"user": self.data.users.ids[users], "segment": segments, "own": own})

    def save(self, folder: str | PathLike[str], files: Mapping[str, str] | None = None) -> None:
        """Write a folder that serves on its own. `files` are texts to keep beside the manifest."""
        data = replace(self.data, ledger=Ledger(len(self.data)))
        metadata = {**self.metadata, "data_hash": self.data.hash}
        # Worked out from every event, which would be most of the time that one list takes.
        state = {"ranker": self.ranker, "data": data, "popularity": self.data.popularity}
        write_model(Path(folder), metadata, state, files or {}, CLASSES)

    def _history(self, source: Any, reading: Mapping[str, Any]) -> Dataset | None:
        if source is None:
            return None
        history = load_following(source, self.data, **reading)
        ids = history.items.ids.gather(history.active_items)
        if len(unknown := ids.filter(self.data.items.index(ids) < 0)):
            warn(
                f"{len(unknown):,} of the history's items are unknown and ignored: "
                f"{first_few(unknown)}."
            )
        return history

    def _users(self, users: Any, history: Dataset | None) -> pl.Series:
        if users is None:
            return (
                self.data.users.ids if history is None else history.users.ids[history.active_users]
            )
        several = isinstance(users, Iterable) and not isinstance(users, str)
        return self.data.users.normalize_ids(users if several else [users]).unique(
            maintain_order=True
        )

    def _warn_of_unknown(self, ids: pl.Series, history: Dataset | None) -> None:
        unknown = ids.filter(self.data.users.index(ids) < 0)
        if history is not None:
            unknown = unknown.filter(queries_for(self.data, unknown, history).lengths == 0)
        if len(unknown):
            doubt = " The ids may not match the model's." if len(unknown) == len(ids) else ""
            warn(
                f"{len(unknown):,} of {len(ids):,} users are unknown ({first_few(unknown)}) "
                f"and get the fallback.{doubt}"
            )

    def _item(self, item: Any) -> int:
        if (index := int(self.data.items.index([item])[0])) < 0:
            raise RecfwError(f"The model has no item {item!r}; check the id.")
        return index

    def _rank(self, queries: Queries, k: int, order: Array, repeats: bool | None = None) -> Top:
        repeats = self.metadata["repeats"] if repeats is None else repeats
        with on_device(self.device):
            return rank(self.ranker, queries, k, order, repeats)

    def _resolve(self, k: int, choice: Choice) -> Diversifier:
        check_list_length(k)
        order, caps = choice.resolve(self.data.items, self.data.popular_first)
        return Diversifier(
            k, order, caps, choice.diversity, self._item_cosine if choice.diversity else None
        )

    def _list_batch(
        self,
        history: Dataset | None,
        shape: Diversifier,
        reasons: bool,
        ids: pl.Series,
        _: Progress,
    ) -> tuple[pl.DataFrame, list[str]]:
        """The lists, and the users who get none."""
        queries = queries_for(self.data, ids, history)
        lists = shape.lists(self._rank, queries)
        lengths = np.count_nonzero(lists.column >= 0, axis=1)
        with on_device(self.device):
            explained = explain(self.ranker, self.data, queries, lists) if reasons else []
        user = ids.gather(np.repeat(np.arange(len(ids)), lengths)).alias("user")
        left_out = [] if lengths.all() else ids.filter(lengths == 0).to_list()
        return pl.DataFrame([user, *self._columns(lists), *explained]), left_out

    @cached_property
    def _item_cosine(self) -> ItemCosine:
        return ItemCosine(self.data)

    def _columns(self, lists: Top) -> list[pl.Series]:
        listed, table = lists.column >= 0, self.data.items.table
        items = pl.Series(lists.column[listed], dtype=pl.UInt32)
        return [
            self.data.items.ids.gather(items),
            pl.Series("rank", np.nonzero(listed)[1].astype(np.int32) + 1),
            pl.Series("score", lists.score[listed]),
            _sources(lists.scored[listed]),
            *([table["title"].gather(items)] if "title" in table else []),
        ]


def load_model(folder: str | PathLike[str], device: Device = "auto") -> Model:
    """Open a saved model. Its plugins are found by name among the installed ones."""
    metadata, state = read_model(Path(folder), CLASSES)
    vars(state["data"])["popularity"] = state["popularity"]
    return Model(state["ranker"], state["data"], metadata, device)


def _sources(scored: Array) -> pl.Series:
    return pl.Series("source", ["fallback", "model"]).gather(scored.astype(np.uint32))
