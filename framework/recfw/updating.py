"""Takes new events into a fitted model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from recfw.data.arrays import pair_matrix
from recfw.data.dataset import SIDE_TABLES, Dataset
from recfw.ingest.appending import append
from recfw.ingest.listing import LISTING_RULES
from recfw.keywords import check_keywords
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

    Rankers with an `update` method carry on from their state, and the others are fitted again.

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
    old, added, metadata = model.data, model.histories.added, model.metadata
    data = old if added is None else append(old, Log(added))
    source = Log(old.frame().clear()) if source is None else source
    data = append(data, source, items=items, users=users, options=options, **reading)
    if _same(old, data):  # so that a job that is run twice gives the same lists
        return replace(
            model, histories=MemoryHistories(model.info, replace(old, ledger=data.ledger))
        )
    settings = {name: metadata[name] for name in ("seed", "goal", "repeats")}
    settings["validation"] = Validation(**metadata.get("validation", {}))
    context = Context(
        data, progress=progress, device=model.device, choices={**metadata["choices"]}, **settings
    )
    with reporting_missing_state(model.saved_with):
        if change := _change(old, data):
            ranker = model.plan.update(model.ranker, data, change, context)
        else:
            ranker = model.plan.fit(data, context)
    return replace(build_model(metadata["plugins"], model.plan, ranker, context), files=model.files)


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
    sizes = len(old) == len(new) and all(
        len(getattr(old, name)) == len(getattr(new, name)) for name in SIDE_TABLES
    )
    tables &= all(old.settings.get(name) == new.settings.get(name) for name in LISTING_RULES)
    return sizes and tables and old.events.sort(pl.all()).equals(new.events.sort(pl.all()))
