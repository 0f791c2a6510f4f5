import re
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import log_softmax

import fakes
import recfw
from recfw import Pipeline, RecfwWarning
from recfw_auto import budget, correction, network, search
from recfw_auto.candidates import Examples
from recfw_auto.selection import forward_selection
from recfw_factors.ials import Ials
from samples import cli, cli_json, events, ndcg, python, synthetic

QUICK = {"auto.effort": "quick"}


@pytest.mark.parametrize("learner", ["trees", "network"])
def test_rerank_learns_what_its_parts_miss(learner):
    plugins = f"popular,random,rerank(learner={learner})"
    assert ndcg(plugins, synthetic("purchases", users=1000)) > 1.3  # by the items' attributes
    assert ndcg(plugins, synthetic("purchases", users=1000, loyalty=0)) < 1.15


def test_the_networks_gradients_are_those_of_its_loss():
    random, sizes = np.random.default_rng(0), np.array([3, 4])
    layers = [random.normal(size=shape) for shape in ((5, 4), 4, (4, 1), 1)]
    inputs, hits = random.normal(size=(7, 5)), np.array([1, 0, 0, 1, 1, 0, 0], bool)

    def loss():
        logits = (np.maximum(inputs @ layers[0] + layers[1], 0) @ layers[2] + layers[3])[:, 0]
        pairs = zip(np.split(logits, [3]), np.split(hits, [3]), strict=True)
        return np.mean([-log_softmax(own)[hit].sum() / hit.sum() ** 0.5 for own, hit in pairs])

    for layer, gradient in zip(
        layers, network._gradients(layers, inputs, hits, sizes), strict=True
    ):
        before, step = loss(), 1e-6 * random.normal(size=layer.shape)
        layer += step
        assert loss() - before == pytest.approx((gradient * step).sum(), abs=1e-9)


def test_rerank_on_tiny_data_adds_up_ranks_and_says_so():
    model = Pipeline("popular,rerank").fit(events("a,x b,x b,y c,z c,y"))
    assert (
        model.recommend("a")["item"].to_list() == ["y", "z"]
        and "too little data" in model.metadata["notes"][0]
    )


@pytest.mark.parametrize(
    ("kind", "goal"), [("purchases", "top"), ("ratings", "next"), ("ratings", "rating")]
)
def test_what_auto_chose_can_be_rerun_from_its_config(kind, goal):
    synthetic(kind, users=500, events=14).frame().write_csv("log.csv")
    flags = ["--data", "log.csv", "--goal", goal, "--set", "auto.effort=quick", "--no-track"]
    printed = cli("fit", *flags, "--out", "auto").stdout
    chosen = tomllib.loads(Path("auto/chosen.toml").read_text())
    assert f'plugins = "{chosen["plugins"]}"' in printed and "falls back" not in printed
    cli("fit", "--config", "auto/chosen.toml", "--out", "direct", "--no-track")
    auto, direct = map(recfw.load_model, ("auto", "direct"))
    if goal == "rating":
        assert auto.predict("log.csv").equals(direct.predict("log.csv"))
    else:
        assert auto.recommend().equals(direct.recommend())


def test_auto_is_the_default_and_beats_the_baselines():
    flags = ["--set", "synthetic.users=300", "--set", "synthetic.items=100", "--no-track"]
    metrics = cli_json("pipeline", *flags)["metrics"]
    assert (
        metrics["auto"]["ndcg@10"] > 1.5 * metrics["popular"]["ndcg@10"]
        and "rmse" in metrics["auto"]
    )


@pytest.mark.parametrize(("goal", "baseline"), [("top", "popular"), ("rating", "bias")])
def test_tiny_or_structureless_data_gets_a_baseline_and_says_so(goal, baseline):
    random = np.random.default_rng(0)
    noise = pl.DataFrame(
        {
            "user": random.integers(400, size=8000),
            "item": random.zipf(1.3, 8000) % 200,
            "rating": random.integers(1, 6, 8000),
        }
    )
    for data, reason in ((noise.head(12), "too small"), (noise, "no model clearly beats it")):
        metadata = Pipeline("auto", QUICK, goal=goal).fit(data).metadata
        assert metadata["choices"]["plugins"] == baseline and reason in metadata["notes"][0]


