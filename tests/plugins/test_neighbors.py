import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

import recfw
from recfw import Pipeline
from recfw.toolkit import dense
from samples import ndcg, synthetic


def similarity(name, rows, kind="ratings", **options):
    plugin = recfw.create(name, options)
    plugin.fit(synthetic(kind), None)
    return dense(plugin.against(rows)(rows))


def cosine(x, y):
    return x @ y / np.sqrt(x @ x * (y @ y)) if x @ x * (y @ y) > 1e-9 else 0


def pearson(x, y):
    return cosine(x - x.mean(), y - y.mean()) if len(x) else 0


def random_rows(seed):
    random = np.random.default_rng(seed)
    return (random.integers(1, 6, (9, 8)) * (random.random((9, 8)) < 0.5)).astype(np.float32)


@pytest.mark.parametrize("plain", [cosine, pearson])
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
    assert scores == pytest.approx(by_choice[nearest] @ ratings[nearest], abs=1e-4)

    by_taste = np.array([0, *(cosine(residuals[0], row) for row in residuals[1:])]).clip(0)
    asked = [(data.users.ids[0], item) for item in data.items.ids]
    baseline = data.biases.mean + data.biases.user(data.ratings)[0] + data.biases.item
    for item, estimate in enumerate(model.predict(asked)["prediction"]):
        weights = by_taste * (ratings[:, item] > 0)
        nearest = np.argsort(-weights)[:raters]
        offset = weights[nearest] @ residuals[nearest, item] / (weights[nearest].sum() + 1)
        assert estimate == pytest.approx(np.clip(baseline[item] + offset, 1, 5), abs=1e-4)


@pytest.mark.parametrize("kind", ["ratings", "purchases"])
@pytest.mark.parametrize("plugins", ["cosine", "pearson", "hdbscan,rsvd,pearson"])
def test_planted_tastes_are_found_and_only_then(plugins, kind):
    assert ndcg(plugins, synthetic(kind)) > 1.4
    assert ndcg(plugins, synthetic(kind, loyalty=0)) < 1.2
