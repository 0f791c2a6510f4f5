"""Questions that start from an item."""

from dataclasses import replace

import numpy as np
import polars as pl

from recfw.composition.blend import standardize
from recfw.data.arrays import Array, Sparse, pair_matrix
from recfw.data.dataset import Dataset
from recfw.data.queries import Queries
from recfw.model.inference import dense_blocks
from recfw.roles.stages import Ranker
from recfw.scoring.selection import Top, top_k

SHRINKAGE = 2.0  # baskets; one chance meeting of two rare items is no pattern


def single_item_query(data: Dataset, item: int) -> Queries:
    """A newcomer whose whole history is that item, just now, with the top rating."""
    values = {"item": item, "rating": data.scale[1] if data.has_ratings else None}
    values["timestamp"] = data.events["timestamp"][-1] if "timestamp" in data.events else None
    nobody = data.queries(np.array([-1]))
    event = pl.DataFrame(
        [{name: values.get(name) for name in nobody.events.columns}], nobody.events.schema
    )
    return replace(nobody, events=event, offsets=np.array([0, 1]))


def together(data: Dataset, item: int) -> Sparse:
    """The cosine with every item over orders, or else sessions, or else whole histories."""
    keys = ["user", *[name for name in ("order", "session") if name in data.events][:1]]
    events = data.events.drop_nulls(keys).select(*keys, "item").unique()
    shared = events.join(events.filter(item=item), keys, "semi")["item"].to_numpy()
    counts, totals = (
        np.bincount(items, minlength=data.n_items) for items in (shared, events["item"].to_numpy())
    )
    others = np.flatnonzero(counts)
    cosines = counts[others] / (np.sqrt(totals[others] * totals[item]) + SHRINKAGE)
    return pair_matrix(np.zeros_like(others), others, cosines, (1, data.n_items))


def audience(ranker: Ranker, data: Dataset, item: int, k: int, repeats: bool) -> Top:
    """The users for whom the item stands out most among their own scores."""
    queries, appeal = data.queries(), np.full((1, data.n_users), np.nan, np.float32)
    for rows, batch, scores in dense_blocks(ranker, queries):
        standard, has_opinion = standardize(scores)
        wanted: Array = has_opinion[:, item] & (
            repeats | (batch.seen[:, [item]].toarray()[:, 0] == 0)
        )
        appeal[0, queries.user[rows]] = np.where(wanted, standard[:, item], np.nan)
    return top_k(appeal, k, np.flatnonzero(~np.isnan(appeal[0])))
