"""What an event means for a list, and what a stray value may not change."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import recfw
from recfw import Pipeline, RecfwWarning
from samples import case, cli, events, frame, synthetic

pytestmark = pytest.mark.filterwarnings("ignore::recfw.RecfwWarning")
TYPED = "user,item,event"


def listed(data, user, repeats=False, **request):
    return (
        Pipeline("popular", repeats=repeats).fit(data).recommend(user, **request)["item"].to_list()
    )


def test_a_dislike_is_never_listed():
    cli("data", "import", case("dislike.csv"))
    data = recfw.load("dislike")
    assert (listed(data, "u1"), listed(data, "u1", repeats=True)) == (["C"], ["A", "C"])
    assert listed(data, "n", history=[{"item": "A", "event": "thumbs down"}]) == ["B", "C"]
    Pipeline("item-knn").fit(data).save("model")
    model = recfw.update(recfw.load_model("model"), frame("u2,C,dislike new,A,dislike", TYPED))
    assert model.recommend(["u1", "u2", "new"]).select("user", "item").rows() == [
        ("u1", "C"),
        ("new", "B"),
        ("new", "C"),
    ]
    assert "u1" not in model.audience("B")["user"] and model.data.ledger.kept == len(model.data)


@pytest.mark.parametrize("columns", ["user,item", TYPED])
def test_an_added_dislike_counts_at_once_and_after_an_update(columns):
    rows = frame("a,x,like b,x,like b,y,like b,z,like", TYPED).select(columns.split(","))
    model = Pipeline("popular").fit(rows)
    model.histories.add([{"user": "a", "item": "y", "event": "dislike"}])
    updated = recfw.update(model)
    assert [one.recommend("a")["item"].to_list() for one in (model, updated)] == [["z"], ["z"]]
    assert updated.data.events.equals(model.data.events)


def test_an_event_can_hide_an_item_without_being_learned():
    data = recfw.load(case("seen-only.csv"), weights={"seen": 0})
    assert len(data) == 4 and (listed(data, "u1"), listed(data, "u1", True)) == (
        ["C"],
        ["A", "B", "C"],
    )


def test_an_impression_is_no_event_and_hides_nothing():
    data = events("a,x,click a,y,impression b,y,click", TYPED)
    assert len(data) == 2 and listed(data, "a") == ["y"]


def test_where_there_are_purchases_only_they_hide():
    data = recfw.load(case("carted.csv"))
    assert listed(data, "c0") == ["p2", "p3"] and listed(recfw.load(data, hide="all"), "c0") == [
        "p3"
    ]
    assert listed(recfw.narrow(data, events="cart"), "c0") == []
    test = frame("c0,p2,purchase,2024-02-01 c0,p1,purchase,2024-02-01", f"{TYPED},date")
    assert (
        recfw.evaluate(Pipeline("item-knn"), data, test=test, k=1).metrics["item-knn"]["recall@1"]
        == 1
    )


@pytest.mark.parametrize(
    "plugins", ["ease", "ials,popular", "item-knn,popular,rerank", "rfm,kmeans,popular"]
)
@settings(max_examples=2)
@given(st.integers(0, 100))
def test_no_model_lists_what_was_bought_or_disliked_and_all_list_the_rest(plugins, seed):
    rows = synthetic("purchases", users=60, items=20).frame().select("user", "item", "timestamp")
    kinds = np.random.default_rng(seed).choice(["view", "cart", "purchase", "dislike"], len(rows))
    rows = rows.with_columns(event=kinds)
    model = Pipeline(plugins).fit(rows)
    everything = model.data.users.ids.to_frame().join(model.data.items.ids.to_frame(), how="cross")
    hidden = rows.filter(pl.col("event").is_in(["purchase", "dislike"]))
    expected = everything.join(hidden, ["user", "item"], "anti")
    assert set(model.recommend(k=20).select("user", "item").rows()) == set(expected.rows())


def test_auto_and_every_metric_work_with_fees_views_and_dislikes():
    rows = synthetic("purchases", users=300, items=60).frame()
    kinds = np.random.default_rng(0).choice(
        ["view", "purchase", "dislike"], len(rows), p=[0.4, 0.5, 0.1]
    )
    fees = rows["item"].value_counts(sort=True)["item"][:2].to_list()
    data = recfw.load(rows.with_columns(event=kinds), fees=fees)
    pipeline = Pipeline("auto", {"auto.effort": "quick"})
    figures = recfw.evaluate(pipeline, data, metrics=["ndcg", "auc", "diversity"]).metrics
    assert figures["auto"]["ndcg@10"] > figures["popular"]["ndcg@10"]
    assert not pipeline.fit(data).recommend(diversity=0.5, reasons=True)["item"].is_in(fees).any()


def test_nobody_is_listed_to_themselves():
    assert listed(recfw.load(case("own-items.csv")), "ann") == []
    follows = frame("1,2 2,1 3,1 3,2 2,3")
    assert listed(recfw.load(follows), "1") == ["1", "3"]
    data = recfw.load(follows, exclude_self=True)
    assert listed(data, "1") == listed(data, "1", history=["2"]) == ["3"]


def test_minus_one_is_seen_and_not_rated_unless_it_is_on_the_scale():
    data = recfw.load(case("minus-one.csv"))
    assert (len(data), data.scale, listed(data, "1")) == (9, (6, 10), ["11"])
    assert recfw.append(data, frame("4,20,-1", "user,item,rating")).scale == (6, 10)
    assert recfw.load(case("minus-one.csv"), unrated="none").scale == (-1, 10)
    assert events("a,x,-1 a,y,1", "user,item,rating").scale == (-1, 1)


@pytest.mark.parametrize(
    "time",
    [datetime(1970, 1, 1), datetime(1902, 5, 7), datetime(2034, 6, 1), datetime(2099, 12, 31)],
)
def test_a_stray_time_is_set_aside_and_named(time):
    rows = synthetic("purchases").frame()
    stray = rows.head(1).with_columns(timestamp=time)
    with pytest.warns(RecfwWarning, match=f"{time:%Y-%m-%d} on line 1"):
        data = recfw.load(pl.concat([stray, rows]))
    assert data.frame().equals(rows) and data.ledger.dropped == {"stray time": 1}
    assert len(recfw.load(pl.concat([stray, rows]), keep="stray time")) == len(rows) + 1


def test_a_placeholder_time_is_a_stray_among_few_rows_too():
    assert recfw.load(case("epoch-zero.csv")).days == 11
    later = frame("u0,i0,2099-01-01", "user,item,timestamp")
    assert recfw.append(recfw.load(case("epoch-zero.csv")), later).ledger.dropped == {
        "stray time": 2
    }
    assert len(events("a,x,0 a,y,1700000000 b,x,0 b,y,1700000500", "user,item,timestamp")) == 2


@pytest.mark.parametrize("days", [-700, 90, 400])
def test_one_early_or_late_event_moves_neither_today_nor_a_half_life(days):
    clean = synthetic("purchases")
    lone = (
        clean.frame().tail(1).with_columns(pl.col("timestamp") + timedelta(days), user=pl.lit("z"))
    )
    data = recfw.append(clean, lone)
    assert len(data) == len(clean) + 1 and (data.end, data.days) == (clean.end, clean.days)
    assert data.queries().age.min() == 0


def test_a_stray_rating_is_found_on_a_fine_scale_and_not_in_a_long_tail():
    random = np.random.default_rng(0)

    def dropped(ratings):
        return recfw.load(
            pl.DataFrame({"user": "a", "item": range(len(ratings)), "rating": ratings})
        ).ledger.dropped

    assert dropped([*random.uniform(-10, 10, 2000), 99]) == {"rating outside the scale": 1}
    assert dropped(random.pareto(1, 2000).round() + 1) == {}
