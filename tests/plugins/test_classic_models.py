"""The baselines that reviewers expect, each against a plain reference."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import ElasticNet

import recfw
from recfw import Pipeline
from recfw.toolkit import dense, unseen_items
from recfw.toolkit.neural import SparseMatrix
from samples import events, frame, synthetic


@pytest.fixture
def data():
    return recfw.load(synthetic(users=150, items=60).frame().select("user", "item"))


def fitted(plugins, data, **settings):
    return Pipeline(plugins, **settings).fit(data).ranker


@pytest.mark.parametrize("items", [1, 100])
def test_slim_is_scikit_learns_elastic_net(data, items):
    rows, weights = (
        data.seen.toarray(),
        fitted(f"slim(l1=2,l2=30,tolerance=0.0002,items={items})", data).weights_,
    )
    for target in (0, 17, 59):
        net = ElasticNet(alpha=32 / 150, l1_ratio=2 / 32, positive=True, fit_intercept=False)
        net.fit(rows * (np.arange(60) != target), rows[:, target])
        assert weights.toarray()[:, target] == pytest.approx(net.coef_, abs=2e-3)


def test_the_published_ease_takes_no_notice_of_ratings_or_times():
    data = synthetic(users=150, items=60)
    rows = data.seen.toarray().astype(float)
    inverse = np.linalg.inv(rows.T @ rows + 40 * np.eye(60))
    ranker = fitted("ease(published=true,regularization=40)", data, goal="next")
    expected = rows @ (np.eye(60) - inverse / inverse.diagonal())
    assert ranker.score(data.queries()) == pytest.approx(expected, abs=1e-4)


def test_the_published_ials_solves_hu_korens_and_volinskys_equations():
    data = recfw.load(synthetic("purchases", users=150, items=60).frame().select("user", "item"))
    ranker = fitted("ials(published=true,rank=4,epochs=80,unseen=0.5,regularization=3)", data)
    counts, items = data.matrix.toarray(), ranker.items_
    assert counts.max() > 1
    for row, vector in zip(counts[:5], ranker.users_, strict=False):
        confidence = 1 + 2 * row
        system = items.T @ (confidence[:, None] * items) + 6 * np.eye(4)
        assert vector == pytest.approx(
            np.linalg.solve(system, confidence * (row > 0) @ items), abs=5e-3
        )


def test_the_published_bpr_has_no_bias_and_draws_one_negative(data):
    one, other = (fitted(f"bpr(published=true,rank=4,negatives={n})", data) for n in (1, 6))
    assert not one.users_[:, 4].any() and (one.items_ == other.items_).all()


def test_the_published_sasrec_sees_items_alone():
    rows = synthetic(users=60).frame()
    plugins = "sasrec(published=true,epochs=1,rank=8,patience=0)"
    lists = [Pipeline(plugins).fit(own).recommend() for own in (rows, rows.select("user", "item"))]
    assert lists[0]["item"].equals(lists[1]["item"])


def test_lightgcn_averages_over_the_graph_and_folds_a_newcomer_in(data, monkeypatch):
    vectors = np.random.default_rng(0).normal(size=(210, 4)).astype(np.float32)
    monkeypatch.setattr("recfw_factors.lightgcn.train", lambda *_: {"vectors": vectors})
    ranker, rows = fitted("lightgcn(rank=4,layers=2)", data), data.seen.toarray()
    links = np.block([[np.zeros((150, 150)), rows], [rows.T, np.zeros((60, 60))]])
    graph = links / np.sqrt(np.outer(links.sum(axis=1), links.sum(axis=1)))
    final = (vectors + graph @ vectors + graph @ graph @ vectors) / 3
    assert dense(ranker.score(data.queries())) == pytest.approx(
        final[:150] @ final[150:].T, abs=1e-4
    )
    newcomers = recfw.Queries(**vars(data.queries()) | {"user": np.full(150, -1)})
    expected = (final[:150] - vectors[:150] / 3) @ final[150:].T
    assert dense(ranker.score(newcomers)) == pytest.approx(expected, abs=1e-4)


def test_lightgcn_has_the_loss_and_the_gradient_of_plain_bpr(data):
    from recfw_factors.lightgcn import LightGcn, _graph

    random, ranker = np.random.default_rng(0), LightGcn(layers=1, regularization=0.1)
    vectors = torch.tensor(random.normal(size=(210, 4)), dtype=torch.float32, requires_grad=True)
    users, items = np.sort(random.integers(150, size=400)), random.integers(60, size=(400, 2))
    graph, nodes = _graph(data.seen), torch.tensor(np.c_[users, items + 150].T)
    ours = ranker._loss(vectors, SparseMatrix(graph, vectors.device), users, items, 150)
    user, seen, unseen = ((vectors + torch.tensor(graph.toarray()) @ vectors) / 2)[nodes]
    plain = torch.nn.functional.softplus((user * (unseen - seen)).sum(1)).mean()
    plain = plain + 0.05 * vectors[nodes].square().sum() / 400
    assert ours.item() == pytest.approx(plain.item(), rel=1e-4)
    assert torch.allclose(
        *(torch.autograd.grad(one, vectors)[0] for one in (ours, plain)), atol=1e-6
    )


def test_a_sparse_factor_has_the_dense_ones_gradient(data):
    right = torch.randn(60, 3, generator=torch.Generator().manual_seed(0), requires_grad=True)
    lefts = SparseMatrix(data.seen, torch.device("cpu")), torch.tensor(data.seen.toarray())
    ours, plain = (torch.autograd.grad((left @ right).square().sum(), right)[0] for left in lefts)
    assert torch.allclose(ours, plain, atol=1e-3)


def test_session_knn():
    model = Pipeline("session-knn(query_scale=1,neighbor_scale=2)", repeats=True).fit(
        events("s,a s,b s,c t,d t,a u,e")
    )
    lists = model.recommend(history=["a", "b"], k=4)
    first, second, step = (1 + np.exp(-1)) / 3**0.5, np.exp(-1) / 2**0.5, np.exp(-0.5)
    expected = {"a": first * step + second, "b": first, "c": first * step, "d": second * step}
    assert dict(lists["item", "score"].rows()) == pytest.approx(expected)


def test_repeat_last_lists_the_history_newest_first():
    model = Pipeline("repeat-last", repeats=True).fit(frame("u,a u,b u,c u,a u,b v,d"))
    assert model.recommend("u", 3)["item"].to_list() == ["b", "a", "c"]


def test_negatives_are_nearly_all_unseen(data):
    users, random = np.tile(np.arange(150), 20), np.random.default_rng(0)
    drawn = unseen_items(data.seen, users, data.active_items, random)
    assert data.seen[users, drawn].mean() < 0.1 * data.seen.mean() and len(set(drawn)) == 60
