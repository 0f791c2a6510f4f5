"""The best entries of a product of dense factors, found exactly and yet without most of the work.

Columns are visited from the longest vector down, in tiles that fit the cache. Since p.q is at most
|p| |q|, a row is finished once that bound falls below its k-th score (Teflioudi et al. 2015).
"""

from typing import Any

import numpy as np

from recfw.data.arrays import Array, rows_of, squared_norms
from recfw.runtime.kernels import in_parallel, kernel, serial_blas
from recfw.runtime.memory import blocks
from recfw.scoring.heap import EMPTY, sort_heap
from recfw.scoring.scanning import Search, push_row
from recfw.scoring.scores import Product

TILE_ROWS, TILE_COLUMNS = 256, 1024
ROUNDING = 1.001  # of the bound


def search_tiles(product: Product, search: Search) -> None:
    left, right = (np.asarray(side, np.float32) for side in (product.left, product.right.T))
    lengths = _lengths(right)
    if product.unscored is not None:
        lengths[product.unscored] = np.nan
    columns = search.order[np.argsort(-lengths[search.order])]  # NaN comes last
    tiles: dict[int, Array] = {}  # gathered when a row first gets that far

    def tile_at(first: int) -> Array:
        if first not in tiles:
            own = columns[first : first + TILE_COLUMNS]
            tile = right[own]
            tile[np.isnan(lengths[own])] = np.nan
            tiles[first] = tile.T
        return tiles[first]

    def search_rows(start: int, stop: int) -> None:
        places = search.places.copy()
        for top in range(start, stop, TILE_ROWS):
            rows = np.arange(top, min(top + TILE_ROWS, stop))
            reach = ROUNDING * _lengths(left[rows])
            for first in range(0, len(columns), TILE_COLUMNS):
                bound = np.nan_to_num(reach * lengths[columns[first]], nan=-np.inf)
                going_on = search.best[rows, 0] <= bound
                if not going_on.any():
                    break
                rows, reach = rows[going_on], reach[going_on]
                own = columns[first : first + TILE_COLUMNS]
                _push_tile(rows, left[rows] @ tile_at(first), own, places, search)
        _sort_rows(start, stop, search)

    with serial_blas():
        in_parallel(search_rows, len(left), least=TILE_ROWS // 2)


def search_on_gpu(product: Product, search: Search, device: Any) -> None:
    """Scores every column. A score and its tie form one integer key, so the order is the CPU's."""
    import torch

    def tensor(array: Array, kind: Any = torch.int64) -> Any:
        return torch.tensor(np.ascontiguousarray(array), dtype=kind, device=device)

    order, hidden_places = search.order, search.places[search.hidden]
    right = tensor(product.right[:, order], torch.float32)
    hidden_rows = rows_of(search.hidden_offsets)
    if product.unscored is not None:
        right[:, tensor(np.flatnonzero(np.isin(order, product.unscored)))] = torch.nan
    earlier_wins, lowest = tensor(np.arange(len(order))[::-1]), torch.iinfo(torch.int64).min
    for rows in blocks(len(product.left), len(order) // 4):
        scores = tensor(product.left[rows], torch.float32) @ right
        scores = scores.masked_fill_(scores.isnan(), -torch.inf)
        bits = (scores + 0.0).view(torch.int32)  # without -0.0, which ties with 0.0
        keys = (bits ^ ((bits >> 31) & 0x7FFFFFFF)).long() * 2**32 + earlier_wins
        own = np.arange(*search.hidden_offsets[[rows[0], rows[-1] + 1]])
        own = own[hidden_places[own] >= 0]
        keys[tensor(hidden_rows[own] - rows[0]), tensor(hidden_places[own])] = lowest
        keys, places = keys.topk(search.best.shape[1])
        empty = keys == lowest
        search.best[rows] = scores.gather(1, places).masked_fill_(empty, -torch.inf).cpu().numpy()
        search.ties[rows] = places.masked_fill(empty, EMPTY).cpu().numpy()


def _lengths(vectors: Array) -> Array:
    """Never too short, also where the squares underflow."""
    return np.sqrt(squared_norms(vectors), dtype=np.float64) + 1e-18


@kernel
def _push_tile(rows: Array, tile: Array, columns: Array, places: Array, search: Search) -> None:
    for at in range(len(rows)):
        push_row(rows[at], tile[at], columns, places, search)


@kernel
def _sort_rows(start: int, stop: int, search: Search) -> None:
    for row in range(start, stop):
        sort_heap(search.best[row], search.ties[row])
