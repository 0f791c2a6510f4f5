"""Takes new events into a fitted model."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from recfw.data.arrays import pair_matrix
from recfw.data.dataset import Dataset
from recfw.ingest.appending import append
from recfw.model.model import Model
from recfw.pipeline import Pipeline
from recfw.roles.stages import Change
from recfw.runtime.cluster import Progress, no_progress


def update(model: Model, source: Any, progress: Progress = no_progress, **reading: Any) -> Model:
    """A model that also knows the source's events, users and items. The given one is unchanged.

    Rankers with an `update` method carry on from their state, and the others are fitted anew.
    """
    metadata, old = model.metadata, model.data
    settings = {name: metadata[name] for name in ("seed", "goal", "repeats")}
    pipeline = Pipeline(metadata["plugins"], metadata["options"], device=model.device, **settings)
    data = append(old, source, **reading)
    if _same(old, data):  # so that a job that is run twice gives the same lists
        return replace(model, data=replace(old, ledger=data.ledger))
    context = pipeline.context(data, progress)
    context.choices.update(metadata["choices"])
    users, items = data.users.index(old.users.ids), data.items.index(old.items.ids)
    if min(users.min(), items.min()) < 0:  # withdrawn orders took some ids with them
        return pipeline.fit(data, progress, metadata["choices"])
    before = pair_matrix(
        users[old.user], items[old.item], np.nan_to_num(old.rating) + old.weight, data.shape
    )
    after = pair_matrix(data.user, data.item, np.nan_to_num(data.rating) + data.weight, data.shape)
    change = Change(users, items, np.flatnonzero(np.diff((before != after).indptr)))
    return pipeline.model_of(pipeline.plan.update(model.ranker, data, change, context), context)


def _same(old: Dataset, new: Dataset) -> bool:
    tables = old.users.table.equals(new.users.table) and old.items.table.equals(new.items.table)
    sizes = len(old) == len(new) and len(old.returns) == len(new.returns)
    return sizes and tables and old.events.sort(pl.all()).equals(new.events.sort(pl.all()))
