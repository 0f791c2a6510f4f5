"""The cosine similarity of items, from the users who have events with them."""

import numpy as np

from recfw.data.arrays import Array, csr_arrays, stable_order
from recfw.data.dataset import Dataset
from recfw.runtime.kernels import kernel
from recfw.runtime.threads import in_parallel


class ItemCosine:
    """The cosine between two items' sets of users."""

    def __init__(self, data: Dataset) -> None:
        self._order, self._n_users = data.popular_first, data.n_users
        self._ranks, self._sizes = np.argsort(self._order), np.maximum(data.popularity, 1)
        self._users = csr_arrays(data.seen.T.tocsr())[:2]

    def between(self, first: Array, second: Array) -> Array:
        """The cosine of each pair, or 0 where either item is -1 or new. A repeated pair is
        computed once."""
        first, second = np.broadcast_arrays(first, second)
        width = len(self._order)
        real = (np.minimum(first, second) >= 0) & (np.maximum(first, second) < width)
        ranks = self._ranks[first[real]], self._ranks[second[real]]
        # The more popular item leads, so that the one with fewer users is the one that is scanned.
        keys = np.minimum(*ranks) * width + np.maximum(*ranks)
        order = stable_order(keys)
        is_new = np.diff(keys[order], prepend=-1) != 0
        left, right = self._order[np.array(np.divmod(keys[order[is_new]], width))]
        shared, found = np.zeros(len(left)), np.empty(len(keys))
        in_parallel(_count_shared, len(left), left, right, *self._users, self._n_users, shared)
        shared /= np.sqrt(self._sizes[left] * self._sizes[right])
        found[order] = shared[np.cumsum(is_new) - 1]
        cosines = np.zeros(real.shape)
        cosines[real] = found
        return cosines


@kernel
def _count_shared(
    start: int,
    stop: int,
    left: Array,
    right: Array,
    offsets: Array,
    users: Array,
    n_users: int,
    shared: Array,
) -> None:
    """Pairs come by their `left`, so one item's users are marked once for all of its pairs."""
    marked = np.zeros(n_users, np.uint8)
    for pair in range(start, stop):
        own = users[offsets[left[pair]] : offsets[left[pair] + 1]]
        if pair == start or left[pair] != left[pair - 1]:
            marked[own] = 1
        count = 0
        for entry in range(np.uint64(offsets[right[pair]]), np.uint64(offsets[right[pair] + 1])):
            count += marked[np.uint32(users[entry])]
        shared[pair] = count
        if pair == stop - 1 or left[pair] != left[pair + 1]:
            marked[own] = 0
