"""The benchmarks' scoring, and their rule for comparing two libraries."""

import importlib
import runpy
from contextlib import nullcontext
from pathlib import Path

import polars as pl
import pytest

from samples import ROOT, frame, real


@pytest.fixture
def benchmark_module(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module


def test_lists_are_scored_as_by_hand(benchmark_module):
    lists = frame("a,q,1 a,x,2 a,y,3 c,x,1", "user,item,rank").cast({"rank": int})
    figures = benchmark_module("scoring").score_lists(frame("a,x a,y b,x"), lists, 2)
    ndcg = (1 / 1.585) / (1 + 1 / 1.585) / 2
    by_hand = {"ndcg": ndcg, "precision": 0.25, "recall": 0.25, "hit_rate": 0.5, "mrr": 0.25}
    assert figures == pytest.approx({f"{name}@2": v for name, v in by_hand.items()}, rel=1e-3)


@pytest.mark.parametrize("name", ["ml-100k-rating", "beauty-standard-next"])
def test_a_task_equals_that_of_an_independent_script(benchmark_module, monkeypatch, name):
    other = runpy.run_path(real("../yardstick.py"))["TASKS"][name]()
    monkeypatch.setenv("RECFW_DATA", real(""))
    monkeypatch.setattr(tasks := benchmark_module("tasks"), "FOLDER", Path("tasks"))
    for table, expected in other.inputs.items():
        assert pl.read_parquet(tasks.task(name) / f"{table}.parquet").rows() == expected.rows()
    result = pl.read_parquet(tasks.task(name) / "answers.parquet").select("user", "item")
    spread = pl.int_range(pl.len()) % 12 + 1
    if "rating" in name:
        result = result.with_columns(prediction=spread)
    else:  # each answer follows some other items
        result = result.with_columns(place=spread, rank=pl.int_ranges(1, spread + 1)).explode(
            "rank"
        )
        result = result.with_columns(
            item=pl.when(pl.col("rank") == pl.col("place"))
            .then("item")
            .otherwise(pl.format("other {}", "rank"))
        )
    assert tasks.score(name, result) == pytest.approx(other.score(result), abs=1e-4)


def test_both_sides_are_timed_where_they_reach_the_weaker_ones_best(benchmark_module, monkeypatch):
    rules, tested = benchmark_module("equal_quality"), []

    def run(job, name, runs, settings):
        tested.extend([] if name.endswith("validation") else [settings])
        return settings["epochs"] * 2.0, {"ndcg@10": settings["rate"] * settings["epochs"]}

    monkeypatch.setattr(rules, "worker", lambda _: nullcontext(run))
    monkeypatch.setattr(rules, "score", lambda name, figures, users: figures)
    monkeypatch.setattr(rules, "asked_users", lambda name: None)
    ours, theirs = (
        rules.Side(name, "", "", [{"rate": rate} for rate in rates], ("epochs", range(1, 11)))
        for name, rates in (("recfw", (4, 1)), ("other", (0.5, 1)))
    )
    [row] = rules.compare("model", "some-top", ours, [theirs], 5)
    assert tested == [{"rate": 4, "epochs": 3}, {"rate": 1, "epochs": 10}]
    assert (row["Ratio"], row["Aim"]) == (3.33, "5, missed")
