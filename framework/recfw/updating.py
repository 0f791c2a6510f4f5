"""Takes new events into a fitted model, and people out of it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from recfw.data.arrays import pair_matrix
from recfw.data.blocks import Blocks
from recfw.data.dataset import Dataset
from recfw.errors import RecfwError
from recfw.ingest.appending import append
from recfw.ingest.filters import narrow
from recfw.ingest.listing import LISTING_RULES
from recfw.ingest.loading import in_memory, load_or_open
from recfw.ingest.suppression import SuppressionList
from recfw.keywords import check_keywords
from recfw.model.block_histories import BlockHistories, as_trained
from recfw.model.building import build_model
from recfw.model.histories import MemoryHistories
from recfw.model.model import Model
from recfw.roles.context import Change, Context, Validation
from recfw.roles.loader import READING_OPTIONS, Log
from recfw.runtime.cluster import Progress, no_progress
from recfw.saving.objects import reporting_missing_state


@check_keywords(READING_OPTIONS)
def update(
    model: Model,
    source: Any = None,
    progress: Progress = no_progress,
    *,
    items: Any = None,
    users: Any = None,
    options: Mapping[str, Any] | None = None,
    **reading: Any,
) -> Model:
    """A model that also knows a source's events, users and items.

    Rankers with an `update` method carry on from their state, and the others are fitted again. A
    model whose histories are in the store is fitted again on that set, and takes no other source.

    Args:
        model: The model, which is left unchanged.
        source: The new events, as anything that `load` reads. Those that it has count once.
            Events in `model.histories.added` are taken in too, also without a source.
        progress: Called with a short text at each step.
        items: A table of new or changed item attributes.
        users: A table of new or changed user attributes.
        options: Options of loaders.
        **reading: The reading options of `load`. By default, those of the training set.
    """
    if isinstance(own := model.histories, BlockHistories):
        name = own.address["source"]
        if (
            not (source is None or source is name or str(source) == name)
            or own.added is not None
            or not (items is users is None)
        ):
            raise RecfwError(
                f"This model's events are in {name!r}; add to that with `recfw data import "
                f"--append`, and then update with --data {name}."
            )
        return _fitted_on_source(model, own, True, progress)
    old, data = model.data, _with_added(model)
    source = Log(old.frame().clear()) if source is None else source
    data = append(data, source, items=items, users=users, options=options, **reading)
    if _same(old, data):  # so that a job that is run twice gives the same lists
        return replace(
            model, histories=MemoryHistories(model.info, replace(old, ledger=data.ledger))
        )
    return _fitted(model, data, _change(old, data), progress)


@check_keywords()
def forget(model: Model, users: Any, progress: Progress = no_progress) -> Model:
    """A model that is fitted again without some people, and that no update brings them back to.

    Args:
        model: The model, which is left unchanged. Save the result over its folder.
        users: An id, a list of ids, a `Path` or a frame with ids, or a `SuppressionList`.
        progress: Called with a short text at each step.
    """
    if isinstance(own := model.histories, BlockHistories):
        people = SuppressionList.of(model.info).with_users(users)
        info = replace(model.info, settings=people.carried_by(model.info.settings))
        if len(people.among(info.users.ids)):
            return _fitted_on_source(replace(model, info=info), own, False, progress)
        return replace(model, info=info, histories=replace(own, info=info))
    old = model.data
    data = SuppressionList.of(old).with_users(users).erase(_with_added(model))
    if not _same(old, data):
        return _fitted(model, data, None, progress)
    info = replace(model.info, settings=data.settings)
    return replace(model, info=info, histories=MemoryHistories(info, data))


def _fitted_on_source(model: Model, own: BlockHistories, grows: bool, progress: Progress) -> Model:
    """Anew, on the source of its histories, which stay there. Unless it `grows`, it takes only the
    events that it had."""
    settings, address = model.info.settings, own.blocks.source.address
    data = load_or_open(**address)
    if not grows:
        step = partial(as_trained, model.info, own.last_time)
        data = data.then(step) if isinstance(data, Blocks) else step(data).compact()
    # The set may have been imported with them, and then has no ratings left to binarize.
    done = (data.meta if isinstance(data, Blocks) else data).settings.get("filters", {})
    filters = {k: v for k, v in settings.get("filters", {}).items() if done.get(k) != v}
    data = SuppressionList.of(model.info).erase(data)
    data = in_memory(narrow(data, **filters))
    return _fitted(model, data, None, progress).with_histories_in(**address)


def _with_added(model: Model) -> Dataset:
    added = model.histories.added
    return model.data if added is None else append(model.data, Log(added))


def _fitted(model: Model, data: Dataset, change: Change | None, progress: Progress) -> Model:
    """With the model's settings and choices. Given a change, its rankers may carry on."""
    metadata = model.metadata
    settings = {name: metadata[name] for name in ("seed", "goal", "repeats")}
    settings["validation"] = Validation(**metadata.get("validation", {}))
    context = Context(
        data, progress=progress, device=model.device, choices={**metadata["choices"]}, **settings
    )
    with reporting_missing_state(model.saved_with):
        if change:
            ranker = model.plan.update(model.ranker, data, change, context)
        else:
            ranker = model.plan.fit(data, context)
    built = build_model(metadata["plugins"], model.plan, ranker, context)
    return replace(built, metadata=metadata | built.metadata, files=model.files)


def _change(old: Dataset, new: Dataset) -> Change | None:
    """None if an id is gone, as when an order was withdrawn."""
    users, items = new.users.index(old.users.ids), new.items.index(old.items.ids)
    if min(users.min(), items.min()) < 0:
        return None
    before = pair_matrix(
        users[old.user], items[old.item], np.nan_to_num(old.rating) + old.weight, new.shape
    )
    after = pair_matrix(new.user, new.item, np.nan_to_num(new.rating) + new.weight, new.shape)
    return Change(users, items, np.flatnonzero(np.diff((before != after).indptr)))


def _same(old: Dataset, new: Dataset) -> bool:
    tables = old.users.table.equals(new.users.table) and old.items.table.equals(new.items.table)
    sizes = all(len(table) == len(new.tables[name]) for name, table in old.tables.items())
    tables &= all(old.settings.get(name) == new.settings.get(name) for name in LISTING_RULES)
    return sizes and tables and old.events.sort(pl.all()).equals(new.events.sort(pl.all()))