def test_third_party_rankers_take_part_and_a_failing_one_is_left_out(install):
    install("ranker", "sibling", fakes.Sibling)
    install("ranker", "faulty", fakes.WrongShape)
    first = np.arange(400) * 2  # each pair of items occurs once, so only the plugin can know it
    others = np.stack([first, first + 1], axis=1)
    rows = pl.DataFrame({"user": np.arange(800) // 2, "item": others.ravel()}).with_columns(
        pl.col("item").cast(str).str.zfill(3)
    )
    with pytest.warns(RecfwWarning, match="auto leaves out faulty"):
        metadata = Pipeline("auto", QUICK, goal="next").fit(rows).metadata
    assert "sibling" in metadata["choices"]["plugins"]


def test_auto_works_without_torch():
    code = (
        "import sys, recfw\n"
        "class Missing:\n"
        "    def find_spec(self, name, *_):\n"
        "        if name == 'torch': raise ModuleNotFoundError(name=name)\n"
        "sys.meta_path.insert(0, Missing())\n"
        "data = recfw.load('synthetic', options={'synthetic.users': 200, 'synthetic.items': 100})\n"
        "print(recfw.Pipeline('auto', goal='next').fit(data).metadata['notes'])"
    )
    assert (
        "auto chose" in (output := python(code)) and "sasrec (an extra is not installed)" in output
    )


@pytest.mark.parametrize("days", [(0.85,), (0.7, 0.85)])
def test_rerank_has_the_same_features_on_a_fold_of_one_day(days):
    rows = synthetic("purchases").frame().drop("order").sample(fraction=1, shuffle=True, seed=0)
    day = sum(pl.int_range(pl.len()) >= share * len(rows) for share in days)
    model = Pipeline("item-knn,rerank").fit(rows.with_columns(timestamp=pl.date(2024, 1, 1 + day)))
    assert model.ranker.trees_ and set(model.recommend("u001")["source"]) == {"model"}


def test_a_filter_keeps_reranks_order_and_a_narrow_one_gets_more_candidates():
    model = Pipeline("svd,popular,rerank", {"rerank.candidates": 20}).fit(synthetic("purchases"))
    plain = model.recommend("u001", 20)["item"]
    assert model.recommend("u001", 19, deny=plain[0])["item"].equals(plain[1:])
    allowed = [plain[7], plain[3], *model.data.items.ids[-30:]]
    narrow = model.recommend("u001", 12, allow=allowed)
    assert narrow["item"][:2].equals(plain[[3, 7]]) and set(narrow["source"]) == {"model"}
    assert narrow.head(5).equals(model.recommend("u001", 5, allow=allowed))
    long = model.recommend(["u001", "u002"], 100)
    assert set(long["source"]) == {"model"} and long["item"][:20].equals(plain)
    assert long.head(50).equals(model.recommend("u001", 50))
    assert long["item"][100:].n_unique() == 100 and long["score"][100:].is_sorted(descending=True)


def test_include_and_exclude_steer_it_and_it_says_what_it_left_out():
    data, steps = synthetic("purchases", users=250), []
    chose, left_out = (
        Pipeline("auto", QUICK | {"auto.exclude": "ease,ials"})
        .fit(data, steps.append)
        .metadata["notes"][-2:]
    )
    assert "ease" not in chose and "ease, ials (excluded)" in left_out
    assert re.search(r"slist[^(]*\(meant for other goals", left_out)
    assert all(re.match(r"auto, \d+%, about \d+ s left: ", step) for step in steps[1:])
    only = Pipeline("auto", QUICK | {"auto.include": "svd"}).fit(data)
    assert only.metadata["choices"]["plugins"] == "svd"
    with pytest.raises(recfw.RecfwError, match="did you mean 'ease'"):
        Pipeline("auto", {"auto.exclude": "eaze"}).fit(data)


def test_a_strangers_ranker_is_judged_by_what_it_declares(install, monkeypatch):
    members = {
        "slow": {"work": staticmethod(lambda data: 1e4)},
        "picky": {"suits": staticmethod(lambda data: False)},
    }
    members["costly"] = {"serving_work": staticmethod(lambda data: 15.0)}
    for name, own in members.items():
        kind = type(name, (fakes.Fresh,), own | {"__module__": "fakes"})
        monkeypatch.setattr(fakes, name, kind, raising=False)
        install("ranker", name, kind)
    monkeypatch.setitem(budget.EFFORTS, "quick", budget.Effort(60, 0, 20, 1, 100))
    note = Pipeline("auto", QUICK).fit(synthetic("purchases", users=280)).metadata["notes"][-1]
    assert "slow (too slow at this effort)" in note and "picky (meant for other data)" in note
    assert "costly (not worth its time to serve)" in note


def test_where_not_all_can_be_afforded_a_sample_decides(monkeypatch):
    monkeypatch.setattr(search, "MIN_SCREENING_USERS", 100)
    monkeypatch.setattr(search, "SCREENING_SHARE", 10)
    monkeypatch.setitem(budget.EFFORTS, "quick", budget.Effort(1.2, 0, 4, 1, 500))
    chose, left_out = (
        Pipeline("auto", QUICK).fit(synthetic("purchases", users=900)).metadata["notes"][-2:]
    )
    assert "auto chose" in chose and re.search(r"popular[^(]*\(behind on a sample", left_out)


def test_a_slow_part_carries_on_from_its_fit_on_the_window(monkeypatch):
    fits, fit = [], Ials.fit
    monkeypatch.setattr(Ials, "fit", lambda *given: fits.append(1) or fit(*given))
    monkeypatch.setattr("recfw_auto.rerank.SLOW_SECONDS", 0)
    assert ndcg(
        "ials,rerank(learner=network,windows=1)", synthetic("purchases")
    ) > 1.4 and fits == [1]


def test_reranks_reasons_never_score_a_history_over_and_over(monkeypatch):
    model = Pipeline("ials,item-knn,rerank(learner=network)").fit(synthetic("purchases"))
    monkeypatch.setattr("recfw.inference.explaining._from_single_items", None)
    assert model.recommend("u001", reasons=True)["because"].count() == 10


def test_a_ranker_is_chosen_for_what_it_adds_and_not_for_what_it_repeats():
    random = np.random.default_rng(0)
    first, other, noise = random.normal(size=(3, 1500, 20))
    hits = np.eye(20, dtype=bool)[(2 * first + other + random.gumbel(size=first.shape)).argmax(1)]
    scores = np.stack([first, first + 0.1 * noise, other, noise], 2).reshape(-1, 4)
    examples = [Examples(np.float32(scores), hits.ravel(), np.full(1500, 20), np.arange(1500))]
    names = [f"score_{number}" for number in range(4)]
    assert list(forward_selection(examples, names, np.full(4, 0.03))) == [2]
    assert list(forward_selection(examples, names, np.array([0, 0.03, 1, 0.03]))) == []


@pytest.mark.parametrize("trees", [0, 100])
def test_stack_learns_from_a_users_ratings_at_the_same_time(trees, monkeypatch):
    monkeypatch.setattr(correction, "MIN_TREE_RATINGS", 0)
    random, user = np.random.default_rng(0), np.arange(30_000) // 50
    day, item = random.integers(3, size=len(user)), random.random((600, 80)).argsort()[:, :50]
    rating = random.normal(size=(600, 3))[user, day] + random.normal(0, 0.3, len(user))
    times = 1_700_000_000 + 864_000 * day
    rows = pl.DataFrame({"user": user, "item": item.ravel(), "rating": rating, "timestamp": times})
    pipeline = Pipeline("bias,stack", {"stack.trees": trees}, goal="rating")
    figures = recfw.evaluate(pipeline, rows, metrics=["rmse"]).metrics
    assert figures[pipeline.name]["rmse"] < 0.45 < 0.7 < figures["bias"]["rmse"]
    # Without a time there is nothing to go by, so it must stay near its ranker.
    pairs = rows.select("user", "item").head(500)
    model, plain = pipeline.fit(rows), Pipeline("bias").fit(rows)
    assert bool(model.ranker.corrections_[1]["trees"]) == bool(trees)
    assert (model.predict(pairs)["prediction"] - plain.predict(pairs)["prediction"]).std() < 0.25


def test_stack_keeps_the_first_rankers_estimates_until_it_has_ratings_to_learn_from():
    rows = synthetic(users=1200).frame().drop("timestamp")
    few, pairs = rows.head(3000), rows.select("user", "item").head(50)
    model = Pipeline("bias,random,stack").fit(few)
    assert model.predict(pairs).equals(Pipeline("bias").fit(few).predict(pairs))
    grown, plain = recfw.update(model, rows.tail(-3000)), Pipeline("bias").fit(rows)
    assert not grown.predict(pairs).equals(plain.predict(pairs))
    unrated = rows.head(3).with_columns(user=pl.lit("new"), rating=None)
    asked = [("new", item) for item in pairs["item"].unique()]
    assert grown.predict(asked, history=unrated).equals(plain.predict(asked, history=unrated))


def test_stack_refuses_rankers_that_only_rank():
    with pytest.raises(recfw.RecfwError, match="for lists, use rerank"):
        Pipeline("popular,stack").fit(synthetic())
