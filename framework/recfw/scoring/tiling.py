"""Exact top-k search in a product of dense factors, with most of the work pruned.

Columns are visited in order of decreasing norm, in tiles that fit the cache. Since p.q is at most
|p| |q|, a row is finished once that bound falls below its k-th score (Teflioudi et al. 2015).
"""

from typing import Any

import numpy as np

from recfw.data.arrays import Array, rows_of, squared_norms
from recfw.runtime.kernels import kernel
from recfw.runtime.memory import blocks
from recfw.runtime.threads import in_parallel, serial_blas
from recfw.scoring.keys import EMPTY, LAST, LOWEST, flip_negatives, scores_of
from recfw.scoring.scanning import Scratch, Search, push_row, scratch_for
from recfw.scoring.scores import Product

TILE_ROWS, TILE_COLUMNS = 256, 1024  # 1 MiB of scores, which fits a core's L2 cache
SLACK = 1.001  # widens the bound, so that float32 rounding never prunes a true result


def search_tiles(product: Product, search: Search) -> None:
    """Find the best keys on the CPU."""
    left, right = (np.asarray(side, np.float32) for side in (product.left, product.right.T))
    norms = _norms(right)
    if product.unscored is not None:
        norms[product.unscored] = np.nan
    columns = search.order[np.argsort(-norms[search.order])]  # NaN comes last
    tiles: dict[int, Array] = {}  # gathered when a row first gets that far

    def tile_at(first: int) -> Array:
        if first not in tiles:
            tile_columns = columns[first : first + TILE_COLUMNS]
            tile = right[tile_columns]
            tile[np.isnan(norms[tile_columns])] = np.nan
            tiles[first] = tile.T
        return tiles[first]

    def search_rows(start: int, stop: int) -> None:
        scratch = scratch_for(search)
        for top in range(start, stop, TILE_ROWS):
            rows = np.arange(top, min(top + TILE_ROWS, stop))
            row_norms = SLACK * _norms(left[rows])
            for first in range(0, len(columns), TILE_COLUMNS):
                bound = np.nan_to_num(row_norms * norms[columns[first]], nan=-np.inf)
                active = np.maximum(scores_of(search.keys[rows, 0]), LOWEST) <= bound
                if not active.any():
                    break
                rows, row_norms = rows[active], row_norms[active]
                tile_columns = columns[first : first + TILE_COLUMNS]
                _push_tile(rows, left[rows] @ tile_at(first), tile_columns, scratch, search)

    with serial_blas():
        in_parallel(search_rows, len(left), least=TILE_ROWS // 2)


def search_on_gpu(product: Product, search: Search, device: Any) -> None:
    """Score every column. The keys are those of the CPU, so ties break alike."""
    import torch

    def tensor(array: Array, kind: Any = torch.int64) -> Any:
        return torch.tensor(np.ascontiguousarray(array), dtype=kind, device=device)

    order, excluded_positions = search.order, search.position_of[search.excluded]
    right = tensor(product.right[:, order], torch.float32)
    excluded_rows = rows_of(search.excluded_offsets)
    if product.unscored is not None:
        right[:, tensor(np.flatnonzero(np.isin(order, product.unscored)))] = torch.nan
    earlier_wins = tensor(LAST - np.arange(len(order)))
    for rows in blocks(len(product.left), len(order) // 4):
        scores = tensor(product.left[rows], torch.float32) @ right
        scores = scores.masked_fill_(scores.isnan(), -torch.inf)
        bits = (scores + 0.0).view(torch.int32)  # both zeros get the same bits
        keys = flip_negatives(bits).long() * 2**32 + earlier_wins
        entries = np.arange(*search.excluded_offsets[[rows[0], rows[-1] + 1]])
        entries = entries[excluded_positions[entries] >= 0]
        keys[tensor(excluded_rows[entries] - rows[0]), tensor(excluded_positions[entries])] = EMPTY
        search.keys[rows] = keys.topk(search.keys.shape[1]).values.flip(1).cpu().numpy()


def _norms(vectors: Array) -> Array:
    """Upper bounds on the rows' norms, also where the squares underflow."""
    return np.sqrt(squared_norms(vectors), dtype=np.float64) + 1e-18


@kernel
def _push_tile(rows: Array, tile: Array, columns: Array, scratch: Scratch, search: Search) -> None:
    for at in range(len(rows)):
        push_row(rows[at], tile[at], columns, scratch, search)
