import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from recfw import Product, RecfwError
from recfw.data.arrays import stable_order
from recfw.scoring import selection, tiling
from recfw.toolkit import (
    dense,
    dot_products,
    randomized_svd,
    require_memory,
    top_k,
)


@given(st.integers(0, 10_000), st.integers(1, 14), st.booleans())
def test_top_k_agrees_with_a_plain_sort(seed, k, sparse):
    random = np.random.default_rng(seed)
    scores = random.choice([-1, 0, 0, 1, 1, 2.5, np.nan], (40, 12)).astype(np.float32)
    excluded = random.random(scores.shape) < 0.3
    order = random.permutation(12)[: random.integers(1, 13)]
    top = top_k(csr_array(scores) if sparse else scores, k, order, csr_array(excluded))
    unscored = np.isnan(scores) | (sparse & (scores == 0))  # csr_array stores no zeros
    for row, values in enumerate(np.where(unscored, -9, scores)):
        expected = sorted((c for c in order if not excluded[row, c]), key=lambda c: -values[c])[:k]
        assert top.column[row].tolist() == expected + [-1] * (min(k, len(order)) - len(expected))
        assert top.scored[row, : len(expected)].tolist() == [not unscored[row, c] for c in expected]


@pytest.mark.parametrize("way", ["few rows", "tiles", "torch", "noting columns", "whole rows"])
@given(seed=st.integers(0, 10_000), k=st.integers(1, 60))
def test_the_best_of_a_product_are_those_of_its_block(way, seed, k):
    """Small whole numbers multiply exactly, and tie often."""
    random, n_rows = np.random.default_rng(seed), 5 if way == "few rows" else 300
    left = random.integers(-1, 3, (n_rows, 4)).astype(np.float32)
    right = (random.integers(-1, 3, (4, 50)) * random.integers(0, 4, 50) ** 2).astype(np.float32)
    order, excluded = random.permutation(50)[:45], csr_array(random.random((n_rows, 50)) < 0.2)
    if way in ("noting columns", "whole rows"):
        left, right = csr_array(abs(left)), csr_array(abs(right) * (random.random((4, 50)) < 0.3))
        if way == "noting columns":  # which is for rows that reach few of them
            right.resize(4, 5000), excluded.resize(n_rows, 5000)
        product, block = Product(left, right), left @ right
    else:
        left[0] = np.nan
        product, block = Product(left, right, np.array([3, 7])), left @ right
        block[:, [3, 7]] = np.nan
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiling, "TILE_COLUMNS", 8)
        if way == "torch":
            patch.setattr(selection, "gpu_for", lambda operations: "cpu")
        found, expected = (top_k(scores, k, order, excluded) for scores in (product, block))
    assert np.array_equal(found.column, expected.column)
    assert np.array_equal(found.score, expected.score)
    assert np.array_equal(found.scored, expected.scored)


@given(st.lists(st.integers(-(2**61), 2**61) | st.integers(0, 5), max_size=30), st.booleans())
def test_stable_order_is_a_stable_argsort(keys, rounded):
    keys = np.array(keys, np.int64) // 2**40 * 2**40 if rounded else np.array(keys, np.int64)
    assert stable_order(keys).tolist() == np.argsort(keys, kind="stable").tolist()


def test_sparse_dot_products_equal_dense_ones():
    rows = np.random.default_rng(0).integers(0, 3, (50, 20)).astype(np.float32)
    assert np.array_equal(
        dense(dot_products(csr_array(rows[:30]))(csr_array(rows))), rows @ rows[:30].T
    )


def test_randomized_svd_recovers_a_low_rank_matrix():
    random = np.random.default_rng(0)
    matrix = (random.normal(size=(60, 5)) @ random.normal(size=(5, 40))).astype(np.float32)
    values, components = randomized_svd(csr_array(matrix), 20, 1, seed=0)
    assert values == pytest.approx(np.linalg.svd(matrix)[1][:5], rel=1e-3)
    assert matrix @ components @ components.T == pytest.approx(matrix, abs=1e-2)


def test_a_job_that_cannot_fit_is_refused():
    with pytest.raises(RecfwError, match=r"needs about 1,000,000.0 GB.*ask for less"):
        require_memory(1e15, "It", "ask for less")


def test_a_product_takes_any_sparse_layout_and_refuses_what_it_cannot_multiply():
    left, right = np.eye(2, 3), np.arange(9.0).reshape(3, 3)
    assert np.array_equal(
        dense(Product(csr_array(left).tocoo(), csr_array(right).tocsc())), left @ right
    )
    for factors in ((left, right[:2]), (csr_array(left), right), (left[0], right)):
        with pytest.raises(RecfwError, match="A Product"):
            Product(*factors)


def test_scores_whose_squares_underflow_are_still_ranked():
    scores = np.geomspace(1e-30, 1e-24, 3000, dtype=np.float32)[None]
    assert top_k(Product(np.ones((64, 1), np.float32), scores), 1).column[0] == [2999]
