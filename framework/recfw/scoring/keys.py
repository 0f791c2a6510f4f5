"""Keys: a score and a position as one integer, which is larger the better the entry.

Among equal scores the lower position is better. Comparing two keys takes one instruction, and
NumPy sorts them with vector instructions.
"""

from typing import Any

import numpy as np

from recfw.data.arrays import Array
from recfw.runtime.kernels import kernel

LAST = 2**31 - 1  # the position of an empty slot, whose score is -inf
MAGNITUDE = 2**31 - 1  # a float32's bits apart from its sign
EMPTY = (int(np.float32(-np.inf).view(np.int32)) ^ MAGNITUDE) << 32
LOWEST = np.finfo(np.float32).min
STRIDE = 16  # scores that one vector instruction compares


def flip_negatives(bits: Any) -> Any:
    """Turns a float32's bits into an integer of the same order, and back."""
    return bits ^ ((bits >> 31) & MAGNITUDE)


_flip_negatives = kernel(flip_negatives)


def scores_of(keys: Array) -> Array:
    return flip_negatives((keys >> 32).astype(np.int32)).view(np.float32)


def positions_of(keys: Array) -> Array:
    return LAST - keys.astype(np.int32)


def swap_halves(keys: Array) -> Array:
    """Keys that sort by position, the last one first. A second call undoes it."""
    return (keys << 32) | (keys.view(np.uint64) >> 32).view(np.int64)


@kernel
def key_of(score: Any, position: Any) -> Any:
    bits = np.float32(score + np.float32(0)).view(np.int32)  # both zeros get the same bits
    return (_flip_negatives(np.int64(bits)) << 32) + LAST - position


@kernel
def _score_of(key: Any) -> Any:
    return max(np.int32(_flip_negatives(key >> 32)).view(np.float32), LOWEST)


@kernel
def push_all(best: Array, values: Array, columns: Array, position_of: Array, pool: Array) -> None:
    """Keep the best of `best` and of these values, each at its column's position.

    NaN, -inf and negative positions are skipped. The worst of `best` is its first, and any empty
    slots come before the others. Contenders gather in `pool`, which is cut down when it is full.
    """
    k, count, worst = len(best), 0, _score_of(best[0])
    for key in best:
        pool[count] = key
        count += key != EMPTY
    before = count
    for start in range(0, len(values), STRIDE):
        stop, contenders = min(start + STRIDE, len(values)), 1
        if stop - start == STRIDE:
            contenders = 0
            for step in range(STRIDE):
                contenders += values[np.uint64(start + step)] >= worst
        if not contenders:
            continue
        for entry in range(np.uint64(start), np.uint64(stop)):
            if values[entry] >= worst:
                position = position_of[np.uint32(columns[entry])]
                pool[np.uint64(count)] = key_of(values[entry], position)
                count += position >= 0
        if count + STRIDE > len(pool):
            _select(pool, count, k)
            count, before, worst = k, -1, _score_of(pool[k - 1])
    if count == before:
        return
    if count >= k:
        _select(pool, count, k)
    for slot in range(min(count, k)):
        best[k - 1 - slot] = pool[slot]


@kernel
def pool_for(k: int) -> Array:
    return np.empty(2 * k + STRIDE, np.int64)


@kernel
def _select(keys: Array, count: int, k: int) -> None:
    """Quickselect: the k largest of the first `count` keys go first, and the least of them last."""
    low, high = 0, count - 1
    while low < high:
        middle = (low + high) // 2
        if (keys[low] < keys[middle]) == (keys[middle] < keys[high]):
            keys[middle], keys[high] = keys[high], keys[middle]
        elif (keys[middle] < keys[low]) == (keys[low] < keys[high]):
            keys[low], keys[high] = keys[high], keys[low]
        pivot, end = keys[high], low
        for at in range(np.uint64(low), np.uint64(high)):
            key = keys[at]
            keys[at], keys[np.uint64(end)] = keys[np.uint64(end)], key
            end += key > pivot
        keys[high], keys[end] = keys[end], pivot
        if end >= k - 1:
            high = end - 1
        if end <= k - 1:
            low = end + 1
