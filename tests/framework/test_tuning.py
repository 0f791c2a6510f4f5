import importlib
import sqlite3
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import optuna
import polars as pl
import pytest
from optuna.distributions import FloatDistribution
from scipy import stats

import recfw
from recfw import Pipeline
from recfw.evaluation import tuning
from recfw.evaluation.search_space import Dimension
from recfw.evaluation.significance import holm
from recfw_hdbscan_rsvd.rsvd import Rsvd
from samples import RECFW, cli, cli_json, synthetic, write

TUNE = ["tune", "--data", "log.csv", "--plugins", "svd", "--trials", "12"]


@pytest.fixture
def log():
    synthetic().frame().write_csv("log.csv")


def runs():
    with sqlite3.connect("mlflow.db") as database:
        query = "SELECT name, (SELECT count(*) FROM tags WHERE key = 'mlflow.parentRunId' AND value = run_uuid_) FROM (SELECT name, run_uuid AS run_uuid_ FROM runs)"
        return dict(database.execute(query).fetchall())


def test_tuning_improves_on_the_defaults_and_its_config_runs(log):
    result = cli_json(*TUNE)
    assert result["best"]["svd.rank"] < 16 and runs()["tune svd"] == 12
    tuned, plain = (
        cli_json("pipeline", *flags, "--no-track")
        for flags in (["--config", "tuned.toml"], TUNE[1:5])
    )
    assert tuned["metrics"]["svd"]["ndcg@10"] > 1.2 * plain["metrics"]["svd"]["ndcg@10"]


def test_tuning_never_sees_the_test_events(log):
    flags = [*TUNE, "--cutoff", "2024-10-01", "--no-track"]
    first = cli_json(*flags)["trials"]
    later = pl.col("timestamp") >= pl.datetime(2024, 10, 1)
    synthetic().frame().with_columns(
        item=pl.when(later).then("x" + pl.col("item")).otherwise("item")
    ).write_csv("log.csv")
    assert cli_json(*flags, "--store", "other.duckdb")["trials"] == first


