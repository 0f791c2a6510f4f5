"""Splits, thresholds and counts, on inputs small enough to check by hand."""

import numpy as np
import polars as pl
import pytest

import recfw
from recfw import Pipeline, RecfwError, RecfwWarning
from samples import events, frame, synthetic

ORDERS = "user,item,order,timestamp"


def pairs(data):
    return set(data.frame().select("user", "item").iter_rows())


def test_the_last_order_is_held_out_whole_and_ties_are_counted():
    [part] = recfw.split(events("u,A,1,10 u,B,2,20 u,C,2,20 u,D,2,20", ORDERS), "last")
    assert pairs(part.train) == {("u", "A")} and not part.notes
    [part] = recfw.split(events("u,A,10 u,B,10 v,A,10 v,B,20", "user,item,timestamp"), "last")
    assert "1 of 2 test users (50%)" in part.notes[0]


def test_for_the_goal_next_only_the_next_order_is_the_answer():
    data = events("u,A,1,10 u,B,2,20 u,C,2,20 u,D,3,30", ORDERS)
    [part] = recfw.split(data, "time", goal="next", cutoff=15)
    assert pairs(part.test) == {("u", "B"), ("u", "C")} and pairs(part.train) == {("u", "A")}


def test_the_training_part_knows_nothing_of_a_future_item():
    rows = "u,A,mug,10 v,B,pan,11 w,B,pan,12 v,D,mug,13 u,Z,mug,99"
    [part] = recfw.split(events(rows, "user,item,category,timestamp"), cutoff=50)
    assert "Z" not in Pipeline("content-knn").fit(part.train).recommend("u")["item"]


def test_cold_users_get_the_fallback_and_users_count_once():
    rows = synthetic().frame()
    is_cold = pl.col("user") < "u0050"
    test = pl.concat([rows.filter(is_cold), rows.filter(~is_cold).tail(500)])
    result = recfw.evaluate(Pipeline("ease"), rows.filter(~is_cold).head(-500), test=test)
    assert (result.cold["ease"]["fallback@10"], result.metrics["ease"]["fallback@10"]) == (1, 0)
    folds = recfw.split(synthetic(), "kfold", folds=2)
    assert (
        390
        < recfw.evaluate(Pipeline("popular"), synthetic(), split=folds).protocol["warm_users"]
        <= 400
    )


def test_a_stray_rating_is_dropped_and_named():
    rows = synthetic().frame().select("user", "item", "rating")
    stray = rows.head(1).with_columns(item=pl.lit("new"), rating=pl.col("rating") * 0 + 99)
    with pytest.warns(RecfwWarning, match="Dropped 1 rows with a rating far outside .* 99"):
        data = recfw.load(pl.concat([rows, stray]))
    assert data.scale == (1, 5) and len(data) == len(rows)


@pytest.mark.parametrize("seed", range(5))
def test_a_long_tail_of_counts_is_no_stray_rating(seed):
    counts = np.random.default_rng(seed).zipf(1.8, 3000)
    rows = pl.DataFrame({"user": np.arange(3000) % 50, "item": np.arange(3000), "rating": counts})
    assert len(recfw.load(rows)) == 3000


def test_test_events_that_are_in_the_training_set_are_named_and_left_out():
    columns = "user,item,timestamp"
    with pytest.warns(RecfwWarning, match=r"1 of the 2 test events .*u with A"):
        part = recfw.given_split(events("u,A,10 v,B,11", columns), frame("u,A,10 u,B,12", columns))
    assert pairs(part.test) == {("u", "B")} and len(part.notes) == 1


def test_rolling_windows_follow_each_other():
    data = synthetic()
    [whole], windows = recfw.split(data, "time"), recfw.split(data, "rolling", folds=3)
    assert set.union(*(pairs(part.test) for part in windows)) == pairs(whole.test)
    assert all(part.train.timestamp.max() < part.test.timestamp.min() for part in windows)
    assert len(windows[2].train) == len(windows[1].train) + len(windows[1].test)


