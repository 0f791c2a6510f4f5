"""Kernels and array tools that plugins share. `recfw.toolkit.neural` adds the training loop."""

from recfw.data.arrays import (
    assemble_rows,
    batches,
    csr_arrays,
    offsets_of,
    pair_matrix,
    rows_of,
    scaled_rows,
    squared_norms,
    stable_order,
    unit_rows,
    with_values,
)
from recfw.data.biases import Biases
from recfw.data.blocks import block_events
from recfw.data.dataset import SIDE_TABLES
from recfw.data.event_types import EVENT_PATTERNS, event_kind, event_weights
from recfw.data.features import Features, words
from recfw.data.popularity import decay, decayed_popularity
from recfw.data.profile import by_period
from recfw.data.sales import Sales
from recfw.data.scan import joined_blocks
from recfw.data.titles import titles_of
from recfw.data.vocabulary import attribute_name
from recfw.data.wording import Wording, counted, sample_words, wording_of
from recfw.evaluation.metrics import parse_metric
from recfw.inference.batches import BatchScores, score_batches
from recfw.inference.explaining import explain
from recfw.inference.ranking import score_pairs, top_n
from recfw.ingest.appending import append_to_part
from recfw.ingest.encoding import clean_ids
from recfw.ingest.export import Scope
from recfw.ingest.filters import Condition, filter_conditions
from recfw.ingest.history import read_added, with_events
from recfw.ingest.overlap import equal_rows
from recfw.ingest.row_rules import mark_rejected
from recfw.ingest.sources import block_source, loader_for
from recfw.ingest.streaming import Stream
from recfw.plugins.options import describe_range
from recfw.runtime.devices import gpu_for
from recfw.runtime.kernels import kernel, vector_kernel
from recfw.runtime.memory import allowed_memory, blocks, max_events, require_memory
from recfw.runtime.openmp import openmp_conflict
from recfw.runtime.threads import in_parallel, map_threads, serial_blas
from recfw.saving.atomic import copy_permissions
from recfw.saving.precision import round_for_saving
from recfw.scoring.cooccurrence import summed_rows, top_k_products
from recfw.scoring.item_cosine import ItemCosine
from recfw.scoring.lookup import scores_at
from recfw.scoring.products import contributions, dot_products, times_dense
from recfw.scoring.scores import dense, dense_scores, growing_blocks, same_for_all
from recfw.scoring.selection import TopK, as_sparse, top_k, top_k_neighbors
from recfw.toolkit.behavior import baskets_back, steps_since, visit_starts
from recfw.toolkit.migration import rename_keys
from recfw.toolkit.sampling import unseen_items
from recfw.toolkit.segments import distinctive_items, typical_items
from recfw.toolkit.svd import embed, embed_rows, randomized_svd
from recfw.toolkit.weighting import (
    confidence,
    half_life_option,
    log_counts,
    resolve_half_life,
)
from recfw.toolkit.work import (
    default_rank,
    item_pairs,
    mean_history,
    neighbor_table_serving_work,
    neighbor_table_work,
    root_density,
    user_pairs,
)

__all__ = [
    "EVENT_PATTERNS",
    "SIDE_TABLES",
    "BatchScores",
    "Biases",
    "Condition",
    "Features",
    "ItemCosine",
    "Sales",
    "Scope",
    "Stream",
    "TopK",
    "Wording",
    "allowed_memory",
    "append_to_part",
    "as_sparse",
    "assemble_rows",
    "attribute_name",
    "baskets_back",
    "batches",
    "block_events",
    "block_source",
    "blocks",
    "by_period",
    "clean_ids",
    "confidence",
    "contributions",
    "copy_permissions",
    "counted",
    "csr_arrays",
    "decay",
    "decayed_popularity",
    "default_rank",
    "dense",
    "dense_scores",
    "describe_range",
    "distinctive_items",
    "dot_products",
    "embed",
    "embed_rows",
    "equal_rows",
    "event_kind",
    "event_weights",
    "explain",
    "filter_conditions",
    "gpu_for",
    "growing_blocks",
    "half_life_option",
    "in_parallel",
    "item_pairs",
    "joined_blocks",
    "kernel",
    "loader_for",
    "log_counts",
    "map_threads",
    "mark_rejected",
    "max_events",
    "mean_history",
    "neighbor_table_serving_work",
    "neighbor_table_work",
    "offsets_of",
    "openmp_conflict",
    "pair_matrix",
    "parse_metric",
    "randomized_svd",
    "read_added",
    "rename_keys",
    "require_memory",
    "resolve_half_life",
    "root_density",
    "round_for_saving",
    "rows_of",
    "same_for_all",
    "sample_words",
    "scaled_rows",
    "score_batches",
    "score_pairs",
    "scores_at",
    "serial_blas",
    "squared_norms",
    "stable_order",
    "steps_since",
    "summed_rows",
    "times_dense",
    "titles_of",
    "top_k",
    "top_k_neighbors",
    "top_k_products",
    "top_n",
    "typical_items",
    "unit_rows",
    "unseen_items",
    "user_pairs",
    "vector_kernel",
    "visit_starts",
    "with_events",
    "with_values",
    "wording_of",
    "words",
]
