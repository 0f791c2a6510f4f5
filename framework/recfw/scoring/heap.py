"""A bounded min-heap of a row's best entries, in two arrays: scores and positions.

The root is the worst entry: the lowest score and, among equal scores, the highest position.
"""

from typing import Any

import numpy as np

from recfw.data.arrays import Array
from recfw.runtime.kernels import kernel

EMPTY = np.iinfo(np.int32).max  # the position of an empty slot, whose score is -inf
LOWEST = np.finfo(np.float32).min
STRIDE = 16  # scores that one vector instruction compares


@kernel
def heap_push(scores: Array, positions: Array, score: Any, position: Any) -> None:
    """Replace the root with this entry, unless the root is better."""
    if score < scores[0] or (score == scores[0] and position > positions[0]):
        return
    at, last = 0, len(scores) - 1
    while 2 * at < last:
        left, right = 2 * at + 1, min(2 * at + 2, last)
        child = left + (
            (scores[right] < scores[left])
            | ((scores[right] == scores[left]) & (positions[right] > positions[left]))
        )
        if score < scores[child] or (score == scores[child] and position > positions[child]):
            break
        scores[at], positions[at] = scores[child], positions[child]
        at = child
    scores[at], positions[at] = score, position


@kernel
def heap_push_all(
    scores: Array, positions: Array, values: Array, columns: Array, position_of: Array
) -> None:
    """Push each value at its column's position. NaN, -inf and negative positions are skipped."""
    worst, start = max(scores[0], LOWEST), 0
    while start < len(values):
        stop = min(start + STRIDE, len(values))
        contenders = 1
        if stop - start == STRIDE:
            contenders = 0
            for step in range(STRIDE):
                contenders += values[np.uint64(start + step)] >= worst
        if contenders:
            for entry in range(np.uint64(start), np.uint64(stop)):
                value = values[entry]
                if value >= worst and position_of[np.uint32(columns[entry])] >= 0:
                    heap_push(scores, positions, value, position_of[np.uint32(columns[entry])])
                    worst = max(scores[0], LOWEST)
        start = stop


@kernel
def sort_heap(scores: Array, positions: Array) -> None:
    """Sort a heap in place, best first."""
    for end in range(len(scores) - 1, 0, -1):
        score, position = scores[end], positions[end]
        scores[end], positions[end] = scores[0], positions[0]
        scores[0], positions[0] = -np.inf, EMPTY
        heap_push(scores[:end], positions[:end], score, position)