def test_a_share_of_each_users_latest_events():
    [part] = recfw.split(synthetic(), "user-time", share=0.25)
    before = part.train.frame().group_by("user").agg(last=pl.max("timestamp"), kept=pl.len())
    after = part.test.frame().group_by("user").agg(first=pl.min("timestamp"), held=pl.len())
    users = before.join(after, "user")
    assert len(users) > 390 and (users["last"] <= users["first"]).all()
    assert ((users["kept"] + users["held"]) * 0.25 - users["held"]).abs().max() <= 1


def test_repeated_splits_differ_and_a_fixed_one_cannot_be_repeated():
    drawn = recfw.split(synthetic(), "random", repetitions=3)
    assert len({frozenset(pairs(part.test)) for part in drawn}) == 3
    with pytest.raises(RecfwError, match="same every time"):
        recfw.split(synthetic(), "time", repetitions=2)


def test_a_core_of_the_training_part_leaves_the_test_alone():
    [plain], [core] = (
        recfw.split(synthetic(), "time", min_user_events=n, min_item_events=n) for n in (0, 8)
    )
    assert pairs(core.test) == pairs(plain.test) and len(core.train) < len(plain.train)
    assert min(np.bincount(core.train.user).min(), np.bincount(core.train.item).min()) >= 8


def test_binarized_ratings_apply_to_the_test_file_too():
    columns = "user,item,rating"
    train = recfw.narrow(events("u,A,5 u,B,2 v,B,4 v,C,5", columns), binarize=4)
    assert not train.has_ratings and pairs(train) == {("u", "A"), ("v", "B"), ("v", "C")}
    assert pairs(recfw.given_split(train, frame("u,C,4 v,A,1", columns)).test) == {("u", "C")}


def test_several_cutoffs_from_one_fit_agree_with_separate_runs():
    together = recfw.evaluate(Pipeline("item-knn"), synthetic(), k=[5, 20]).metrics["item-knn"]
    for k in (5, 20):
        alone = recfw.evaluate(Pipeline("item-knn"), synthetic(), k=k).metrics["item-knn"]
        assert alone == pytest.approx({name: together[name] for name in alone})


def test_named_variants_keep_their_own_options():
    variants = [
        Pipeline("few=item-knn(neighbors=2)"),
        Pipeline("item-knn", {"item-knn.neighbors": 2}),
        Pipeline("many=item-knn"),
    ]
    figures = recfw.evaluate(variants, synthetic(), metrics=["ndcg"]).metrics
    assert figures["few"] == figures["item-knn"] != figures["many"]


def test_exposure_and_long_tail_metrics_by_hand():
    train = events("a,X b,X c,X a,Y b,Y a,Z d,W e,W")  # the lists of one are X for both d and e
    test = frame("d,X d,Z e,Y e,N")
    tail = recfw.create("tail-recall", {"head": 0.25})
    metrics = ["gini", "popularity-bias", tail, "cold-recall"]
    figures = recfw.evaluate(Pipeline("popular"), train, test=test, k=[1, 2], metrics=metrics)
    expected = {
        "gini@1": 0.75,
        "popularity_bias@1": 0.6,
        "tail_recall@1": 0,
        "tail_recall@2": 0.5,
        "cold_recall@2": 0,
    }
    assert {name: figures.metrics["popular"][name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("method", ["last", "time"])
def test_a_view_after_the_last_order_is_neither_the_answer_nor_learned(method):
    rows = "u,A,1,10,purchase u,B,2,20,purchase u,C,2,20,purchase u,D,,30,view"
    cutoff = 15 if method == "time" else None
    [part] = recfw.split(events(rows, ORDERS + ",event"), method, goal="next", cutoff=cutoff)
    assert pairs(part.test) == {("u", "B"), ("u", "C")} and pairs(part.train) == {("u", "A")}
