from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import recfw
from recfw import Context, Pipeline, RecfwError
from recfw_engagement import recipe
from recfw_engagement.engagement import Engagement
from samples import START, cli, frame, python, shoppers, synthetic


def test_churn_is_ranked_and_calibrated_and_the_long_gone_are_not_worth_saving():
    extra = pl.DataFrame(
        {
            "user": ["gone", "fresh"],
            "item": "1",
            "timestamp": [START + timedelta(d) for d in (19, 718)],
            "price": 500.0,
        }
    )
    findings = recfw.analyze("engagement", pl.concat([shoppers(720), extra]))
    tested = {row["model"]: row for row in findings.frames["Churn, tested"].to_dicts()}
    assert tested["engagement"]["auc"] > max(0.8, tested["recency alone"]["auc"] - 0.01)
    assert tested["engagement"]["brier"] < 0.75 * tested["base rate"]["brier"]
    customers = findings.frames["Customers"]
    churned, fresh = (
        customers.with_row_index().filter(user=name).row(0, named=True)
        for name in ("gone", "fresh")
    )
    assert churned["p_churn"] > fresh["p_churn"] and churned["index"] > 100 > fresh["index"]
    assert "700 days" in churned["reasons"] or "701 days" in churned["reasons"]


@pytest.mark.parametrize(("days", "classifier"), [(120, True), (300, True), (120, False)])
def test_a_future_independent_of_the_past_scores_at_chance(days, classifier):
    options = {"horizon": 50} | ({"trees": 30, "folds": 2} if classifier else {})
    findings = recfw.analyze("engagement", shoppers(days, lasting=False, count=1500), options)
    assert findings.metrics["auc"] == pytest.approx(0.5, abs=0.06)
    assert ("held-out customers" in " ".join(findings.notes)) == (days == 120 and classifier)


def test_labels_come_from_after_the_cutoff_and_features_from_before():
    days = {
        "gone": [0, 5],
        "back": [0, 15],
        "keen": [1, 12, 14, 20],
        "twice": [2, 16, 16, 16],
        "late": [18],
    }
    rows = [(user, "x", START + timedelta(day)) for user, own in days.items() for day in own]
    data = recfw.load(pl.DataFrame(rows, ["user", "item", "timestamp"], orient="row"))
    examples = recfw.create("engagement", {"horizon": 10}).examples(data, Context(data))
    latest = examples.take(examples.ago == 10)
    found = zip(
        data.users.ids[latest.user],
        latest.label,
        latest.features["days since the last purchase"],
        strict=True,
    )
    assert list(found) == [("back", 1, 10), ("gone", 0, 5), ("keen", 2, 9), ("twice", 1, 8)]


def test_the_classifier_refuses_too_little_history_or_one_class_with_the_reason():
    with pytest.raises(RecfwError, match="covers 99 days, and a horizon of 90 needs 180"):
        recfw.analyze("engagement", shoppers(100), {"classifier": True})
    daily = pl.DataFrame(
        [(u, "x", START + timedelta(d)) for u in range(30) for d in range(60)],
        ["user", "item", "timestamp"],
        orient="row",
    )
    with pytest.raises(RecfwError, match="0% of the examples churn"):
        recfw.analyze("engagement", daily, {"horizon": 10, "classifier": True})


def test_the_command_writes_every_customer_and_needs_no_torch():
    (rows := shoppers(200)).write_csv("orders.csv")
    flags = "engagement --data orders.csv --horizon 40 --set engagement.join=stack --set engagement.folds=2 --out churn.csv --no-track"
    output = python(
        f"import sys, recfw_cli; recfw_cli.main({flags.split()}, standalone_mode=False); print('torch' in sys.modules)"
    )
    assert all(
        part in output
        for part in ("recency alone", "random forest", "Confusion matrix", "base rate")
    )
    assert output.endswith("False\n")
    written = pl.read_csv("churn.csv")
    assert written.columns[:5] == ["user", "p_churn", "class", "value_at_stake", "reasons"]
    assert len(written) == rows["user"].n_unique()


