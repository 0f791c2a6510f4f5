"""Kernels and array tools that plugins share. `recfw.toolkit.neural` adds the training loop."""

from recfw.data.arrays import (
    batches,
    offsets_of,
    pair_matrix,
    parts_of,
    rows_of,
    stable_order,
    with_values,
)
from recfw.data.biases import Biases
from recfw.data.meanings import event_kind, event_weights
from recfw.data.vocabulary import attribute_name
from recfw.toolkit.behavior import visit_starts
from recfw.toolkit.describing import titles_of, typical_items
from recfw.toolkit.devices import gpu_for
from recfw.toolkit.features import Features, embed, embed_rows, words
from recfw.toolkit.heap import NO_TIE, offer
from recfw.toolkit.kernels import in_parallel, kernel, serial_blas, thread_count, vector_kernel
from recfw.toolkit.likeness import Likeness
from recfw.toolkit.memory import blocks, require_memory
from recfw.toolkit.products import (
    dot_products,
    scaled_rows,
    shares,
    squared_norms,
    times_dense,
    unit_rows,
)
from recfw.toolkit.scores import alike_for_all, dense, growing_blocks
from recfw.toolkit.selection import Top, as_sparse, strongest_links, top_k
from recfw.toolkit.signals import (
    decay,
    half_life_option,
    preferences,
    recent_users,
    settled_half_life,
    strengths,
)
from recfw.toolkit.svd import randomized_svd

__all__ = [
    "NO_TIE",
    "Biases",
    "Features",
    "Likeness",
    "Top",
    "alike_for_all",
    "as_sparse",
    "attribute_name",
    "batches",
    "blocks",
    "decay",
    "dense",
    "dot_products",
    "embed",
    "embed_rows",
    "event_kind",
    "event_weights",
    "gpu_for",
    "growing_blocks",
    "half_life_option",
    "in_parallel",
    "kernel",
    "offer",
    "offsets_of",
    "pair_matrix",
    "parts_of",
    "preferences",
    "randomized_svd",
    "recent_users",
    "require_memory",
    "rows_of",
    "scaled_rows",
    "serial_blas",
    "settled_half_life",
    "shares",
    "squared_norms",
    "stable_order",
    "strengths",
    "strongest_links",
    "thread_count",
    "times_dense",
    "titles_of",
    "top_k",
    "typical_items",
    "unit_rows",
    "vector_kernel",
    "visit_starts",
    "with_values",
    "words",
]
