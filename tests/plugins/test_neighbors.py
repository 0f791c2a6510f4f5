import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

import recfw
from recfw import Pipeline
from recfw.toolkit import dense
from samples import events, synthetic


def similarity(name, rows, kind="ratings", **options):
    plugin = recfw.create(name, options)
    plugin.fit(synthetic(kind), None)
    return dense(plugin.against(rows)(rows))


def cosine(x, y):
    return x @ y / np.sqrt(x @ x * (y @ y)) if x @ x * (y @ y) > 1e-9 else 0


def pearson(x, y):
    return cosine(x - x.mean(), y - y.mean()) if len(x) else 0


def msd(x, y):
    return 1 / (1 + np.mean((x - y) ** 2)) if len(x) else 0


def random_rows(seed):
    random = np.random.default_rng(seed)
    return (random.integers(1, 6, (9, 8)) * (random.random((9, 8)) < 0.5)).astype(np.float32)


@pytest.mark.parametrize("plain", [cosine, pearson, msd])
@given(st.integers(0, 1000))
def test_corated_similarities_agree_with_plain_ones(plain, seed):
    rows = random_rows(seed)
    shared = [[(x > 0) & (y > 0) for y in rows] for x in rows]
    expected = [
        [
            plain(x[both], y[both]) * both.sum() / (both.sum() + 2)
            for y, both in zip(rows, line, strict=True)
        ]
        for x, line in zip(rows, shared, strict=True)
    ]
    found = similarity(plain.__name__, csr_array(rows), corated=True, shrinkage=2)
    assert found == pytest.approx(np.array(expected), abs=1e-5)


@pytest.mark.parametrize("plain", [cosine, pearson])
@given(st.integers(0, 1000), st.sampled_from([np.asarray, csr_array]))
def test_similarities_of_whole_rows_agree_with_plain_ones(plain, seed, form):
    rows = random_rows(seed)
    expected = [[plain(x, y) for y in rows] for x in rows]
    assert similarity(plain.__name__, form(rows), "purchases") == pytest.approx(
        np.array(expected), abs=1e-4
    )


@pytest.mark.parametrize("raters", [3, None])
def test_user_knn_agrees_with_its_formulas(raters):
    data = synthetic(users=40, items=30)
    model = Pipeline("user-knn", {"user-knn.neighbors": 5, "user-knn.raters": raters}).fit(data)
    ratings, residuals = data.ratings.toarray(), data.biases.residuals(data.ratings).toarray()

    by_choice = np.array([0, *(cosine(ratings[0], row) for row in ratings[1:])])
    nearest = np.argsort(-by_choice)[:5]
    scores = dense(model.ranker.score(data.queries()))[0]
    assert scores == pytest.approx(
        by_choice[nearest] / np.sqrt((ratings > 0).sum(axis=1))[nearest] @ ratings[nearest],
        abs=1e-4,
    )

    by_taste = np.array([0, *(cosine(residuals[0], row) for row in residuals[1:])]).clip(0)
    asked = [(data.users.ids[0], item) for item in data.items.ids]
    baseline = data.biases.mean + data.biases.user(data.ratings)[0] + data.biases.item
    for item, estimate in enumerate(model.predict(asked)["prediction"]):
        weights = by_taste * (ratings[:, item] > 0)
        nearest = np.argsort(-weights)[:raters]
        offset = weights[nearest] @ residuals[nearest, item] / (weights[nearest].sum() + 1)
        assert estimate == pytest.approx(np.clip(baseline[item] + offset, 1, 5), abs=1e-4)


@given(st.integers(0, 1000))
def test_adjusted_cosine_takes_off_the_column_means(seed):
    rows = random_rows(seed)
    rated = rows > 0
    adjusted = (rows - rows.sum(axis=0) / rated.sum(axis=0).clip(1)) * rated
    expected = [
        [cosine(x * b, y * a) for y, b in zip(adjusted, rated, strict=True)]
        for x, a in zip(adjusted, rated, strict=True)
    ]
    assert similarity("adjusted-cosine", csr_array(rows), shrinkage=0) == pytest.approx(
        np.array(expected), abs=1e-4
    )
    centered = rows - rows.mean(axis=0)
    expected = [[cosine(x, y) for y in centered] for x in centered]
    assert similarity("adjusted-cosine", csr_array(rows), "purchases") == pytest.approx(
        np.array(expected), abs=1e-4
    )