def test_the_classes_segment_a_pipeline_and_name_segments():
    shoppers(300).write_csv("orders.csv")
    assert set(Pipeline("engagement,popular").fit("orders.csv").segments()["segment"]) == {0, 1, 2}
    assert (
        "highly engaged"
        in cli("segments", "--data", "orders.csv", "--plugins", "engagement", "--no-track").stdout
    )


def test_deep_hybrid_recommends_an_item_with_a_description_and_no_events():
    data = synthetic("purchases", users=200, events=15)
    items = pl.concat([data.items.table, frame("new,Garden,garden", "item,title,category")])
    model = Pipeline("deep-hybrid", {"deep-hybrid.epochs": 3}).fit(
        recfw.load(data.frame(), items=items)
    )
    ranks = [
        model.recommend(history=frame(history), k=200).filter(item="new")
        for history in ("u,i000 u,i003 u,i006", "u,i001 u,i004 u,i007")
    ]
    assert ranks[0]["source"][0] == "model" and ranks[0]["rank"][0] < 70 < ranks[1]["rank"][0]


def test_a_sentence_model_finds_items_that_share_no_word():
    items = frame("a,Puppy b,Dog c,Spreadsheet d,Invoice", "item,title")
    model = Pipeline("text", {"text.model": "sentence-transformers/all-MiniLM-L6-v2"}).fit(
        recfw.load(frame("u,a v,c"), items=items)
    )
    assert model.recommend(k=1)["title"].to_list() == ["Dog", "Invoice"]


def test_visitors_who_never_bought_are_not_churned_customers():
    bought = shoppers(200).with_columns(event=pl.lit("purchase"))
    log = pl.concat([bought, bought.with_columns(user="v" + pl.col("user"), event=pl.lit("view"))])
    with_visitors, without = (
        recfw.analyze("engagement", rows, {"horizon": 40}) for rows in (log, bought)
    )
    assert with_visitors.metrics["base_rate"] == without.metrics["base_rate"]
    assert len(with_visitors.frames["Customers"]) == len(without.frames["Customers"])
    segments = recfw.analyze("segments", log).frames["Customers"]
    assert (segments["user"].str.starts_with("v") == (segments["segment"] == "never bought")).all()


def test_labels_by_hand():
    """The data ends on 30 June, so the latest cutoff is 31 May, and the next 26 May."""
    later = {
        "gone": [],
        "looks": [("view", "06-10")],
        "late": [("buy", "06-30")],
        "one day": [("buy", "06-10")] * 3,
        "often": [("buy", "05-31"), ("buy", "06-11"), ("buy", "06-28")],
        "just before": [("buy", "05-30")],
    }
    rows = [
        (user, "tea", event, f"2024-{day}")
        for user, own in later.items()
        for event, day in [("buy", "01-01"), *own]
    ]
    data = recfw.load(pl.DataFrame(rows, ["user", "item", "event", "timestamp"], orient="row"))
    examples = Engagement(horizon=30).examples(data, recfw.Context(data))
    for ago, labels in ((30, [0, 0, 1, 1, 2, 0]), (35, [0, 0, 0, 1, 1, 1])):
        own = examples.take(examples.ago == ago)
        assert dict(zip(data.users.ids[own.user], own.label, strict=True)) == dict(
            zip(later, labels, strict=True)
        )


def test_the_recipe_names_a_missing_torch_before_any_training(monkeypatch):
    def without_torch(*arguments, **keywords):
        raise RecfwError("This needs torch")

    monkeypatch.setattr(recipe, "Pipeline", without_torch)
    monkeypatch.delattr(Engagement, "examples")
    with pytest.raises(RecfwError, match="needs torch"):
        recfw.analyze("reproduce-engagement", synthetic("purchases"))


def test_models_that_are_joined_anew_equal_fresh_ones():
    data, vote = synthetic("purchases", users=150), Engagement(trees=2, folds=2)
    examples = vote.examples(data, Context(data, 0))
    examples = examples.take(np.arange(len(examples.label)) % (len(examples.label) // 150) == 0)
    stack, trained = replace(vote, join="stack"), vote.train_models(examples, 0)
    shared, fresh = (stack.train_models(examples, 0, given) for given in (trained, None))
    assert shared["folds"][0] is trained["folds"][0]
    assert (shared["weights"] == fresh["weights"]).all()
