"""Filters, caps, diversity, reasons, and the questions that start from an item."""

import numpy as np
import polars as pl
import pytest

import recfw
from fakes import Fixed
from recfw import Pipeline, RecfwError
from samples import cli, cli_json, events, frame, synthetic, write

ITEMS = frame(
    "a,Tea,3,yes b,tea|Gift,0,no c,Tea,9,TRUE d,Jam,1,yes e,,,", "item,category,stock,listed"
)


@pytest.fixture
def model():
    """Lists a, b, c, d, e in that order."""
    return Pipeline(Fixed((5, 4, 3, 2, 1)), repeats=True).fit(
        events("u,a u,b v,a v,b w,d", items=ITEMS)
    )


def listed(model, k=5, **keywords):
    return "".join(model.recommend("u", k, **keywords)["item"])


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("stock>0", "acd"),
        ("Category = tea", "abc"),
        ("category=gift|jam", "bd"),
        ("category!=tea", "de"),
        ("listed=true", "acd"),
        (["stock<=3", "stock!=0"], "ad"),
    ],
)
def test_conditions_apply_before_top_k(model, where, expected):
    assert (listed(model, where=where), listed(model, 2, where=where)) == (expected, expected[:2])


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("stok>0", "did you mean 'stock'"),
        ("stock", "no condition"),
        ("category>3", "holds text"),
        ("stock>__import__('os')", "is not one"),
    ],
)
def test_a_bad_condition_is_a_plain_error(model, where, message):
    with pytest.raises(RecfwError, match=message):
        listed(model, where=where)


def test_todays_table_takes_the_place_of_the_stored_one(model):
    today = write("today.csv", "SKU;Stock\nb;2\nc;0\ne;1")
    assert listed(model, where=["stock>0", "category=tea"], items=today) == "b"


def test_a_cap_reaches_as_deep_as_it_must(model):
    assert (
        listed(model, cap={"category": 1}) == "ade"
        and listed(model, 3, cap={"category": 2}) == "abd"
    )
    items = pl.DataFrame(
        {"item": [f"{n:04}" for n in range(900)], "kind": ["common"] * 899 + ["rare"]}
    )
    wide = Pipeline(Fixed(tuple(range(900, 0, -1))), repeats=True).fit(
        events("u,0000", items=items)
    )
    assert listed(wide, cap={"kind": 1}) == "00000899"


def test_diversity_demotes_an_item_like_one_above(model):
    assert (listed(model, 3, diversity=0.1), listed(model, 3, diversity=0.6)) == ("abc", "acd")


@pytest.mark.parametrize("plugins", ["ease", "item-knn", "rp3beta", "ease,popular"])
def test_the_reason_is_the_item_whose_removal_costs_the_most(plugins):
    model = Pipeline(plugins).fit(synthetic("purchases").frame().select("user", "item", "price"))
    history = model.data.frame().filter(user="u002")
    lists = model.recommend("u002", k=3, reasons=True)
    for item, because, reason in lists.select("item", "because", "reason").iter_rows():
        without = {
            gone: model.recommend(history=history.filter(pl.col("item") != gone), k=200)
            .filter(item=item)["score"]
            .sum()
            for gone in history["item"].unique()
        }
        assert without[because] == pytest.approx(min(without.values()), rel=1e-4)
        assert reason == f"because you bought {because}"


@pytest.mark.parametrize("plugins", ["user-knn", "ials"])
def test_without_explain_the_reason_is_the_item_that_scores_it_highest_alone(plugins):
    model = Pipeline(plugins).fit(synthetic("purchases").frame().select("user", "item"))
    history = model.data.frame().filter(user="u002")["item"].unique()
    lists = model.recommend("u002", k=3, reasons=True)
    assert lists.equals(
        model.recommend(k=3, reasons=True).filter(user="u002").with_columns(lists["score"])
    )
    for item, because in lists.select("item", "because").iter_rows():
        alone = {
            one: model.recommend(history=[one], k=200).filter(item=item)["score"].sum()
            for one in history
        }
        assert alone[because] == pytest.approx(max(alone.values()), rel=1e-4)


def test_the_estimate_is_exact_for_a_sum_over_the_history(monkeypatch):
    model = Pipeline("slim").fit(synthetic())
    exact = model.recommend(reasons=True).join(model.data.frame().group_by("user").len(), "user")
    monkeypatch.delattr(type(model.ranker), "explain")
    both = exact.join(model.recommend(reasons=True), ["user", "rank"]).filter(pl.col("len") <= 40)
    assert len(both) > 2_000 and both["because"].eq_missing(both["because_right"]).all()


def test_scores_below_zero_have_reasons_too():
    pipeline = Pipeline("gru4rec(epochs=1,rank=8,repeat_head=true)", goal="next", repeats=True)
    lists = pipeline.fit(synthetic("purchases", users=60)).recommend(k=3, reasons=True)
    assert (lists["score"] < 0).all() and lists["because"].count() > 0.9 * len(lists)


