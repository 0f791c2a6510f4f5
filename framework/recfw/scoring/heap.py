"""A row's best entries so far, in a heap. Its root is the lowest score, then the highest tie."""

from typing import Any

import numpy as np

from recfw.data.arrays import Array
from recfw.runtime.kernels import kernel

EMPTY = np.iinfo(np.int32).max  # marks an empty place
STRIDE = 16  # scores that one vector instruction compares


@kernel
def heap_push(scores: Array, ties: Array, score: Any, tie: Any) -> None:
    if score < scores[0] or (score == scores[0] and tie > ties[0]):
        return
    at, last = 0, len(scores) - 1
    while 2 * at < last:
        left, right = 2 * at + 1, min(2 * at + 2, last)
        child = left + (
            (scores[right] < scores[left])
            | ((scores[right] == scores[left]) & (ties[right] > ties[left]))
        )
        if score < scores[child] or (score == scores[child] and tie > ties[child]):
            break
        scores[at], ties[at] = scores[child], ties[child]
        at = child
    scores[at], ties[at] = score, tie


@kernel
def heap_push_all(scores: Array, ties: Array, values: Array, columns: Array, places: Array) -> None:
    """Offers each value, with its column's place as the tie, unless that is negative."""
    floor, start = scores[0], 0
    while start < len(values):
        stop = min(start + STRIDE, len(values))
        reaching = 0
        if stop - start == STRIDE and floor > -np.inf:
            for step in range(STRIDE):
                reaching += values[np.uint64(start + step)] >= floor
        else:
            reaching = 1
        if reaching:
            for entry in range(np.uint64(start), np.uint64(stop)):
                value = values[entry]
                if not value < floor and places[np.uint32(columns[entry])] >= 0:
                    known = np.float32(-np.inf) if np.isnan(value) else value
                    heap_push(scores, ties, known, places[np.uint32(columns[entry])])
                    floor = scores[0]
        start = stop


@kernel
def sort_heap(scores: Array, ties: Array) -> None:
    """Turns a heap into a list, best first."""
    for end in range(len(scores) - 1, 0, -1):
        score, tie = scores[end], ties[end]
        scores[end], ties[end] = scores[0], ties[0]
        scores[0], ties[0] = -np.inf, EMPTY
        heap_push(scores[:end], ties[:end], score, tie)