def test_a_killed_search_carries_on_to_the_same_result(log):
    flags = [*TUNE[:-1], "24", "--no-track"]

    def finished():
        try:
            with sqlite3.connect("file:recfw.trials.db?mode=ro", uri=True) as database:
                return database.execute(
                    "SELECT count(*) FROM trials WHERE state = 'COMPLETE'"
                ).fetchone()[0]
        except sqlite3.Error:
            return 0

    with subprocess.Popen(
        [*RECFW, *flags], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        while process.poll() is None and finished() < 7:
            time.sleep(0.01)
        process.kill()
    assert not Path("tuned.toml").exists()
    assert cli_json(*flags)["trials"] == cli_json(*flags, "--store", "other.duckdb")["trials"]
    assert finished() == 24


def test_given_options_stay_and_unchanged_stages_are_fitted_once(monkeypatch):
    fits, fit = [], Rsvd.fit
    monkeypatch.setattr(Rsvd, "fit", lambda *given: fits.append(1) or fit(*given))
    result = recfw.tune(
        Pipeline("rsvd,cosine", {"rsvd.rank": 8, "rsvd.presence": 1}), synthetic(), 6
    )
    assert len(fits) == 1 and result.trials["user-knn.neighbors"].n_unique() > 3
    assert not {"rsvd.rank", "user-knn.raters"} & set(result.trials.columns)


def test_the_trials_of_a_round_keep_apart():
    space = {name: Dimension(FloatDistribution(0, 1)) for name in "abc"}
    study = optuna.create_study(direction="maximize")
    for _ in range(3):
        batch = tuning._next_round(space, study.trials, 14, seed=0)
        for parameters in batch:
            distance = sum((parameters.get(name, 0) - 0.6) ** 2 for name in space)
            tuning._record(study, space, parameters, -distance)
    assert np.ptp([list(parameters.values()) for parameters in batch], axis=0).mean() > 0.3


def test_holm_by_hand():
    assert holm(np.array([0.01, 0.04, 0.03, 0.5])) == pytest.approx([0.04, 0.09, 0.09, 0.5])


@pytest.mark.parametrize(("goal", "metric"), [("top", "ndcg@10"), ("rating", "rmse")])
def test_a_comparisons_statistics_agree_with_scipy(goal, metric):
    result = recfw.compare(
        [Pipeline(name, goal=goal) for name in ("cosine", "pearson")], synthetic(), seeds=1
    )
    users = result.runs[0].per_user.filter(metric=metric, group="warm").sort("user")
    first, second = (users.filter(pipeline=name) for name in ("cosine", "pearson"))
    power, row = 1 + (goal == "rating"), result.tables["Results"].row(0, named=True)
    totals = [(part["value"] ** power * part["weight"]).to_numpy() for part in (first, second)]
    assert result.tables["Paired tests"]["p"][0] == pytest.approx(
        stats.ttest_rel(*totals).pvalue,
        rel=1e-6 if goal == "top" else 0.01,  # RMSE is a ratio
    )

    def pooled(total, weight):
        return (total.sum() / weight.sum()) ** (1 / power)

    theirs = stats.bootstrap(
        (totals[0], first["weight"].to_numpy()),
        pooled,
        paired=True,
        n_resamples=2000,
        method="percentile",
        rng=0,
    )
    assert (row["low"], row["high"]) == pytest.approx(tuple(theirs.confidence_interval), abs=0.004)
    assert row["low"] < row[metric] < row["high"]
    assert (
        result.tables["By activity"]["users"].sum()
        == result.tables["By segment"]["users"].sum()
        == len(first)
    )


def test_compare_with_folds_and_seeds_tracks_a_child_for_each_pipeline(log):
    flags = [
        "compare",
        "--data",
        "log.csv",
        "--plugins",
        "random",
        "--plugins",
        "svd",
        "--set",
        "svd.rank=3",
        "--split",
        "kfold",
        "--folds",
        "2",
        "--seeds",
        "2",
    ]
    result = cli_json(*flags, "--out", "table.tex")
    assert set(result["metrics"]) == {"random", "svd", "popular", "bias"} and runs()["compare"] == 4
    assert result["tables"]["Results"][0]["sd over seeds"] > 0
    assert "Hit rate@10" in Path("table.tex").read_text()
    assert "Paired tests" in cli(*flags, "--out", "table.md", "--no-track").stdout
    assert Path("table.md").read_text().startswith("| log | NDCG@10 | Precision@10 |")
    assert "belongs to none" in cli(*flags, "--set", "ease.items=3", fails=True).stderr


def test_ranges_can_be_choices_and_replace_the_declared_ones(log):
    flags = ["tune", "--data", "log.csv", "--plugins", "svd", "--no-track"]
    trials = cli_json(*flags, "--range", "svd.rank=2,3,5")["trials"]
    assert sorted(trial["svd.rank"] for trial in trials[1:]) == [2, 3, 5]
    trials = cli_json(*flags, "--range", "svd.rank=40..50", "--trials", "5")["trials"]
    assert all(40 <= trial["svd.rank"] <= 50 for trial in trials[1:])
    assert "svd.rank" in cli(*flags, "--range", "svd.rnak=2..3", fails=True).stderr
    assert "the lower first" in cli(*flags, "--range", "svd.rank=9..3", fails=True).stderr


PLUGIN = """
from dataclasses import dataclass
import numpy as np
from recfw import option

@dataclass
class Edited:
    power: float = option(1.0, "An exponent", tune=(0.5, 2.0))

    def fit(self, data, context):
        self.scores_ = weigh(data.popularity) * self.power

    def score(self, queries):
        return np.tile(self.scores_, (len(queries), 1))

def weigh(counts):
    return %s
"""


def test_trials_are_not_reused_after_the_plugins_code_changes(install, monkeypatch):
    monkeypatch.syspath_prepend(".")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    write("edited_plugin.py", PLUGIN % "-1.0 * counts")
    importlib.invalidate_caches()
    module = importlib.import_module("edited_plugin")

    def search():
        return recfw.tune(Pipeline([module.Edited()]), synthetic(), 3, journal="trials.db")

    faulty = search()
    assert (faulty.resumed, search().resumed) == (0, 3)
    write("edited_plugin.py", PLUGIN % "counts + 0.0")
    importlib.reload(module)
    fixed = search()
    assert fixed.resumed == 0 and fixed.value > faulty.value


def test_a_tuned_config_names_its_overlap_with_another_split(log):
    cli(*TUNE[:-1], "2", "--split", "random", "--no-track")
    flags = ["pipeline", "--config", "tuned.toml", "--no-track"]
    assert not any("tuned on" in note for note in cli_json(*flags)["notes"])
    seen = len(recfw.split(synthetic(), "random")[0].train)
    notes = cli_json(*flags, "--split", "kfold", "--folds", "2")["notes"]
    assert any(f"tuned on {seen:,} of these {len(synthetic()):,} test" in note for note in notes)


def test_trials_reach_mlflow_as_they_finish_with_config_and_duration(log, monkeypatch):
    logged, run_trial = [], tuning._run_trial

    def counting(*given):
        logged.append(runs()["tune svd"] if Path("mlflow.db").exists() else 0)
        return run_trial(*given)

    monkeypatch.setattr(tuning, "_run_trial", counting)
    cli(*TUNE[:-1], "3")
    assert logged == [0, 1, 2] and runs()["tune svd"] == 3
    with sqlite3.connect("mlflow.db") as database:
        rows = database.execute(
            "SELECT status, end_time - start_time, min(key) FROM runs JOIN metrics USING (run_uuid) GROUP BY run_uuid"
        ).fetchall()
    assert len(rows) == len(list(Path("mlruns").rglob("config.toml"))) == 4
    for status, duration, first in rows:
        assert (status, first) == ("FINISHED", "1_validation.ndcg_at_10") and duration > 0


@dataclass
class Noisy:
    """Each value of its option is as good as any other."""

    draw: int = recfw.option(0, "Picks the noise", tune=(0, 10**6))

    def fit(self, data, context):
        pass

    def score(self, queries):
        return np.random.default_rng(self.draw).random(queries.shape)


def test_the_defaults_mostly_stay_where_trials_differ_only_by_luck():
    found = [recfw.tune(Pipeline([Noisy()], seed=seed), synthetic(), 6) for seed in range(12)]
    lucky = sum(one.trials["ndcg@10"].arg_max() > 0 for one in found)
    assert lucky >= 8 and sum(bool(one.best) for one in found) <= lucky / 2


def test_a_trial_that_diverges_does_not_end_the_search():
    ranges = {"bpr.learning_rate": [0.1, 1e4]} | {
        f"bpr.{name}": [] for name in ("rank", "epochs", "regularization", "negatives")
    }
    result = recfw.tune(Pipeline("bpr"), synthetic(), 3, ranges=ranges)
    assert result.trials["ndcg@10"].is_infinite().sum() == 1 and result.value > 0
