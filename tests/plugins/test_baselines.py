import numpy as np
import polars as pl
import pytest

import recfw
from recfw import Pipeline
from samples import events, synthetic


def test_popular_counts_users_rather_than_events():
    model = Pipeline("popular").fit(events("a,x a,x a,x b,y c,y d,z"))
    assert model.recommend("d").select("item", "score").rows() == [("y", 2), ("x", 1)]


def test_bias_recovers_planted_biases():
    random = np.random.default_rng(0)
    user, item = np.divmod(np.arange(60 * 50), 50)
    clean = 3 + random.normal(size=60)[user] + random.normal(size=50)[item]
    rows = pl.DataFrame({"user": user, "item": item, "rating": clean + random.normal(0, 0.3, 3000)})
    estimates = Pipeline("bias").fit(rows.sample(fraction=0.5, seed=0)).predict(rows)["prediction"]
    assert np.sqrt(np.mean((estimates.to_numpy() - clean) ** 2)) < 0.12


def test_biases_vanish_when_ratings_are_noise():
    rows = synthetic().frame().with_columns(pl.col("rating").shuffle(seed=0))
    assert recfw.load(rows).biases.item.std() == pytest.approx(0, abs=0.06)


def test_random_follows_its_seed():
    lists = [Pipeline("random", seed=seed).fit(synthetic()).recommend() for seed in (1, 1, 2)]
    assert lists[0].equals(lists[1]) and not lists[0].equals(lists[2])


def test_synthetic_purchases_have_orders_repeats_and_a_long_tail():
    data = synthetic("purchases")
    orders = data.events.group_by("order").agg(pl.col("user", "timestamp").n_unique(), pl.len())
    assert orders["user"].max() == orders["timestamp"].max() == 1 and orders["len"].mean() > 2
    assert data.matrix.nnz < 0.8 * len(data)
    assert np.sort(data.popularity)[-40:].sum() > 0.4 * data.popularity.sum()


def test_trending_and_buy_again_halve_with_age():
    data = events("a,x,2024-01-01 b,x,2024-01-01 a,x,2024-01-11 a,y,2024-01-21", "user,item,date")
    for name, scores in (("trending", [0.75 + 0.25, 1]), ("buy-again", [0.75, 1])):
        model = Pipeline(name, {f"{name}.half_life": 10}, repeats=True).fit(data)
        assert model.recommend("a").sort("item")["score"].to_list() == scores


def test_svd_projects_onto_the_leading_components():
    data = synthetic(users=60, items=30)
    rows = data.matrix.toarray()
    leading = np.linalg.svd(rows)[2][:3]
    scores = Pipeline("svd", {"svd.rank": 3}).fit(data).ranker.score(data.queries()).toarray()
    assert scores == pytest.approx(rows @ leading.T @ leading, abs=0.02)
