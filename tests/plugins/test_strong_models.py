"""Each against a few lines of plain NumPy."""

import zipfile

import numpy as np
import polars as pl
import pytest
from scipy.stats import truncnorm

import recfw
from recfw import Pipeline
from recfw.toolkit import dense
from recfw_factors.gaussian import solve_rows
from recfw_factors.ordinal import Levels, draw_within, moments_within
from recfw_itemwise import neighborhoods
from samples import events, real, synthetic


@pytest.fixture
def data():
    return recfw.load(synthetic(users=150, items=90).frame().select("user", "item"))


def fitted(name, data, settings=None, **options):
    return (
        Pipeline(name, {f"{name}.{k}": v for k, v in options.items()}, **settings or {})
        .fit(data)
        .ranker
    )


def test_ease(data):
    rows = data.matrix.toarray().astype(float)
    gram = rows.T @ (rows / np.sqrt(rows.sum(axis=1, keepdims=True)))
    inverse = np.linalg.inv(gram + np.diag(2 * gram.diagonal().mean() + 0.5 * gram.diagonal()))
    weights = np.eye(90) - inverse / inverse.diagonal()
    ranker = fitted("ease", data, regularization=2, dropout=0.5, discount=0.25)
    assert ranker.score(data.queries()) == pytest.approx(rows @ weights, abs=1e-4)


def test_ease_with_repeats_is_a_plain_ridge_regression(data):
    rows = data.matrix.toarray().astype(float)
    gram = rows.T @ rows
    weights = np.linalg.solve(gram + gram.diagonal().mean() * np.eye(90), gram)
    weights *= (rows.sum(axis=0)[:, None] / rows.sum(axis=0)) ** 0.3
    options = {"regularization": 1, "dropout": 0, "discount": 0, "beta": 0.3}
    ranker = fitted("ease", data, {"repeats": True}, **options)
    assert ranker.score(data.queries()) == pytest.approx(rows @ weights, abs=1e-4)


def test_chebycf(data):
    rows = data.matrix.toarray().astype(float)
    degrees = rows.sum(axis=0)
    normalized = rows / np.sqrt(rows.sum(axis=1, keepdims=True) * degrees)
    values, vectors = np.linalg.eigh(normalized.T @ normalized)
    roots, extrema = (np.cos((4 + h - np.arange(5)) * np.pi / (4 + 2 * h)) for h in (0.5, 0))
    heights = (1 - np.sign(extrema) * np.abs(extrema) ** 2) / 2
    response = np.polyval(np.polyfit(roots, heights, 4), 1 - 2 * values) + 0.3 * (
        np.arange(90) >= 87
    )
    expected = (rows * degrees**-0.4) @ (vectors * response) @ vectors.T * degrees**0.4
    ranker = fitted("chebycf", data, order=4, flatness=2, rank=3, low_pass=0.3, beta=0.4)
    assert ranker.score(data.queries()) == pytest.approx(expected, abs=2e-3)


def test_slist():
    data, unit = events("u,a u,b u,c v,c v,a"), np.eye(3)
    sets = np.array([[1, 1, 1] / np.sqrt(3), [1, 0, 1] / np.sqrt(2)])
    sources = np.array([unit[0], unit[1] + unit[0] / 2, unit[2]])
    targets = np.array([unit[1] + unit[2] / 2, unit[2], unit[0]])
    gram, cross = (0.6 * sets.T @ sets + 0.4 * sources.T @ right for right in (sources, targets))
    ranker = fitted("slist", data, regularization=2, together=0.6, ahead=1, behind=1)
    assert ranker.weights_ == pytest.approx(np.linalg.solve(gram + 2 * unit, cross), abs=1e-6)


def test_tifu_knn():
    data = events("u,a,1 u,b,2 u,a,3 u,c,3 v,a,4 v,c,4 w,b,5", "user,item,order")
    # u's latest two baskets are one group, and the first is the other.
    own = ((np.array([1, 0, 1]) + 0.5 * np.array([0, 1, 0])) / 2 + 0.8 * 0.25 * np.eye(3)[0]) / 2
    ranker = fitted(
        "tifu-knn", data, neighbors=1, own=0.7, groups=2, basket_decay=0.5, group_decay=0.8
    )
    nearest = min([1, 0, 1], [0, 1, 0], key=lambda other: np.linalg.norm(own - other))
    assert dense(ranker.score(data.queries()))[0] == pytest.approx(
        0.7 * own + 0.3 * np.array(nearest)
    )


