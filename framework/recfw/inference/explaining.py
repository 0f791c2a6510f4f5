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
    stable_order,
)
from recfw.data.queries import Pairs, Queries
from recfw.inference.batches import follow_routes
from recfw.inference.ranking import score_pairs
from recfw.roles.capabilities import Capabilities
from recfw.roles.stages import Ranker
from recfw.runtime.memory import blocks

MAX_REMOVED = 40  # a history's latest items that are tried; each costs one more scoring
TOLERANCE = 1e-6  # a change this small, relative to the score, is float32 rounding


def explain(ranker: Ranker, queries: Queries, pairs: Pairs) -> Sparse:
    """Pairs by items: the ranker's own `explain`, or else how far each removal lowers the score."""
    parts = []
    for [leaf], rows in follow_routes([ranker], queries):
        positions, batch_pairs = pairs.within(rows)
        if len(positions):
            method = Capabilities(leaf).explain or partial(_leave_one_out, leaf)
            parts.append((positions, Sparse(method(queries.take(rows), batch_pairs))))
    return assemble_rows(parts, queries.n_items)


def _leave_one_out(ranker: Ranker, queries: Queries, pairs: Pairs) -> Sparse:
    entries = []
    # A copied event takes about as much memory as 16 scores.
    for rows in blocks(len(queries), 16 * MAX_REMOVED * int(queries.lengths.mean() + 1)):
        positions, batch_pairs = pairs.within(rows)
        copies, removed, offsets = _without_each_item(queries.take(rows))
        counts = np.diff(offsets)[batch_pairs.query]
        pair, copy = (
            np.repeat(np.arange(len(batch_pairs)), counts),
            spans(offsets[batch_pairs.query], counts),
        )
        scores = score_pairs(
            ranker, copies, Pairs(copy, batch_pairs.item[pair], batch_pairs.timestamp[pair])
        )
        whole = scores[offsets_of(counts)[pair]]
        drop = np.where(np.isnan(scores), np.abs(whole), whole - scores)
        kept = np.abs(drop) > TOLERANCE * np.abs(whole)
        entries.append((positions[pair[kept]], removed[copy[kept]], drop[kept]))
    pair, item, drop = map(np.concatenate, zip(*entries, strict=True))
    return pair_matrix(pair, item, drop, (len(pairs), queries.n_items))


def _without_each_item(queries: Queries) -> tuple[Queries, Array, Array]:
    """For each query, a whole copy and then one without each of its latest items.

    Returns the copies, the item that each lacks (-1 for none), and where each query's copies start.
    """
    latest = (
        pl.DataFrame({"row": queries.row, "item": queries.item})
        .reverse()
        .unique(maintain_order=True)
    )
    latest = latest.filter(pl.int_range(pl.len()).over("row") < MAX_REMOVED)
    row = np.concatenate([np.arange(len(queries)), latest["row"]])
    order = stable_order(row)
    removed = np.concatenate([np.full(len(queries), -1), latest["item"]])[order]
    copies = queries.take(row[order])
    kept = copies.item != removed[copies.row]
    copies = replace(
        copies,
        events=copies.events.filter(kept),
        offsets=offsets_of(np.bincount(copies.row[kept], minlength=len(copies))),
        user=np.full(len(copies), -1, np.int32),
    )
    return copies, removed, offsets_of(np.bincount(row))
