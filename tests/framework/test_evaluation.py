from datetime import datetime

import numpy as np
import polars as pl
import pytest

import recfw
from fakes import Fixed
from recfw import Pipeline, RecfwError
from samples import events, frame, synthetic

METHODS = ["time", "random", "last", "kfold", "users"]


def pairs(data):
    return set(data.frame().select("user", "item").iter_rows())


@pytest.mark.parametrize("method", METHODS)
def test_a_split_shares_out_every_event(method):
    data = synthetic("purchases")
    for part in recfw.split(data, method):
        sides = [side.frame() for side in (part.train, part.test, part.history) if side]
        assert pl.concat(sides).sort(pl.all()).equals(data.frame().sort(pl.all()))


def test_the_goal_picks_the_split():
    described = [
        recfw.split(synthetic(), goal=goal)[0].description for goal in ("top", "next", "rating")
    ]
    assert ["events from" in described[0], "last" in described[1], "random" in described[2]] == [
        True
    ] * 3


def test_a_time_split_trains_on_the_past_and_never_cuts_an_order():
    data = events("a,x,1,o1 a,y,2,o2 b,x,3,o3 a,z,4,o2 b,y,5,o4", "user,item,timestamp,order")
    [part] = recfw.split(data, "time", cutoff=datetime(1970, 1, 1, 0, 0, 4))
    assert pairs(part.train) == {("a", "x"), ("b", "x")}
    [part] = recfw.split(synthetic(), "time")
    assert part.train.timestamp.max() < part.test.timestamp.min()
    assert len(part.test) / len(synthetic()) == pytest.approx(0.2, abs=0.001)


def test_leave_last_out_follows_time_and_spares_single_events():
    data = events("u,B,1700000030 u,A,1700000010 v,A,1700000020", "user,item,timestamp")
    assert pairs(recfw.split(data, "last")[0].test) == {("u", "B")}


def test_a_random_split_keeps_a_pair_on_one_side_whatever_the_row_order():
    rows = synthetic("purchases").frame().select("user", "item")
    [part], [other] = (recfw.split(recfw.load(r), "random") for r in (rows, rows.reverse()))
    assert not pairs(part.train) & pairs(part.test)
    assert pairs(part.test) == pairs(other.test)


def test_folds_test_each_pair_once():
    tested = [pairs(part.test) for part in recfw.split(synthetic(), "kfold", folds=3)]
    assert sum(map(len, tested)) == len(set.union(*tested)) == len(synthetic())


def test_held_out_users_are_served_from_their_histories():
    result = recfw.evaluate(Pipeline("cosine"), synthetic(), split="users")
    tested = set(result.per_user["user"])
    assert tested and not tested & set(result.models["cosine"].data.users.ids)
    assert result.metrics["cosine"]["ndcg@10"] > 2 * result.metrics["popular"]["ndcg@10"]


@pytest.mark.parametrize("plugins", ["hdbscan,rsvd,pearson", "random,popular,bias"])
def test_changing_only_held_out_rows_changes_no_model(plugins):
    rows, cutoff = synthetic().frame(), datetime(2024, 10, 1)
    later = pl.col("timestamp") >= cutoff
    changed = rows.with_columns(
        item=pl.when(later).then("a new " + pl.col("item")).otherwise("item"),
        user=pl.when(later & (pl.col("rating") == 5)).then("a" + pl.col("user")).otherwise("user"),
        rating=pl.when(later).then(50).otherwise("rating"),
    )
    answers = []
    for data in map(recfw.load, (rows, changed)):
        parts = recfw.split(data, cutoff=cutoff)
        model = recfw.evaluate(Pipeline(plugins), data, split=parts).models[plugins]
        answers.append((model.recommend(), model.predict(rows.head(200))))
    assert all(first.equals(second) for first, second in zip(*answers, strict=True))


def test_seen_items_leave_the_truth_and_are_counted():
    train, test = events("u,milk v,eggs v,milk"), frame("u,milk u,eggs")
    without = recfw.evaluate(Pipeline("popular"), train, test=test, k=1)
    assert (without.protocol["already_seen"], without.metrics["popular"]["recall@1"]) == (1, 1)
    with_repeats = recfw.evaluate(Pipeline("popular", repeats=True), train, test=test, k=1)
    assert with_repeats.metrics["popular"]["recall@1"] == 0.5


def test_one_star_is_not_a_hit():
    train = events("u,C,3 v,A,1 v,B,5", "user,item,rating")
    test = frame("u,A,1 u,B,5", "user,item,rating")
    usual, lenient = (
        recfw.evaluate(Pipeline(Fixed((2, 1, 0))), train, test=test, k=1, relevant=relevant)
        for relevant in (None, 1)
    )
    assert (usual.protocol["relevant"], usual.metrics["fixed"]["hit_rate@1"]) == (4, 0)
    assert lenient.metrics["fixed"]["hit_rate@1"] == 1


def test_warm_and_cold_users_are_reported_apart():
    result = recfw.evaluate(Pipeline("popular"), events("a,x b,x b,y"), test=frame("a,y new,z"))
    assert (result.metrics["popular"]["hit_rate@10"], result.cold["popular"]["hit_rate@10"]) == (
        1,
        0,
    )
    assert (result.metrics["popular"]["fallback@10"], result.cold["popular"]["fallback@10"]) == (
        0,
        1,
    )


def test_the_result_says_when_a_baseline_wins():
    result = recfw.evaluate(Pipeline("random"), synthetic())
    assert "The baseline popular beats random on ndcg@10." in result.baseline_wins()
    assert "The baseline bias beats random on rmse." in result.baseline_wins()
    values = result.per_user.filter(pipeline="random", metric="ndcg@10", group="warm")["value"]
    assert np.mean(values.to_numpy()) == pytest.approx(result.metrics["random"]["ndcg@10"])


def test_a_time_split_needs_times():
    with pytest.raises(RecfwError, match="no timestamps"):
        recfw.split(events("a,x a,y"), "time")
