"""Kernels and array tools that plugins share."""

from recfw.data.arrays import dense, offsets_of, pair_matrix, rows_of, with_values
from recfw.data.biases import Biases
from recfw.toolkit.kernels import in_parallel, kernel, thread_count, vector_kernel
from recfw.toolkit.memory import blocks, require_memory
from recfw.toolkit.products import dot_products, squared_norms, times_dense
from recfw.toolkit.selection import NO_TIE, Top, offer, top_k
from recfw.toolkit.signals import strengths
from recfw.toolkit.svd import randomized_svd

__all__ = [
    "NO_TIE",
    "Biases",
    "Top",
    "blocks",
    "dense",
    "dot_products",
    "in_parallel",
    "kernel",
    "offer",
    "offsets_of",
    "pair_matrix",
    "randomized_svd",
    "require_memory",
    "rows_of",
    "squared_norms",
    "strengths",
    "thread_count",
    "times_dense",
    "top_k",
    "vector_kernel",
    "with_values",
]