def test_on_binary_rows_msd_is_jaccard_and_shrinkage_counts_shared_entries():
    rows = csr_array(np.float32([[1, 1, 1, 0], [0, 1, 1, 1]]))
    assert similarity("msd", rows, "purchases")[0, 1] == 2 / 4
    assert similarity("cosine", rows, "purchases", shrinkage=2)[0, 1] == pytest.approx(
        2 / 3 * 2 / 4
    )


def test_item_knn_agrees_with_its_formulas():
    data = synthetic(users=60, items=30)
    model = Pipeline("item-knn", {"item-knn.neighbors": 4, "item-knn.raters": 3}).fit(data)
    ratings, residuals = data.ratings.toarray(), data.biases.residuals(data.ratings).toarray()

    def similarities(users):
        return np.array([[cosine(x, y) for y in users.T] for x in users.T]) * (1 - np.eye(30))

    weights = similarities(ratings / np.sqrt((ratings > 0).sum(axis=1, keepdims=True)))
    weights *= weights >= np.sort(weights)[:, [-4]]
    assert dense(model.ranker.score(data.queries())) == pytest.approx(ratings @ weights, abs=1e-4)

    weights = similarities(residuals).clip(0) * (ratings[0] > 0)
    weights *= weights >= np.sort(weights)[:, [-3]]
    baseline = data.biases.mean + data.biases.user(data.ratings)[0] + data.biases.item
    expected = baseline + weights @ residuals[0] / (weights.sum(axis=1) + 0.3)
    found = model.predict([(data.users.ids[0], item) for item in data.items.ids])["prediction"]
    assert found.to_numpy() == pytest.approx(expected.clip(1, 5), abs=1e-4)


@pytest.mark.parametrize("ranker", ["user-knn", "item-knn"])
@pytest.mark.parametrize("name", ["cosine", "pearson", "msd", "adjusted-cosine", "learned-metric"])
@pytest.mark.parametrize("kind", ["ratings", "purchases"])
def test_every_similarity_serves_both_rankers_in_blocks(name, ranker, kind, monkeypatch):
    pipeline = Pipeline(f"{name},{ranker}", {f"{ranker}.half_life": 60})
    whole = pipeline.fit(synthetic(kind)).recommend()
    monkeypatch.setattr("recfw.runtime.memory.BLOCK_CELLS", 20_000)
    in_blocks = pipeline.fit(synthetic(kind)).recommend()
    assert (whole["source"] == "model").mean() > 0.9
    assert in_blocks["score"].to_numpy() == pytest.approx(whole["score"].to_numpy(), rel=1e-3)


@pytest.mark.parametrize("ranker", ["user-knn", "item-knn"])
def test_decay_favors_what_goes_with_recent_events(ranker):
    rows = "u,old,2023-01-01 u,new,2024-01-01 a,old,2024-01-01 a,x,2024-01-01 b,new,2024-01-01 b,y,2024-01-01 c,old,2024-01-01 c,x,2024-01-01"
    models = (
        Pipeline(ranker, {f"{ranker}.half_life": days}).fit(events(rows, "user,item,date"))
        for days in (0, 30)
    )
    assert [model.recommend("u", k=1)["item"][0] for model in models] == ["x", "y"]


def test_items_without_evidence_are_marked_as_fallback():
    lists = Pipeline("item-knn").fit(events("u,a v,a v,b w,c")).recommend("u")
    assert lists.select("item", "source").rows() == [("b", "model"), ("c", "fallback")]


@pytest.mark.parametrize("repeats", [False, True])
def test_a_pruned_search_is_exact_until_an_item_has_too_many_users(monkeypatch, repeats):
    data = synthetic("purchases")

    def lists(exact):
        options = {"user-knn.exact": exact, "user-knn.neighbors": 1_000}
        return recfw.Pipeline("user-knn", options, repeats=repeats).fit(data).recommend()

    whole = lists(1_000)
    assert lists(1)["score"].to_numpy() == pytest.approx(whole["score"].to_numpy(), rel=1e-4)
    monkeypatch.setattr("recfw_neighbors.user_knn.USERS_PER_ITEM", 60)
    assert 0.6 < len(lists(1).join(whole, ["user", "item"])) / len(whole) < 0.99
