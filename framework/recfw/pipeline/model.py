"""A fitted pipeline. Everything that goes in or comes out is in the user's own ids."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from recfw.data.arrays import Array, Sparse
from recfw.data.dataset import Dataset
from recfw.data.ledger import Ledger
from recfw.data.loading import load_like, load_pairs
from recfw.data.queries import Pairs, Queries
from recfw.errors import RecfwError, some, warn
from recfw.pipeline import around_items
from recfw.pipeline.answers import estimate, rank
from recfw.pipeline.choice import Choice
from recfw.pipeline.lookup import queries_for, times_of
from recfw.pipeline.per_segment import PerSegment
from recfw.pipeline.reasons import explain
from recfw.pipeline.roles import Ranker, predicts
from recfw.pipeline.shaping import shaped
from recfw.saving.folder import read_model, write_model
from recfw.toolkit import Top, top_k, unit_rows


@dataclass(frozen=True, repr=False)
class Model:
    """`about` records how it was made: plugins, options, seed, goal, repeats and notes."""

    ranker: Ranker
    data: Dataset
    about: dict[str, Any]

    def __repr__(self) -> str:
        return f"Model({self.about['plugins']} on {self.data})"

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
        choice = Choice.of(keywords)
        given = self._history(history, choice.reading)
        ids = self._users(users, given)
        queries = self._queries(ids, given)
        lists = self._lists(
            queries, k, choice, partial(rank, self.ranker, repeats=self.about["repeats"])
        )
        lengths = np.count_nonzero(lists.column >= 0, axis=1)
        if not lengths.all():
            warn(
                f"{np.sum(lengths == 0):,} of {len(ids):,} users get an empty list "
                f"({some(ids.filter(lengths == 0))}): every item is filtered out or already seen."
            )
        explained = explain(self.ranker, self.data, queries, lists) if reasons else []
        user = ids.gather(np.repeat(np.arange(len(ids)), lengths)).alias("user")
        return pl.DataFrame([user, *self._columns(lists), *explained])

    def similar(
        self, item: Any, k: int = 10, *, together: bool = False, **keywords: Any
    ) -> pl.DataFrame:
        """What the model lists for someone who has only this item, or what is bought with it."""
        index = self._item(item)

        def in_baskets(queries: Queries, k: int, order: Array) -> Top:
            top = top_k(around_items.together(self.data, index), k, order, queries.matrix)
            return top._replace(column=np.where(top.scored, top.column, -1))

        ranking = in_baskets if together else partial(rank, self.ranker, repeats=False)
        return pl.DataFrame(
            self._columns(
                self._lists(around_items.fan_of(self.data, index), k, Choice.of(keywords), ranking)
            )
        )

    def audience(self, item: Any, k: int = 10) -> pl.DataFrame:
        """The best users for an item: user, rank, and its score in deviations from their mean."""
        top = around_items.audience(
            self.ranker, self.data, self._item(item), k, self.about["repeats"]
        )
        places = np.arange(1, top.column.size + 1, dtype=np.int32)
        return pl.DataFrame(
            {"user": self.data.users.ids[top.column[0]], "rank": places, "score": top.score[0]}
        )

    def predict(self, pairs: Any, *, history: Any = None, **reading: Any) -> pl.DataFrame:
        """Ratings for a table of pairs, in its order: user, item, prediction, source."""
        if not self.can_predict:
            cause = "ranks items only" if self.data.has_ratings else "was fitted without ratings"
            raise RecfwError(f"{self.about['plugins']} {cause}; use recommend instead of predict.")
        frame = load_pairs(pairs, self.data, **reading)
        user, item = self.data.users.spell(frame["user"]), self.data.items.spell(frame["item"])
        ids = user.fill_null("").unique().sort()
        query = ids.search_sorted(user.fill_null("")).cast(pl.Int32).to_numpy()
        asked = Pairs(query, self.data.items.index(item), times_of(frame))
        if len(asked) and (asked.item < 0).all():
            warn(f"None of the items is known ({some(item)}); the ids may not match the model's.")
        queries = self._queries(ids, self._history(history, reading))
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
        about = {**self.about, "data_hash": self.data.hash}
        write_model(Path(folder), about, {"ranker": self.ranker, "data": data}, files or {})

    def _history(self, source: Any, reading: Mapping[str, Any]) -> Dataset | None:
        if source is None:
            return None
        history = load_like(source, self.data, **reading)
        ids = history.items.ids.gather(history.active_items)
        if len(unknown := ids.filter(self.data.items.index(ids) < 0)):
            warn(
                f"{len(unknown):,} of the history's items are unknown and ignored: {some(unknown)}."
            )
        return history

    def _users(self, users: Any, history: Dataset | None) -> pl.Series:
        if users is None:
            return (
                self.data.users.ids if history is None else history.users.ids[history.active_users]
            )
        several = isinstance(users, Iterable) and not isinstance(users, str)
        return self.data.users.spell(users if several else [users]).unique(maintain_order=True)

    def _queries(self, ids: pl.Series, history: Dataset | None) -> Queries:
        queries = queries_for(self.data, ids, history)
        if len(unknown := ids.filter((queries.user < 0) & (queries.lengths == 0))):
            doubt = " The ids may not match the model's." if len(unknown) == len(ids) else ""
            warn(
                f"{len(unknown):,} of {len(ids):,} users are unknown ({some(unknown)}) "
                f"and get the fallback.{doubt}"
            )
        return queries

    def _item(self, item: Any) -> int:
        if (index := int(self.data.items.index([item])[0])) < 0:
            raise RecfwError(f"The model has no item {item!r}; check the id.")
        return index

    def _lists(self, queries: Queries, k: int, choice: Choice, ranking: Callable[..., Top]) -> Top:
        if not isinstance(k, Integral) or k < 1:
            raise RecfwError(f"k is {k}; ask for a whole number of items, at least one.")
        order, caps = choice.resolve(self.data.items, self.data.popular_first)
        if not caps and not choice.diversity:
            return ranking(queries, k, order)
        likeness = self._likeness if choice.diversity else None
        return shaped(
            lambda batch, size: ranking(batch, size, order),
            queries,
            k,
            caps,
            choice.diversity,
            likeness,
        )

    @cached_property
    def _likeness(self) -> Sparse:
        """Items are alike if they have the same users, as the diversity metric has it."""
        return unit_rows(self.data.seen.T.tocsr())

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


def load_model(folder: str | PathLike[str]) -> Model:
    """Open a saved model. Its plugins are found by name among the installed ones."""
    about, state = read_model(Path(folder))
    return Model(state["ranker"], state["data"], about)


def _sources(scored: Array) -> pl.Series:
    return pl.Series("source", ["fallback", "model"]).gather(scored.astype(np.uint32))