def test_no_reason_is_made_up():
    data = events("u,a v,a v,b w,c")
    assert Pipeline("popular").fit(data).recommend("u", reasons=True)["because"].is_null().all()
    reasons = Pipeline("item-knn", repeats=True).fit(data).recommend("u", reasons=True)["reason"]
    assert reasons.to_list() == [
        "because you chose it before",
        "because you chose a",
        "popular with everyone",
    ]


@pytest.mark.parametrize("plugins", ["ease", "rsvd,cosine", "bpr"])
def test_similar_items_and_the_best_users_share_the_items_taste(plugins):
    model = Pipeline(plugins).fit(synthetic())
    similar = model.similar("i000", 5)
    assert similar["title"].str.starts_with("Garden").all() and "i000" not in similar["item"]
    histories = model.data.frame().join(model.audience("i009", 10), "user")
    assert (
        "i009" not in histories["item"]
        and np.mean(model.data.items.index(histories["item"]) % 3 == 0) > 0.7
    )


def test_bought_together_counts_orders_rather_than_customers():
    model = Pipeline("popular").fit(
        events("u,tea,1 u,cup,1 u,saw,2 v,tea,3 v,cup,3 v,jam,3", "user,item,order")
    )
    found = model.similar("tea", together=True)
    assert found["item"].to_list() == ["cup", "jam"] and found["score"][0] == 2 / (2 + 2)


def test_the_commands_answer_like_python_and_update_takes_in_an_overlap():
    rows = synthetic("purchases").frame()
    rows[:8000].write_csv("old.csv")
    rows[7000:].write_csv("new.csv")
    synthetic("purchases").items.table.write_csv("items.csv")
    cli(
        "fit",
        "--data",
        "old.csv",
        "--items",
        "items.csv",
        "--plugins",
        "ease",
        "--out",
        "model",
        "--no-track",
    )
    assert cli_json("update", "model", "--data", "new.csv")["added"]["events"] == len(rows) - 8000
    model = recfw.load_model("model")
    assert model.recommend().equals(Pipeline("ease").fit(synthetic("purchases")).recommend())
    flags = ["--where", "category!=travel", "--cap", "category=2", "--diversity", "0.2"]
    keywords = {"where": "category!=travel", "cap": {"category": 2}, "diversity": 0.2}
    assert (
        cli_json("recommend", "model", "--user", "u001", "--reasons", *flags)["lists"]
        == model.recommend("u001", reasons=True, **keywords).to_dicts()
    )
    assert (
        cli_json("similar", "model", "--item", "i001", *flags)["items"]
        == model.similar("i001", **keywords).to_dicts()
    )
    assert (
        cli_json("audience", "model", "--item", "i001")["users"]
        == model.audience("i001").to_dicts()
    )


def test_an_update_keeps_the_models_filters_and_can_be_run_twice():
    log = frame("a,x,buy a,y,view b,y,buy c,x,view", "user,item,event")
    model = Pipeline("ials").fit(recfw.narrow(recfw.load(log), events="purchase"))
    assert recfw.update(model, log).ranker is model.ranker
    for rows, count in (("d,x,buy d,y,view", 3), ("e,x,buy e,y,view", 4)):
        model = recfw.update(model, frame(rows, "user,item,event"))
        assert len(model.data) == count


def test_an_update_with_returns_alone_keeps_them():
    model = Pipeline("popular").fit(events("a,x,2 b,y,1", "user,item,quantity"))
    assert len(recfw.update(model, frame("a,x,-1", "user,item,quantity")).data.returns) == 1


def test_no_means_false_only_in_a_column_of_yes_and_no():
    items = frame("x,NO,no y,N,n z,SE,yes", "item,country,listed")
    model = Pipeline("popular").fit(events("a,w", items=items))
    assert model.recommend("a", where="country=NO")["item"].to_list() == ["x"]
    assert model.recommend("a", where="listed=false")["item"].to_list() == ["x", "y"]


@pytest.mark.parametrize("last", ["", ",purchase"])
def test_a_reason_says_bought_only_of_a_purchase(last):
    rows = " ".join(f"{pair},2{last}" for pair in ("u,a", "v,a", "v,b", "w,c"))
    data = events(rows, "user,item,price" + ",event" * bool(last))
    model = Pipeline("item-knn").fit(data)
    model.histories.add(
        [
            {"user": user, "item": "a", "event": event, "price": 2.0}
            for user, event in (("x", "view"), ("y", "purchase"))
        ]
    )
    lists = model.recommend(["u", "x", "y"], 1, deny="a", reasons=True)
    assert lists["reason"].to_list() == [
        f"because you {verb} a" for verb in ("bought", "chose", "bought")
    ]
