"""What each item of a history contributes to a score, for any fitted ranker."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from recfw.data.arrays import (
    Array,
    Sparse,
    assemble_rows,
    offsets_of,
    pair_matrix,
    spans,
)
from recfw.data.queries import Pairs, Queries
from recfw.inference.batches import follow_routes
from recfw.inference.ranking import score_pairs
from recfw.roles.capabilities import Capabilities
from recfw.roles.stages import Ranker
from recfw.runtime.memory import blocks

MAX_ITEMS = 40  # a history's latest items that are tried
TOLERANCE = 1e-6  # a change this small, relative to the score, is float32 rounding


def explain(ranker: Ranker, queries: Queries, pairs: Pairs) -> Sparse:
    """Pairs by items: the ranker's own `explain`, or else an estimate from its scores."""
    parts = []
    for [leaf], rows in follow_routes([ranker], queries):
        positions, batch_pairs = pairs.within(rows)
        if len(positions):
            method = Capabilities(leaf).explain or partial(_from_single_items, leaf)
            parts.append((positions, Sparse(method(queries.take(rows), batch_pairs))))
    return assemble_rows(parts, queries.n_items)


def _from_single_items(ranker: Ranker, queries: Queries, pairs: Pairs) -> Sparse:
    """What a history adds to an empty one's score, shared out by what each item adds on its own.

    That is exact for a sum over the history. An item is scored once however many histories have
    it, where leaving each one out would score every history many times.
    """
    entries, whole = [], score_pairs(ranker, queries, pairs)
    for rows in blocks(len(queries), 16 * MAX_ITEMS * (len(pairs) // len(queries) + 1)):
        positions, own = pairs.within(rows)
        singles, single, item, offsets = _single_items(queries.take(rows))
        counts = np.diff(offsets)[own.query]
        pair, entry = np.repeat(np.arange(len(own)), counts), spans(offsets[own.query], counts)
        asked = Pairs(single[entry], own.item[pair], own.timestamp[pair])
        scores, starts = score_pairs(ranker, singles, asked), offsets_of(counts)[:-1]
        # Where an empty history has no score, it counts as zero, or below any negative scores.
        floor = 2 * np.fmin(np.fmin.reduceat(scores, starts), 0)
        empty = np.where(np.isnan(scores[starts]), floor, scores[starts])
        gain = scores - empty[pair]
        kept = gain > TOLERANCE * np.abs(scores)
        pair, entry, gain = pair[kept], entry[kept], gain[kept]
        added = np.nan_to_num(whole[positions] - empty).clip(0)
        share = gain / np.bincount(pair, gain, len(own))[pair]
        entries.append((positions[pair], item[entry], share * added[pair]))
    pair, item, values = map(np.concatenate, zip(*entries, strict=True))
    return pair_matrix(pair, item, values, (len(pairs), queries.n_items))


def _single_items(queries: Queries) -> tuple[Queries, Array, Array, Array]:
    """Distinct histories of one event or none, and each query's entries: the empty one first.

    Returns those histories, each entry's position among them and its item, and their offsets.
    """
    events, own = queries.events, pl.col("row")
    kept = [name for name in ("item", "rating", "event", "weight") if name in events]
    latest = events.select(kept).with_columns(row=queries.row).reverse()
    heaviest = pl.col("weight").arg_max().fill_null(0) if "weight" in events else 0
    latest = latest.group_by("row", "item", maintain_order=True).agg(pl.all().get(heaviest))
    latest = latest.filter(pl.int_range(pl.len()).over(own) < MAX_ITEMS)
    empty = pl.DataFrame({"row": np.arange(len(queries))})
    entries = pl.concat([empty, latest], how="diagonal_relaxed").sort(own, maintain_order=True)
    row = entries["row"].to_numpy()
    marks = entries.select(kept).with_columns(as_of=queries.as_of[row]).hash_rows().to_numpy()
    _, first, single = np.unique(marks, return_index=True, return_inverse=True)
    has_event, as_of = entries["item"].is_not_null().to_numpy()[first], queries.as_of[row[first]]
    # All else about an event is the same, so that it does not depend on who else is in the batch.
    made = entries[first].with_columns(timestamp=as_of).filter(has_event)
    columns = (made[name] if name in made else pl.lit(1).alias(name) for name in events.columns)
    singles = replace(
        queries,
        events=made.with_columns(columns).select(events.columns).cast(events.schema),
        offsets=offsets_of(has_event),
        user=np.full(len(first), -1, np.int32),
        attributes=queries.attributes.clear(len(first)),
        as_of=as_of,
        hidden=None,
    )
    return singles, single, entries["item"].fill_null(-1).to_numpy(), offsets_of(np.bincount(row))
