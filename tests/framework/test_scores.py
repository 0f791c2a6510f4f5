"""Unscored items, candidates, and what the framework derives from each form of scores."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from fakes import Fixed, FromPairs, SparseRow
from recfw import ItemFilter, Pairs, Pipeline, Product
from recfw.scoring.lookup import look_up
from recfw.toolkit import BatchScores, dense_scores, score_pairs, top_k, top_n
from samples import events, synthetic

pytestmark = pytest.mark.filterwarnings("ignore::recfw.RecfwWarning")


def listed(plugins, k=5):
    model = Pipeline(plugins).fit(events("u,e v,a v,b v,c v,d w,d"))
    return model.recommend("u", k).select("item", "source").rows()


def test_minus_a_distance_is_a_score_alone_and_in_a_blend():
    nearest = Fixed((-0.0, -1, -2, -3, -4))
    assert listed(nearest, 1) == listed([nearest, nearest], 1) == [("a", "model")]


@pytest.mark.parametrize("scores", [{0: -3, 1: -1}, {0: -1, 1: -0.0}, {0: -1, 1: 0.0}])
def test_sparse_scores_of_any_sign_come_before_the_fallback(scores):
    expected = [("b", "model"), ("a", "model"), ("d", "fallback"), ("c", "fallback")]
    assert listed(SparseRow(scores)) == listed([SparseRow(scores), SparseRow(scores)]) == expected


@pytest.mark.parametrize("score", [-2, 0, 2])
def test_a_lone_sparse_score_counts_in_a_blend(score):
    assert listed([SparseRow({1: score}), SparseRow({})], 1) == [("b", "model")]


def test_an_item_that_a_sparse_ranker_passes_over_ranks_below_its_negative_ones():
    assert listed([SparseRow({0: -5, 1: -6}), SparseRow({0: 1, 1: 1, 2: 1})])[2] == ("c", "model")


def test_terms_that_cancel_are_a_score():
    product = Product(csr_array([[1.0, -1.0]]), csr_array([[2.0, 0, 0], [2.0, 3.0, 0]]))
    assert np.array_equal(dense_scores(product), [[0, -3, np.nan]], equal_nan=True)
    assert top_k(product, 3).scored.tolist() == [[True, True, False]]


@pytest.mark.parametrize("form", ["array", "sparse", "few factors", "factors", "short", "long"])
@given(seed=st.integers(0, 10_000))
def test_pair_scores_and_statistics_agree_with_the_dense_block(form, seed):
    random, width = np.random.default_rng(seed), 2_000 if form == "short" else 30
    left, right = (
        random.normal(size=(3 if form == "few factors" else 40, 4)),
        random.normal(size=(4, width)),
    )
    if form in ("short", "long", "sparse"):
        left, right = (
            left * (random.random(left.shape) < 0.6),
            right * (random.random(right.shape) < 8 / width),
        )
        expected = np.where((left != 0) @ (right != 0), left @ right, np.nan)
        scores = (
            csr_array(left @ right)
            if form == "sparse"
            else Product(csr_array(left), csr_array(right))
        )
        missing = 2 * np.nan_to_num(expected).min(axis=1, keepdims=True).clip(max=0)
    else:
        expected, missing = left @ right, np.nan
        expected[:, [2, 5]] = np.nan
        scores = expected if form == "array" else Product(left, right, np.array([2, 5]))
    row, column = np.sort(random.integers(len(left), size=50)), random.integers(width, size=50)
    values, stats = look_up(scores, row, column)
    filled = np.where(np.isnan(expected), missing, expected)
    assert np.allclose(values, expected[row, column], atol=1e-5, equal_nan=True)
    assert np.allclose(
        [stats.mean, stats.std], [np.nanmean(filled, 1), np.nanstd(filled, 1)], atol=1e-4
    )


@pytest.mark.parametrize(
    "plugins", ["item-knn,ials,popular", "popular,kmeans,rp3beta", "ease,buy-again"]
)
def test_a_blend_of_candidates_lists_what_its_dense_scores_would(plugins):
    data = synthetic("purchases", items=800)
    model, queries = Pipeline(plugins, repeats="buy-again" in plugins).fit(data), data.queries()
    allowed = ItemFilter(data.popular_first, queries.seen)
    found = top_n(model.ranker, queries, 10, allowed)
    everything = model.ranker.score(queries)
    assert np.allclose(found.score, np.take_along_axis(everything, found.column, 1), atol=1e-3)
    assert (
        np.mean(found.column == top_k(everything, 10, allowed.items, allowed.excluded).column)
        > 0.99
    )
    pairs = Pairs(np.array([7, 0, 7]), found.column[[7, 0, 7], [0, 1, 2]], queries.as_of[:3])
    assert np.allclose(
        score_pairs(model.ranker, queries, pairs), found.score[[7, 0, 7], [0, 1, 2]], atol=1e-3
    )


def test_a_blends_shorter_list_is_a_prefix_of_a_longer_one():
    model = Pipeline("random,ials").fit(synthetic(items=1500))
    longest = model.recommend("u001", 1500)
    assert longest["item"].is_unique().all() and longest["score"].is_sorted(descending=True)
    assert set(longest["source"]) == {"model"}
    for k in (3, 100, 101, 400, 401):
        assert model.recommend("u001", k).equals(longest.head(k))


@pytest.mark.parametrize("after", [[], ["item-knn"], ["item-knn", "rerank"]])
def test_a_ranker_with_top_n_and_score_pairs_is_never_asked_for_all_scores(after):
    class NoScore(FromPairs):
        def score(self, queries):
            raise AssertionError("score was called")

    @dataclass
    class OnlyScore(FromPairs):
        top_n = score_pairs = None

    data, asked = synthetic("purchases"), {"users": ["u001", "u002"], "reasons": True}
    quick, plain = (Pipeline([ranker, *after]).fit(data) for ranker in (NoScore(), OnlyScore()))
    for filters in ({}, {"allow": data.items.ids[-12:]}):  # which makes the framework ask again
        found, expected = (model.recommend(**asked, **filters) for model in (quick, plain))
        assert found.drop("score").equals(expected.drop("score"))
        assert np.allclose(found["score"], expected["score"], atol=1e-3)


def test_the_sampled_deviation_of_a_wide_catalog_is_close():
    data = synthetic("purchases", items=5_000)
    queries, ranker = data.queries(np.arange(5)), Pipeline(FromPairs()).fit(data).ranker
    _, stats = BatchScores(ranker, queries, 5).score_pairs_with_stats(
        np.zeros(0, int), np.zeros(0, int)
    )
    assert stats.std == pytest.approx(ranker.score(queries).std(axis=1), rel=0.1)


@pytest.mark.parametrize(
    "plugins", ["item-knn,ials,trending", "popular,kmeans,svd", "rp3beta,ials,rerank"]
)
def test_blends_of_sparse_and_factor_rankers_build_no_dense_block(plugins, monkeypatch):
    model = Pipeline(plugins).fit(synthetic("purchases", users=600))
    monkeypatch.setattr(Product, "toarray", None)
    monkeypatch.setattr("recfw.scoring.scores._multiply", None)
    monkeypatch.setattr("recfw.scoring.selection.MIN_TILED_ROWS", 1)
    assert len(model.recommend(k=5)) == 5 * 600


def test_a_ranker_that_returns_sparse_scores_is_still_asked_in_small_blocks(monkeypatch):
    sizes = []

    class Recording(SparseRow):
        def score(self, queries):
            sizes.append(len(queries))
            return super().score(queries)

    model = Pipeline(Recording({0: 1, 5: 2}), repeats=True).fit(synthetic())
    expected = model.recommend()
    monkeypatch.setattr("recfw.runtime.memory.BLOCK_CELLS", 30 * model.data.n_items)
    sizes.clear()
    assert model.recommend().equals(expected) and max(sizes) == 30
