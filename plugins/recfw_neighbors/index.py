"""Approximate nearest users, from faiss's inverted file over vectors of one byte per component."""

from importlib.util import find_spec
from typing import Any

import numpy as np

from recfw import Array
from recfw.errors import needs_extra
from recfw.toolkit import TopK, openmp_conflict

CELLS_PER_ROOT = (
    3  # times the square root of the users; faiss advises 4 to 16, and this builds faster
)
SAMPLE_PER_CELL, KMEANS_STEPS = 40, 6  # faiss's own minimum sample, and a rough clustering


def index_obstacle() -> str | None:
    """Why faiss cannot be used here, if it cannot."""
    if not find_spec("faiss"):
        return "its index needs faiss, which comes with the 'index' extra"
    other = openmp_conflict("faiss")
    return other and f"on macOS, faiss can crash beside {other}"


def build_index(vectors: Array, seed: int) -> Array:
    """The index of these unit vectors, as bytes."""
    import faiss

    count, width = vectors.shape
    cells = max(min(int(CELLS_PER_ROOT * count**0.5), count // SAMPLE_PER_CELL), 1)
    index: Any = faiss.index_factory(width, f"IVF{cells},SQ8", faiss.METRIC_INNER_PRODUCT)
    index.cp.niter, index.cp.seed, index.cp.min_points_per_centroid = KMEANS_STEPS, seed % 2**31, 1
    index.train(vectors[np.random.default_rng(seed).permutation(count)[: SAMPLE_PER_CELL * cells]])
    index.add(vectors)
    return faiss.serialize_index(index)


def open_index(saved: Array, probes: int) -> Any:
    with needs_extra("index"):
        import faiss

    index: Any = faiss.deserialize_index(saved)
    index.nprobe = probes
    return index


def nearest(index: Any, vectors: Array, count: int, own: Array) -> TopK:
    """The most similar `count`, apart from each row's `own` position (-1 for none)."""
    scores, columns = index.search(np.ascontiguousarray(vectors, np.float32), count + 1)
    is_own = (columns == own[:, None]) & (columns >= 0)
    is_own[:, -1] |= ~is_own.any(axis=1)
    scores, columns = (found[~is_own].reshape(-1, count) for found in (scores, columns))
    return TopK(columns.astype(np.int32), scores, columns >= 0)
