"""A request's history, added events, and other sources of histories."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import recfw
from recfw import Pipeline, RecfwError
from recfw.data.vocabulary import SMALL_INPUT_SIZE, find_sorted, ids_as_text
from recfw.ingest.history import build_histories, read_history
from samples import events, frame, synthetic

pytestmark = pytest.mark.filterwarnings("ignore::recfw.RecfwWarning")
COLUMNS = {
    "rating": st.sampled_from([1.0, 4.5, None]),
    "timestamp": st.integers(0, 3).map(lambda day: datetime(2024, 1, 1) + timedelta(day)),
    "event": st.sampled_from(["view", " Purchase", "refund", "remove_from_cart", "other", None]),
    "quantity": st.sampled_from([2, 0, -1, None]),
    "price": st.sampled_from([1.5, -1.0, None]),
    "order": st.sampled_from(["o1", "\\N", None]),
}
TRAINING = frame(
    "a,1,5,2024-01-02,view,1,2,o a,2,3,2024-01-02,purchase,1,2,o b,3,4,2024-01-01,view,1,2,p",
    "user,item," + ",".join(COLUMNS),
)


@st.composite
def histories(draw):
    cells = {
        "user": st.sampled_from(["a", " a", "new"]),
        "item": st.sampled_from(["1", "2.0", "3 ", "9"]),
    }
    cells |= {
        name: COLUMNS[name] for name in draw(st.lists(st.sampled_from(list(COLUMNS)), unique=True))
    }
    rows = pl.DataFrame(draw(st.lists(st.fixed_dictionaries(cells), min_size=1, max_size=6)))
    if "timestamp" in rows and draw(st.booleans()):
        rows = rows.with_columns(pl.col("timestamp").dt.replace_time_zone("Asia/Tokyo"))
    return rows


@given(histories(), st.sampled_from([None, "Europe/Berlin"]))
def test_a_canonical_frame_gives_the_queries_that_the_loader_would(history, timezone):
    info = recfw.DatasetInfo.of(recfw.load(TRAINING, timezone=timezone))
    direct, loaded = (
        build_histories(read_history(source, info, {}), info, {})
        for source in (history, history.lazy())
    )
    assert direct.users.equals(loaded.users) and direct.queries.events.equals(loaded.queries.events)
    assert np.array_equal(direct.queries.offsets, loaded.queries.offsets)
    assert np.array_equal(direct.queries.as_of, loaded.queries.as_of)


@given(st.lists(st.none() | st.text("aZ1.0 é😀\uffff", max_size=3), max_size=8), st.booleans())
def test_a_few_ids_are_normalized_and_found_as_many_are(ids, caseless):
    few = pl.Series(ids, dtype=pl.String)
    many, known = pl.concat([few] * (SMALL_INPUT_SIZE + 1)), few[::2].drop_nulls().unique().sort()
    assert ids_as_text(few, caseless).equals(ids_as_text(many, caseless).head(len(few)))
    assert np.array_equal(find_sorted(known, few), find_sorted(known, many)[: len(few)])


def test_lists_and_canonical_frames_need_no_loader(monkeypatch):
    model, items = Pipeline("ease").fit(synthetic()), ["i001", "i007", "i013"]
    table = pl.DataFrame({"user": "me", "item": items})
    expected = model.recommend(history=table.lazy())
    monkeypatch.setattr("recfw.ingest.sources.loader_for", None)
    for history in (
        items,
        table["item"],
        table.drop("user"),
        [{"item": item} for item in items],
        table,
        table.to_pandas(),
    ):
        assert model.recommend("me", history=history).equals(expected)
    assert model.recommend(history=items).drop("user").equals(expected.drop("user"))


@pytest.mark.parametrize(
    ("users", "history", "message"),
    [
        (["a", "b"], ["x"], "name no user"),
        ("a", [{"item": "x", "ratng": 3}], "did you mean 'rating'"),
        ("a", [{"rating": 3}], "needs an item"),
        ("a", [{"item": "x", "timestamp": datetime(2024, 1, 1, tzinfo=UTC)}, "y"], "every event"),
    ],
)
def test_a_bad_list_is_a_plain_error(users, history, message):
    with pytest.raises(RecfwError, match=message):
        Pipeline("popular").fit(events("a,x b,y")).recommend(users, history=history)


def test_added_events_count_at_once_and_survive_a_save_and_an_update():
    data = synthetic("purchases")
    model = Pipeline("ease").fit(data)
    before = model.recommend(["u001", "u002"])
    best = before["item"][0]
    model.histories.add([{"user": "u001", "item": best}, {"user": "new", "item": "i003"}])
    model.histories.add(frame("new,unheard-of"))
    whole = pl.concat(
        [data.frame().filter(user="u001"), frame(f"u001,{best} new,i003")], how="diagonal"
    )
    whole = whole.with_columns(pl.col("timestamp").fill_null(data.events["timestamp"][-1]))
    expected = model.recommend(["u001", "u002", "new"], history=whole)
    model.save("model")
    for served in (model, loaded := recfw.load_model("model")):
        assert served.recommend(["u001", "u002", "new"]).equals(expected)
    assert best not in expected.filter(user="u001")["item"]
    assert expected.filter(user="u002").equals(before.filter(user="u002"))
    updated = recfw.update(loaded)
    assert len(updated.data) == len(data) + 3 and "unheard-of" in updated.data.items.ids


def test_a_model_serves_from_any_source_of_histories():
    data = synthetic()
    model = Pipeline("item-knn").fit(data)

    class FromAFrame:
        added = None

        def get(self, users):
            rows = data.frame().filter(pl.col("user").is_in(users.implode()))
            position = pl.col("user").replace_strict(users, range(len(users)))
            return model.info.queries(
                users, rows.with_columns(position, item=model.info.items.index(rows["item"]))
            )

    other, users = replace(model, histories=FromAFrame()), ["u007", "nobody", "u001"]
    assert other.recommend(users, reasons=True).equals(model.recommend(users, reasons=True))
    assert other.predict([("u001", "i005")]).equals(model.predict([("u001", "i005")]))
    assert other.audience("i005").equals(model.audience("i005"))


@pytest.mark.parametrize(
    "history", [[], ["unknown"], [{"item": "x", "quantity": -1}], np.array(["?"])]
)
def test_a_history_without_usable_events_replaces_the_stored_one_too(history):
    model = Pipeline("item-knn").fit(events("a,x b,x b,y"))
    for user in ("a", None):
        assert model.recommend(user, history=history).select("item", "source").rows() == [
            ("x", "fallback"),
            ("y", "fallback"),
        ]


@pytest.mark.parametrize("mark", [{"quantity": -1}, {"quantity": 0}, {"event": "refund"}])
def test_an_added_return_is_no_event(mark):
    model = Pipeline("popular").fit(events("a,x b,x b,y"))
    model.histories.add([{"user": "a", "item": "y", **mark}])
    assert model.recommend("a")["item"].to_list() == ["y"]


def test_times_of_different_types_keep_their_order():
    info = recfw.DatasetInfo.of(recfw.load(TRAINING))
    history = [
        {"item": 1, "timestamp": datetime(2024, 6, 2).date()},
        {"item": 2, "timestamp": 1_717_200_000},
    ]
    queries = build_histories(read_history(history, info, {}), info, {}).queries
    assert queries.events.select("item", "timestamp").rows() == [
        (1, datetime(2024, 6, 1)),
        (0, datetime(2024, 6, 2)),
    ]


def test_added_users_are_among_all_users():
    model = Pipeline("item-knn").fit(events("a,x b,x b,y"))
    model.histories.add([{"user": "new", "item": "x"}])
    assert set(model.recommend()["user"]) == set(model.audience("y")["user"]) == {"a", "new"}
