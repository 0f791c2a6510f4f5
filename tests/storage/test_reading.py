"""Filters that the store applies in its queries, and the store as a source of histories."""

from datetime import datetime

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import recfw
from recfw import Pipeline, RecfwError
from recfw_storage import database
from recfw_storage.store import Store
from recfw_storage.stored_set import StoredSet
from samples import cli, cli_json, frame, synthetic, write


@pytest.fixture
def data():
    rows = synthetic(users=60).frame()
    kind = (
        pl.when(pl.int_range(pl.len()) % 3 == 0).then(pl.lit("purchase")).otherwise(pl.lit("view"))
    )
    rows = rows.with_columns(event=kind, rating=pl.col("rating") * 1.1)
    Store().add("shop", recfw.load(rows.head(-200), timezone="Asia/Tokyo"), "first")
    Store().append("shop", rows.tail(300))
    return recfw.load("shop")


def test_pushed_filters_give_what_narrow_does_without_loading_the_set(data, monkeypatch):
    since, until = (str(time.date()) for time in data.events["timestamp"].gather([100, -100]))
    monkeypatch.setattr(StoredSet, "load", None)
    for filters in (
        {"since": since},
        {"until": until, "min_user_events": 12},
        {"events": ["purchase"]},
        {"since": since, "until": until, "events": ["view"], "binarize": 3.3},
    ):
        pushed, expected = Store().read("shop", **filters), recfw.narrow(data, **filters)
        assert len(pushed) < len(data) and pushed.hash == expected.hash
        assert pushed.summary() == expected.summary() and pushed.settings == expected.settings
    fit = "fit", "--data", "shop", "--plugins", "popular", "--out", "model", "--no-track"
    assert cli_json(*fit, "--since", since)["data"] == recfw.narrow(data, since=since).summary()


def test_filters_that_leave_nothing_say_so(data):
    with pytest.raises(RecfwError, match="leave no events .outside the dates"):
        Store().read("shop", since="2090-01-01")
    with pytest.raises(RecfwError, match="No event is a 'veiw'"):
        Store().read("shop", events=["veiw"])


def test_the_matrix_alone_trains_the_same_model(data):
    bare = Store().read("shop", columns=[])
    assert bare.events.columns == ["user", "item", "rating", "event", "weight"]
    assert (bare.matrix != data.matrix).nnz == 0
    with pytest.raises(RecfwError, match="did you mean 'timestamp'"):
        Store().read("shop", ["tmestamp"])
    assert "timestamp" in Store().read("shop", ["timestamp"], events=["view"]).events


@pytest.mark.parametrize("plugins", ["ials", "item-knn"])
def test_a_model_serves_from_the_store_as_from_memory(data, plugins):
    since = str(data.events["timestamp"][100].date())
    model = Pipeline(plugins).fit(Store().read("shop", since=since, binarize=2))
    served = model.with_histories_in("shop")
    users = [*model.data.users.ids[[7, 1]], "nobody"]
    with pytest.warns(recfw.RecfwWarning):
        assert served.recommend(users, reasons=True).equals(model.recommend(users, reasons=True))
    assert served.histories.added is None


def test_a_stored_dislike_hides_its_item():
    rows = frame("a,x,view b,x,view b,y,view b,z,view", "user,item,event")
    Store().add("shop", data := recfw.load(rows), "first")
    model = Pipeline("popular").fit(data)
    served = model.with_histories_in("shop")
    Store().append("shop", frame("a,y,dislike", "user,item,event"))
    assert served.recommend("a")["item"].to_list() == ["z"]


def test_live_events_need_no_type_and_hold_back_no_correction():
    columns = "user,item,event,order,quantity,date"
    rows = frame("a,x,purchase,1,1,2024-01-01 b,y,view,,,2024-01-03", columns)
    Store().add("shop", recfw.load(rows), "first")
    live = {"user": "a", "item": "y", "timestamp": datetime(2024, 1, 9)}
    Store().append("shop", recfw.Log(pl.DataFrame([live])))
    Store().append("shop", frame("a,x,purchase,1,5,2024-01-01 c,y,view,,,2024-01-05", columns))
    with pytest.warns(recfw.RecfwWarning, match="older"):
        Store().append("shop", frame("a,x,purchase,1,3,2024-01-01 d,y,view,,,2024-01-04", columns))
    assert recfw.load("shop").events["quantity"].to_list() == [5, None, None, None, None]
    assert "older" in Store().log("shop")[-1]["warnings"][0]


def test_an_append_counts_in_the_next_list_of_one_user_and_of_all():
    Store().add("shop", data := synthetic("purchases", users=60), "first")
    served, ann = Pipeline("popular").fit(data).with_histories_in("shop"), data.users.ids[0]
    best = served.recommend().filter(user=ann)["item"][0]
    later = {"user": pl.lit(ann), "item": pl.lit(best), "order": pl.lit("z")}
    Store().append("shop", data.frame().tail(1).with_columns(**later))
    assert best not in served.recommend(ann)["item"]
    assert best not in served.recommend().filter(user=ann)["item"]


def test_live_events_count_alike_for_one_user_and_for_all():
    Store().add("shop", data := synthetic("purchases", users=60), "first")
    model, (ann, bo) = Pipeline("item-knn").fit(data), data.users.ids[:2]
    best = {user: model.recommend(user)["item"][0] for user in (ann, bo)}
    served, when = model.with_histories_in("shop"), {"timestamp": data.end.item()}
    live = Store().live_histories("shop", served)
    live.add(
        [
            {"user": ann, "item": best[ann]} | when,
            {"user": bo, "item": best[bo], "event": "dislike"} | when,
            {"user": "new", "item": best[bo]} | when,
        ]
    )
    everyone = served.recommend()
    for user, item in (best | {"new": best[bo]}).items():
        assert_frame_equal(own := served.recommend(user), everyone.filter(user=user))
        assert item not in own["item"] and own["source"][0] == "model"
    assert live.fitted.get(pl.Series(["new"])).lengths == [0]  # a server adds them by its own rules
    assert Store().read("shop", []).events.columns == ["user", "item"]


def test_a_small_stored_set_is_found_and_then_read_in_one_go(data, monkeypatch):
    opened, connect = [], database._open
    monkeypatch.setattr(database, "_open", lambda *given: opened.append(1) or connect(*given))
    cli("fit", "--data", "shop", "--plugins", "popular", "--out", "model", "--no-track")
    assert len(opened) == 2


def test_nothing_is_fitted_while_the_list_of_forgotten_people_cannot_be_read():
    write("recfw.duckdb", "damaged " * 10_000)
    flags = ("--data", write("log.csv", "user,item\na,x"), "--plugins", "popular", "--no-track")
    assert "--store" in cli("fit", *flags, "--out", "model", fails=True).stderr
