import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sklearn

import recfw
from fakes import Fixed
from recfw import Pipeline
from samples import events, frame, synthetic

CATALOG = "u,z v,a v,b v,c v,d v,e v,f w,a w,b"


def figures(truth, k=5, metrics=None):
    """The user u gets a, b, c, d, e, f in that order."""
    ranker = Fixed((6, 5, 4, 3, 2, 1, 0))
    result = recfw.evaluate(
        Pipeline(ranker), events(CATALOG), test=frame(truth), k=k, metrics=metrics
    )
    return result.metrics["fixed"]


def test_one_relevant_item_at_rank_one():
    found = figures("u,a")
    assert (found["precision@5"], found["recall@5"], found["ndcg@5"]) == (0.2, 1, 1)


def test_hits_at_ranks_two_and_four_with_one_item_outside_the_catalog():
    found = figures("u,b u,d u,new")
    assert found["recall@5"] == pytest.approx(2 / 3)
    assert found["mrr@5"] == 0.5
    assert found["map@5"] == pytest.approx((1 / 2 + 2 / 4) / 3)
    assert found["ndcg@5"] == pytest.approx((0.63093 + 0.43068) / (1 + 0.63093 + 0.5), abs=1e-5)
    assert figures("u,b u,d u,new", metrics=["auc"])["auc"] == pytest.approx(
        (3 / 4 + 2 / 4 + 0) / 3
    )


def test_coverage_diversity_and_novelty_by_hand():
    found = figures("u,a", k=3)
    assert found["coverage@3"] == pytest.approx(3 / 7)
    assert found["diversity@3"] == pytest.approx(1 - (1 + 2 / np.sqrt(2)) / 3)
    assert found["novelty@3"] == pytest.approx((2 * np.log2(3 / 2) + np.log2(3)) / 3)


@pytest.mark.parametrize(("gain", "expected"), [("binary", 1), ("linear", 0.797)])
def test_ndcg_gains(gain, expected):
    train = events("u,C,1 v,A,1 v,B,3", "user,item,rating")
    test, metric = frame("u,A,3 u,B,1", "user,item,rating"), recfw.create("ndcg", {"gain": gain})
    result = recfw.evaluate(
        Pipeline(Fixed((1, 2, 0))), train, test=test, k=2, relevant=1, metrics=[metric]
    )
    assert result.metrics["fixed"]["ndcg@2"] == pytest.approx(expected, abs=1e-3)


def test_a_user_without_a_list_counts_as_a_miss():
    result = recfw.evaluate(Pipeline("popular"), events("u,a v,a v,b"), test=frame("u,b v,new"))
    assert result.metrics["popular"]["hit_rate@10"] == 0.5


def test_metrics_agree_with_scikit_learn():
    [part] = recfw.split(synthetic(), "random")
    names = ["ndcg", "auc", "rmse", "mae"]
    result = recfw.evaluate(Pipeline("random"), synthetic(), split=[part], metrics=names)
    model, test = result.models["random"], part.test.frame()
    own = result.per_user.filter(pipeline="random", group="warm")
    lists = model.recommend(k=1000)
    for user in own.filter(metric="auc")["user"][:25]:
        listed = lists.filter(user=user)
        relevant = listed["item"].is_in(
            test.filter(pl.col("rating") >= 4, user=user)["item"].implode()
        )
        values = dict(own.filter(user=user).select("metric", "value").iter_rows())
        assert values["ndcg@10"] == pytest.approx(
            sklearn.ndcg_score([relevant], [listed["score"]], k=10)
        )
        assert values["auc"] == pytest.approx(sklearn.roc_auc_score(relevant, listed["score"]))
    both = test["rating"], model.predict(test)["prediction"]
    assert result.metrics["random"]["rmse"] == pytest.approx(sklearn.root_mean_squared_error(*both))
    assert result.metrics["random"]["mae"] == pytest.approx(sklearn.mean_absolute_error(*both))
