"""A fitted pipeline. Everything that goes in or comes out has the original ids."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from recfw.composition.plan import Plan
from recfw.data.arrays import Sparse
from recfw.data.blocks import BlockSource
from recfw.data.dataset import Dataset
from recfw.data.info import DatasetInfo
from recfw.data.queries import Pairs, timestamps_of
from recfw.data.vocabulary import find_sorted
from recfw.errors import RecfwError, first_few, warn
from recfw.inference.ranking import check_list_length
from recfw.inference.rating import estimate_ratings
from recfw.ingest.sources import required_block_source
from recfw.ingest.tables import load_pairs
from recfw.keywords import check_keywords
from recfw.model import persistence
from recfw.model.block_histories import BlockHistories, is_in_blocks
from recfw.model.choice import Choice
from recfw.model.frames import list_columns, source_column
from recfw.model.histories import Histories
from recfw.model.item_queries import (
    basket_cosines,
    best_items,
    best_users,
    similarities,
)
from recfw.model.lister import Lister, Writer
from recfw.model.listing import Listing
from recfw.model.merchandising import Merchandising
from recfw.model.request import Request, known_users, unknown_users, warn_of_unknown
from recfw.model.running import Runner
from recfw.roles.capabilities import Capabilities
from recfw.roles.loader import READING_OPTIONS
from recfw.roles.stages import Ranker
from recfw.runtime.devices import Device
from recfw.runtime.memory import require_memory
from recfw.saving.objects import SavedWith
from recfw.scoring.item_cosine import ItemCosine


@dataclass(frozen=True, repr=False)
class Model:
    """What `Pipeline.fit` and `load_model` return.

    Attributes:
        ranker: The fitted ranker, which holds any other stages.
        plan: The unfitted stages, each with its options, for `update`.
        info: The training set's vocabularies and statistics.
        histories: Where the users' events come from.
        metadata: How it was made: plugins, options, seed, goal, repeats, validation, notes,
            choices, curves, the time it was `fitted`, and its `version`.
        device: "auto", "cpu" or "cuda".
        files: The text files that were saved with it, by name.
        saved_with: For a loaded model, the versions of the plugins that saved it.
        merchandising: What `with_rules` worked out, or None.
    """

    ranker: Ranker
    plan: Plan
    info: DatasetInfo
    histories: Histories
    metadata: dict[str, Any]
    device: Device = "auto"
    files: Mapping[str, str] = field(default_factory=dict)
    saved_with: Mapping[str, SavedWith] = field(default_factory=dict)
    merchandising: Merchandising | None = None

    def __repr__(self) -> str:
        sizes = f"{len(self.info.users):,} users, {len(self.info.items):,} items"
        return f"Model({self.metadata['plugins']}: {sizes})"

    @property
    def data(self) -> Dataset:
        """The training set or, of one beyond the memory limit, a sample of its users."""
        return self.histories.training_set

    @property
    def has_stored_histories(self) -> bool:
        """Whether its events stay in the store or in a folder of blocks, and are not saved."""
        return isinstance(self.histories, BlockHistories)

    @property
    def history_source(self) -> BlockSource | None:
        """What such events are read from, or None if the model holds its own."""
        return self.histories.blocks.source if isinstance(self.histories, BlockHistories) else None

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
        recent: Any = None,
        repeats: bool | None = None,
        offset: int = 0,
        shown: Any = None,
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
            recent: Events that add to their users' histories for this call, in the same forms.
            repeats: Whether a list may hold items of the history. By default, as it was fitted.
            offset: How many entries to skip, for a later page.
            shown: Earlier lists, as a file or frame of users and items, for a rule of rotation.
            reasons: Add the columns `because`, an item of the history, and `reason`, a sentence.
            allow: List only these items: ids, or a file or frame of them.
            deny: Never list these items.
            where: Conditions on item attributes, such as "stock>0" or "category=tea|coffee".
            items: A table of today's item attributes, for `where` and `cap`, and of new items.
            cap: The most items with one value of an attribute, as in `{"category": 2}`.
            diversity: From 0 to 1, the penalty on an item for being like one above it.
            **reading: The reading options of `load`, for any files.
        """
        choice = Choice(allow, deny, where, items, cap or {}, diversity, reading)
        listing = self._listing(choice, k, offset, shown)
        parts = self._batches(users, history, recent, repeats, reasons, listing, reading)
        first = next(parts)
        if users is history is recent is None:
            size = first.estimated_size() * len(self.info.users) / max(first["user"].n_unique(), 1)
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
        recent: Any = None,
        repeats: bool | None = None,
        offset: int = 0,
        shown: Any = None,
        reasons: bool = False,
        allow: Any = None,
        deny: Any = None,
        where: str | Sequence[str] = (),
        items: Any = None,
        cap: Mapping[str, int] | None = None,
        diversity: float = 0.0,
        write: Writer | None = None,
        **reading: Any,
    ) -> Iterator[pl.DataFrame]:
        """The lists of `recommend`, for 10,000 users or one block at a time, so that they need not
        all fit in memory.

        Args:
            users, k, history, recent, repeats, offset, shown, reasons: As for `recommend`.
            allow, deny, where, items, cap, diversity, **reading: Likewise.
            write: Called with each batch's number and lists where they are made, as on a worker of
                a cluster. The frame that it returns is yielded in their place.
        """
        choice = Choice(allow, deny, where, items, cap or {}, diversity, reading)
        listing = self._listing(choice, k, offset, shown)
        return self._batches(users, history, recent, repeats, reasons, listing, reading, write)

    @check_keywords(READING_OPTIONS)
    def with_rules(self, rules: Any = None, items: Any = None, **reading: Any) -> Model:
        """A copy whose lists keep to merchandising rules, which are read once and not saved.

        Args:
            rules: A TOML file, or a dict of what it would hold. None for no rules.
            items: A table of today's item attributes and new items, in the place of the rules' own.
            **reading: The reading options of `load`, for that table.
        """
        from recfw.model.rules import load_rules

        loaded = None if rules is None else load_rules(rules)
        return replace(self, merchandising=Merchandising.of(self.info, loaded, items, reading))

    @check_keywords(READING_OPTIONS)
    def similar(
        self,
        item: Any,
        k: int = 10,
        *,
        together: bool = False,
        offset: int = 0,
        allow: Any = None,
        deny: Any = None,
        where: str | Sequence[str] = (),
        items: Any = None,
        cap: Mapping[str, int] | None = None,
        diversity: float = 0.0,
        **reading: Any,
    ) -> pl.DataFrame:
        """The items most like one item or a whole cart, by their users and their attributes.

        Args:
            item: The item's id, or several. A new one must be in `items`.
            k: The length of the list.
            together: List what shares orders with it instead, or else sessions or histories.
            offset, allow, deny, where, items, cap, diversity, **reading: As for `recommend`.
        """
        listing = self._listing(
            Choice(allow, deny, where, items, cap or {}, diversity, reading), k, offset
        )
        catalog = listing.merchandising.catalog
        ids = list(item) if isinstance(item, Iterable) and not isinstance(item, str) else [item]
        if not len(cart := np.unique((index := catalog.index(ids))[index >= 0])):
            raise RecfwError(f"The model has no item {ids[0] if ids else ids!r}; check the id.")
        if (index < 0).any():
            warn(f"The cart's unknown items are ignored: {first_few(np.array(ids)[index < 0])}.")
        scores = (
            basket_cosines(self.data, cart, len(catalog))
            if together
            else similarities(self.data, self._buyers, catalog, cart)
        )
        by_score = partial(best_items, scores, cart, 0 if together else catalog.n_known)
        nobody = self.info.queries(
            pl.Series([None], dtype=pl.String), pl.DataFrame(schema={"user": pl.Int32})
        )
        lists = listing.for_items(by_score, nobody)
        return pl.DataFrame(list_columns(catalog.table, lists, lists.scored, offset))

    @check_keywords()
    def audience(self, item: Any, k: int = 10) -> pl.DataFrame:
        """The users with the highest z-score for an item, among their own scores: user, rank,
        score.

        Args:
            item: The item's id.
            k: The number of users.
        """
        check_list_length(k)
        index, repeats = self._item_index(item), self.metadata["repeats"]
        work = partial(best_users, self._run, self.ranker, index, repeats, k)
        if is_in_blocks(self.histories):
            found = pl.concat(self.histories.by_block(lambda _, *block: work(*block)))
            found = found.sort(-pl.col("score"), "user").head(k)
        else:
            found = work(self.histories.get, known_users(self.info, self.histories))
        return found.select(
            "user", pl.int_range(1, len(found) + 1, dtype=pl.Int32).alias("rank"), "score"
        )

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
        user = info.users.normalize_ids(frame["user"])
        item = info.items.normalize_ids(frame["item"])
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
        if the pipeline has no segmenter, and has the sample's users if that learned from one."""
        user_segments = Capabilities(self.ranker).user_segments
        if not (found := user_segments and user_segments()):
            return pl.DataFrame(schema={"user": pl.String, "segment": pl.Int32, "own": pl.Boolean})
        if isinstance(self.histories, BlockHistories):
            ids = self.histories.fitted_users
            return pl.DataFrame({"user": ids, "segment": found[0], "own": found[1]})
        users = self.data.active_users
        return pl.DataFrame(
            {"user": self.info.users.ids[users], "segment": found[0][users], "own": found[1][users]}
        )

    @check_keywords()
    def with_histories_in(self, source: Any, options: Mapping[str, Any] | None = None) -> Model:
        """A copy that reads each history from a stored set when it is needed. It is saved without
        the events, and so opens quickly at any size.

        Args:
            source: The name of the stored set that it was fitted on, a folder of blocks, or a
                `BlockSource`.
            options: Options of loaders, such as `{"store.path": "shop.duckdb"}`.
        """
        found, own = required_block_source(source, options), self.histories
        histories = (
            own
            if isinstance(own, BlockHistories)
            else BlockHistories.instead_of(self.info, own.training_set)
        )
        histories = replace(histories, address=found.address, added=own.added)
        histories.source = found if found is source else None
        return replace(self, histories=histories)

    @check_keywords()
    def save(self, folder: str | PathLike[str], files: Mapping[str, str] | None = None) -> None:
        """Write a folder that serves on its own. An earlier model there is replaced, with its
        files, and kept for `rollback`.

        Args:
            folder: A new or empty folder, or an earlier model's.
            files: Texts to keep beside the manifest, by file name.
        """
        texts = {**self.files, **(files or {})}
        persistence.save_fields(
            Path(folder), self.ranker, self.plan, self.info, self.histories, self.metadata, texts
        )

    def _batches(
        self,
        users: Any,
        history: Any,
        recent: Any,
        repeats: bool | None,
        reasons: bool,
        listing: Listing,
        reading: Mapping[str, Any],
        write: Writer | None = None,
    ) -> Iterator[pl.DataFrame]:
        request = Request.of(self.info, self.histories, users, history, reading)
        request = request.with_recent(recent, is_everyone=users is None and history is None)
        repeats = self.metadata["repeats"] if repeats is None else repeats
        lister = Lister(self.ranker, self.info, self._run, listing, repeats, reasons, write)
        return lister.batches(request, is_everyone=users is history is recent is None)

    @property
    def _run(self) -> Runner:
        return Runner(self.device, self.saved_with)

    def _item_index(self, item: Any) -> int:
        if (index := int(self.info.items.index([item])[0])) < 0:
            raise RecfwError(f"The model has no item {item!r}; check the id.")
        return index

    def _listing(self, choice: Choice, k: int, offset: int, shown: Any = None) -> Listing:
        merchandising = (self.merchandising or self._without_rules).narrowed(choice)
        if shown is not None:
            if not (merchandising.rules and merchandising.rules.rotation):
                raise RecfwError("What was shown counts only under rules with a [rotation] table.")
            shown = load_pairs(shown, self.info, **choice.reading)
            shown = shown.with_columns(self.info.users.normalize_ids(shown["user"]))
        return Listing(
            merchandising, k, offset, self._item_cosine if merchandising.diversity else None, shown
        )

    @cached_property
    def _without_rules(self) -> Merchandising:
        return Merchandising.of(self.info, None, None, {})

    @cached_property
    def _buyers(self) -> Sparse:
        return self.data.seen.T.tocsr()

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
