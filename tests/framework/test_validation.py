"""Validation splits, builds the truth and measures as the test does."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pytest

import recfw
from recfw import Holdout, Pipeline, RecfwError
from samples import cli, cli_json, events, real, synthetic

WORDS = {
    "time": "events from",
    "rolling": "events from",
    "user-time": "latest 12%",
    "random": "a random 12%",
    "kfold": "a random 12%",
    "last": "each user's last",
    "users": "of users held out",
}


class Spy:
    """Keeps the validation data that a ranker would get."""

    holdouts = []  # noqa: RUF012 (shared with the copies that a pipeline makes)

    def fit(self, data, context):
        self.holdouts.append(Holdout.of(data, context))

    def score(self, queries):
        return np.ones(queries.shape)


@dataclass
class Misses:
    """A third party's evaluator, for which less is better."""

    higher_is_better = False

    def measure(self, results):
        return 1.0 - results.hits.any(axis=1)


def validation_of(data, pipeline=None, **protocol):
    recfw.evaluate(Pipeline([Spy()], **pipeline or {}), data, metrics=["ndcg"], **protocol)
    return Spy.holdouts[-1]


def large():
    return synthetic(users=2500, events=15)


def with_purchases():
    rows = synthetic().frame().drop("rating", "weight", strict=False)
    is_purchase = np.random.default_rng(0).random(len(rows)) < 0.3
    return recfw.load(rows.with_columns(event=pl.Series(np.where(is_purchase, "purchase", "view"))))


@pytest.mark.parametrize("method", WORDS)
def test_validation_takes_the_tests_method(method):
    splits = recfw.split(large(), method, folds=2)
    assert WORDS[method] in validation_of(large(), split=splits).description


@pytest.mark.parametrize("method", ["time", "user-time", "random", "last"])
def test_given_files_show_their_method(method):
    [part] = recfw.split(large(), method)
    holdout = validation_of(recfw.load(part.train.frame()), test=part.test.frame())
    assert WORDS[method] in holdout.description


@pytest.mark.parametrize(
    ("goal", "method"), [("top", "time"), ("next", "last"), ("rating", "random")]
)
def test_without_a_test_the_goal_decides(goal, method):
    Pipeline([Spy()], goal=goal).fit(large())
    assert WORDS[method] in Spy.holdouts[-1].description


@pytest.mark.parametrize("method", ["random", "last", "user-time"])
@pytest.mark.parametrize("repeats", [False, True])
def test_validation_gives_the_figure_that_a_test_on_the_same_events_gives(method, repeats):
    data = synthetic("purchases")
    pipeline = Pipeline("item-knn", repeats=repeats, validation=method, objective="recall@20")
    holdout = Holdout.of(data, pipeline.context(data))
    result = recfw.evaluate(pipeline, data, split=recfw.split(data, method, share=0.12))
    assert holdout.measure(holdout.fit(pipeline.plan)).value == pytest.approx(
        result.metrics["item-knn"]["recall@20"], abs=1e-3
    )


def test_validation_takes_the_tests_threshold_cutoff_and_target_events():
    strict, lenient = (validation_of(synthetic(), split="random", k=20, relevant=r) for r in (5, 1))
    assert strict.metric == "ndcg@20" and set(strict.truth.data) == {5}
    assert lenient.truth.nnz > strict.truth.nnz
    everything, bought = (
        validation_of(with_purchases(), split="random", target_events=targets)
        for targets in ((), "purchase")
    )
    assert bought.truth.nnz == pytest.approx(0.3 * everything.truth.nnz, rel=0.2)
    assert len(bought.train) == len(everything.train)


def test_target_events_are_the_only_hits():
    train = events(
        "u,a,view v,a,view v,b,purchase v,c,view w,b,view", "user,item,event", hide="all"
    )
    test = events("u,b,view u,c,purchase", "user,item,event").frame()
    figures = [
        recfw.evaluate(Pipeline("popular"), train, test=test, k=1, target_events=targets).metrics
        for targets in ((), "purchase")
    ]
    assert [one["popular"]["hit_rate@1"] for one in figures] == [1, 0]
    with pytest.raises(RecfwError, match="purchase"):
        recfw.evaluate(Pipeline("popular"), train, test=test, target_events="purchace")


def test_a_period_with_few_users_gives_way_to_a_share_of_each():
    rows = synthetic().frame().sort("user", "timestamp")  # each user comes once, and leaves
    data = recfw.load(rows.with_columns(timestamp=1_700_000_000 + pl.int_range(pl.len())))
    [part] = recfw.split(data)
    assert "latest 20%" in part.description and "would test only" in part.notes[0]
    pipeline = Pipeline("popular")
    timed = replace(data, test_split="time")
    assert len(Holdout.of(timed, pipeline.context(timed)).users) > 200
    forced = recfw.evaluate(pipeline, data, split=recfw.split(data, "time", share=0.3), relevant=1)
    assert "too few to tell" in forced.notes[-1]


def test_any_evaluator_is_an_objective_and_a_file_is_validation_data(install):
    install("evaluator", "misses", Misses)
    [part] = recfw.split(synthetic(), "random")
    part.train.frame().write_csv("train.csv")
    part.test.frame().write_csv("valid.csv")
    flags = ["tune", "--data", "train.csv", "--plugins", "svd", "--trials", "5", "--no-track"]
    result = cli_json(*flags, "--objective", "misses@5", "--validation", "valid.csv")
    values = [trial["misses@5"] for trial in result["trials"]]
    assert result["validation"] == {"misses@5": min(values)} and min(values) < max(values)
    assert "the given validation set" in result["method"]
    assert "each user's last" in cli(*flags, "--validation", "last").stdout
    assert "needs --goal rating" in cli(*flags, "--objective", "rmse", fails=True).stderr


def test_tuning_under_a_random_split_does_no_harm_on_movielens():
    data = recfw.load(real("ml-100k.zip"))
    splits, plain = recfw.split(data, "random"), Pipeline("rp3beta")
    tuned = Pipeline("tuned=rp3beta", recfw.tune(plain, splits[0].train, 10).best)
    figures = recfw.evaluate([plain, tuned], data, split=splits, metrics=["ndcg"]).metrics
    assert figures["tuned"]["ndcg@10"] > figures["rp3beta"]["ndcg@10"] - 0.01
