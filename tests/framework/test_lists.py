import numpy as np
import polars as pl
import pytest

import recfw
from fakes import Fixed
from recfw import Pipeline, RecfwError, RecfwWarning
from samples import events, frame, synthetic, write


def test_a_list_is_short_when_few_items_are_unseen():
    model = Pipeline("popular").fit(events("a,x a,y b,x b,y b,z"))
    assert model.recommend("a", k=10).rows() == [("a", "z", 1, 1.0, "model")]
    with pytest.warns(RecfwWarning, match=r"empty list \(b\).*already seen"):
        assert model.recommend("b").is_empty()
    with pytest.raises(RecfwError, match="at least one"):
        model.recommend(k=0)


def test_repeats_let_seen_items_in():
    model = Pipeline("popular", repeats=True).fit(events("a,x b,x b,y"))
    assert model.recommend("a")["item"].to_list() == ["x", "y"]


def test_ties_break_by_popularity_then_id_and_lists_are_prefixes():
    model = Pipeline(Fixed((1,) * 6)).fit(events("u,f v,a v,b v,c v,d v,e w,d"))
    assert model.recommend("u", k=5)["item"].to_list() == list("dabce")
    assert model.recommend("u", k=2)["item"].to_list() == list("da")


def test_filters_come_before_top_k():
    model = Pipeline("user-knn", repeats=True).fit(synthetic())
    allowed = model.data.items.ids[-20:]
    lists = model.recommend(k=10, allow=allowed, deny=write("deny.txt", allowed[0]))
    assert set(lists["user"].value_counts()["count"]) == {10}
    assert set(lists["item"]) <= set(allowed[1:])


def test_the_fallback_tops_up_with_popular_items():
    model = Pipeline(Fixed((np.nan, -2, np.nan, np.nan))).fit(events("u,a v,b v,c v,d w,d"))
    lists = model.recommend("u").select("item", "score", "source")
    assert lists.rows() == [("b", -2, "model"), ("d", -2, "fallback"), ("c", -2, "fallback")]


def test_an_unknown_user_gets_popular_items_and_is_not_the_first_user():
    model = Pipeline("user-knn").fit(events("1000,x 1000,y 2100,y 2100,z"))
    with pytest.warns(RecfwWarning, match="ids may not match"):
        lists = model.recommend([0, "nobody"], k=2)
    assert lists["item"].to_list() == ["y", "x", "y", "x"]
    assert set(lists["source"]) == {"fallback"}
    assert model.recommend(1000).equals(model.recommend("1000"))


@pytest.mark.parametrize("plugins", ["user-knn", "hdbscan,rsvd,pearson", "rsvd,hdbscan,pearson"])
def test_a_copy_of_a_history_gets_nearly_the_same_list(plugins):
    model = Pipeline(plugins).fit(synthetic())
    history = model.data.frame().filter(user="u001").with_columns(user=pl.lit("new"))
    new, old = model.recommend(history=history), model.recommend("u001")
    assert set(new["user"]) == {"new"} and set(new["source"]) == {"model"}
    assert len(set(new["item"]) & set(old["item"])) >= 8
    assert not set(new["item"]) & set(history["item"])


def test_a_history_replaces_the_stored_one_of_its_users_only():
    model = Pipeline("popular").fit(events("a,x b,x b,y c,z"))
    with pytest.warns(RecfwWarning, match="unknown and ignored: w"):
        lists = model.recommend(["a", "c"], history=frame("a,y a,w"))
    assert lists.select("user", "item").rows() == [("a", "x"), ("a", "z"), ("c", "x"), ("c", "y")]


def test_a_history_without_ratings_serves_a_model_of_ratings():
    model = Pipeline("rsvd,pearson").fit(synthetic())
    titles = model.recommend(history=frame("new,i000 new,i003 new,i006"), k=5)["title"]
    assert titles.str.starts_with("Garden").all()


def test_every_pair_gets_a_prediction_in_order_and_on_the_scale():
    data = events("a,x,1 a,y,2 b,x,4 b,z,5", "user,item,rating")
    with pytest.warns(RecfwWarning, match="1 of 3 users are unknown"):
        result = Pipeline(Fixed(rating=9)).fit(data).predict(frame("b,y new,x a,new b,y"))
    assert result["user"].to_list() == ["b", "new", "a", "b"]
    assert result["source"].to_list() == ["model", "fallback", "fallback", "model"]
    assert result["prediction"][0] == 5 and 1 <= result["prediction"][2] < 3


def test_predict_is_refused_without_ratings():
    with pytest.raises(RecfwError, match="without ratings"):
        Pipeline("user-knn").fit(events("a,x b,y")).predict([("a", "y")])


def test_the_python_api_writes_nothing(tmp_path):
    recfw.evaluate(Pipeline("pearson"), synthetic().frame())
    assert list(tmp_path.iterdir()) == []


def test_an_id_that_went_through_floats_is_found_among_plain_ones():
    assert events("1,x 2,x 3.5,y").users.index(["1", "2.0", "3.5", "4.0"]).tolist() == [0, 1, 2, -1]