@pytest.mark.parametrize("name", ["ease", "chebycf", "slist"])
def test_a_sparse_table_is_the_dense_one_as_far_as_its_neighborhoods_reach(data, name, monkeypatch):
    exact = fitted(name, data).weights_
    monkeypatch.setattr(neighborhoods, "GROUP", 16)
    assert fitted(name, data, items=1).weights_.toarray() == pytest.approx(exact, abs=1e-4)
    monkeypatch.setattr(neighborhoods, "SIZE", 60)
    monkeypatch.setattr(neighborhoods, "FULL_NEIGHBORS", 30)
    pruned = fitted(name, data, items=1, neighbors=30).weights_
    assert set(np.diff(pruned.indptr)) == {30}
    assert np.corrcoef(pruned.toarray().ravel(), exact.ravel())[0, 1] > 0.85


def test_tifu_knn_reaches_its_published_recall_on_tafeng():
    with zipfile.ZipFile(real("tafeng.zip")) as tables:
        past, future = (pl.read_csv(tables.read(f"{part}.csv")) for part in ("history", "future"))
    past = past.sort("user", "basket", maintain_order=True)
    past = past.select("user", "item", order=pl.format("{}-{}", "user", "basket"))
    lists = Pipeline("tifu-knn", goal="next", repeats=True).fit(past).recommend(k=10)
    found = future.select(pl.col("user", "item").cast(str)).join(lists, ["user", "item"], "left")
    recall = found.group_by("user").agg(pl.col("rank").is_not_null().mean())["rank"].mean()
    assert recall > 0.97 * 0.1251


def test_core_is_the_cosine_with_a_weighted_mean_of_the_history(data):
    ranker = fitted("core", data, rank=8, epochs=1, patience=0, temperature=0.2)
    weights, queries = ranker.weights_, data.queries(np.arange(1))
    weights["importance.weight"][:] = 0  # which leaves the distances
    vectors = weights["items.raw.embedding.weight"]
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    latest = queries.item[::-1][:20]
    mean = np.exp(10 * weights["by_distance"][: len(latest)]) @ vectors[latest]
    expected = vectors @ mean / np.linalg.norm(mean) / 0.2
    assert dense(ranker.score(queries))[0] == pytest.approx(expected, abs=1e-4)


def test_rp3beta(data):
    rows = data.matrix.toarray()
    walk = (rows / rows.sum(axis=0)).T ** 0.8 @ (rows / rows.sum(axis=1, keepdims=True)) ** 0.8
    weights = walk / rows.sum(axis=0) ** 0.4 * (1 - np.eye(90))
    found = dense(fitted("rp3beta", data, alpha=0.8, beta=0.4).score(data.queries()))
    assert found == pytest.approx(rows @ weights, abs=1e-5)


def test_transitions():
    data = events("u,a u,b u,c v,a v,b")
    forward = np.array([[0, 2, 0.5], [0, 0, 1], [0, 0, 0]])
    counts = forward + 0.5 * forward.T
    totals = counts.sum(axis=1, keepdims=True)
    weights = counts / (totals + np.median(totals) / 2) + 0.3 * np.eye(3)
    ranker = fitted(
        "transitions", data, {"repeats": True}, fading=1, backward=0.5, beta=0, bonus=0.3, focus=1
    )
    assert dense(ranker.score(data.queries()))[1] == pytest.approx(
        np.array([np.log2(1.5), 1, 0]) @ weights, abs=1e-6
    )


def test_ials_reaches_the_exact_solution_for_each_row_and_for_newcomers(data):
    ranker = fitted("ials", data, rank=6, epochs=60, unseen=0.2, regularization=0.02)
    rows = data.matrix.toarray()

    def solved(rows, other):
        systems = [
            other.T @ ((row + 0.2)[:, None] * other)
            + 0.02 * (row.sum() + 0.2 * len(other)) * np.eye(6)
            for row in rows
        ]
        return np.linalg.solve(systems, (rows @ other)[..., None])[..., 0]

    assert ranker.users_ == pytest.approx(solved(rows, ranker.items_), abs=5e-3)
    assert ranker.items_ == pytest.approx(solved(rows.T, ranker.users_), abs=2e-2)
    newcomers = recfw.Queries(**vars(data.queries()) | {"user": np.full(150, -1)})
    assert ranker.reduce(newcomers) == pytest.approx(solved(rows, ranker.items_), abs=1e-3)


def test_the_samplers_draws_have_the_posteriors_mean_and_covariance():
    random, draws = np.random.default_rng(0), 20_000
    other = random.normal(size=(5, 3))
    targets = random.normal(size=5)
    weights = random.random(5) + 0.5
    prior, mean = np.array([[2, 0.5, 0], [0.5, 1, 0], [0, 0, 3]]), np.array([1.0, 0, -1])
    covariance = np.linalg.inv(prior + other.T @ (weights[:, None] * other))
    tiled = (np.tile(part, draws) for part in (np.arange(5), targets, weights))
    vectors, fits = solve_rows(
        np.arange(draws + 1) * 5,
        *tiled,
        other,
        np.tile(mean, (draws, 1)),
        prior,
        random.normal(size=(draws, 3)),
    )
    assert vectors.mean(axis=0) == pytest.approx(
        covariance @ (prior @ mean + other.T @ (weights * targets)), abs=0.015
    )
    assert np.cov(vectors.T) == pytest.approx(covariance, abs=0.01)
    assert fits[:5] == pytest.approx(other @ vectors[0], abs=1e-5)


def test_ordinal_levels_agree_with_scipys_truncated_normal():
    levels = Levels.of(np.repeat([1.0, 2, 5], [1, 2, 7]))
    assert levels.expected(np.zeros(1), np.ones(1)) == pytest.approx(0.1 + 0.4 + 3.5)
    bounds = levels.bounds(np.tile([1.0, 2, 5], 20_000))
    means, precisions = np.full(60_000, -0.5, np.float32), np.full(60_000, 4, np.float32)
    exact = truncnorm(*((bound[:3] + 0.5) * 2 for bound in bounds), -0.5, 0.5).stats()
    draws = draw_within(bounds, means, precisions, np.random.default_rng(0)).reshape(-1, 3)
    for found in ((draws.mean(0), draws.var(0)), moments_within(bounds, means, precisions)):
        assert np.array(found)[:, :3] == pytest.approx(np.array(exact), abs=0.006)


@pytest.mark.parametrize("signal", ["factors", "moods", "attributes"])
def test_bayes_fm_comes_close_to_the_noise_floor(signal):
    random = np.random.default_rng(0)
    users, per_user = (2500, 3) if signal == "attributes" else (300, 40)
    user = np.repeat(np.arange(users), per_user)
    item = random.random((users, 80)).argsort()[:, :per_user].ravel()
    day, club = random.integers(3, size=len(user)), random.integers(2, size=users)
    clean = {
        "factors": (random.normal(size=(users, 2))[user] * random.normal(size=(80, 2))[item]).sum(
            axis=1
        ),
        "moods": random.normal(size=(users, 3))[user, day],
        "attributes": np.where(club[user] == item % 2, 1.0, -1.0),
    }[signal]
    rows = pl.DataFrame(
        {
            "user": user,
            "item": item,
            "rating": clean + random.normal(0, 0.3, len(user)),
            "timestamp": 1_700_000_000 + 86_400 * day,
        }
    )
    data = recfw.load(rows, users=pl.DataFrame({"user": np.arange(users), "club": club}))
    pipeline = Pipeline(
        "bayes-fm",
        {"bayes-fm.rank": 5, "bayes-fm.epochs": 80, "bayes-fm.implicit": 8},
        goal="rating",
    )
    figures = recfw.evaluate(pipeline, data, metrics=["rmse"]).metrics
    assert figures["bayes-fm"]["rmse"] < 0.38 < 0.7 < figures["bias"]["rmse"]


def test_an_ials_update_serves_new_users_and_items():
    old = Pipeline("ials", {"ials.rank": 6}).fit(synthetic("purchases"))
    fans = old.data.frame().filter(item="i000").with_columns(item=pl.lit("new"))
    lists = recfw.update(
        old, pl.concat([fans, fans.head(1).with_columns(user=pl.lit("zoe"))])
    ).recommend("zoe", k=3)
    assert lists["title"].str.starts_with("Garden").all() and set(lists["source"]) == {"model"}
