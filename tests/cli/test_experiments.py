"""A paper's experiment from the command line: tables, splits, run files and other tools' lists."""

import shutil
import subprocess
from pathlib import Path

import ir_measures
import polars as pl
import pytest

import recfw
import recfw.evaluation.tuning
from samples import cli, cli_json, synthetic, write

COMPARE = ["compare", "--data", "log.csv", "--no-track", "--metrics", "ndcg,recall"]
COMPARE += ["--seeds", "1"]


@pytest.fixture(autouse=True)
def log(own_folder):
    """With spaces in the ids, which a TREC file cannot hold as they are."""
    rows = (
        synthetic().frame().with_columns(item="no. " + pl.col("item"), user="é " + pl.col("user"))
    )
    rows.write_csv("log.csv")


def figures(*arguments):
    return cli_json(*arguments)["metrics"]


def test_an_outside_library_gets_our_figures_from_the_run_files():
    names = {"ndcg": "nDCG", "recall": "R", "precision": "P", "mrr": "RR", "hit_rate": "Success"}
    flags = [
        "--plugins",
        "a/b=item-knn",
        "-k",
        "5,20",
        "--out-runs",
        "runs",
        "--out-users",
        "users.csv",
    ]
    ours = figures(*COMPARE, *flags, "--metrics", ",".join(names))["a/b"]
    qrels = list(ir_measures.read_trec_qrels("runs/log/fold-1/qrels.txt"))
    run = list(ir_measures.read_trec_run("runs/log/fold-1/a%2Fb.seed-0.run"))
    users = pl.read_csv("users.csv").filter(pipeline="a/b", group="warm")
    for name, theirs in names.items():
        for k in (5, 20):
            value = (getattr(ir_measures, theirs) @ k).calc_aggregate(qrels, run)
            assert ours[f"{name}@{k}"] == pytest.approx(value)
            assert users.filter(metric=f"{name}@{k}")["value"].mean() == pytest.approx(value)


@pytest.mark.parametrize("method", ["time", "random", "users"])
def test_a_written_split_a_saved_model_and_its_lists_give_the_same_figures(method):
    flags = ["--data", "log.csv", "--split", method]
    cli(*COMPARE, "--split", method, "--plugins", "item-knn", "--out-runs", "runs")
    expected = figures("pipeline", *flags, "--plugins", "item-knn", "--no-track")["item-knn"]
    cli("split", *flags, "--out", "parts")
    test = ["--test", "parts/test.csv"] + ["--history", "parts/history.csv"] * (method == "users")
    given = figures(
        "pipeline", "--data", "parts/train.csv", *test, "--plugins", "item-knn", "--no-track"
    )
    assert given["item-knn"] == pytest.approx(expected)
    cli("fit", "--data", "parts/train.csv", "--plugins", "item-knn", "--out", "model", "--no-track")
    sources = ["model", "runs/log/fold-1/item-knn.seed-0.run"]
    if method != "users":
        cli("recommend", "model", "--out", "lists.csv")
        sources.append("lists.csv")
    found = figures("evaluate", *sources, *test)
    for source in sources:
        assert found[source]["ndcg@10"] == pytest.approx(expected["ndcg@10"])


def test_another_tools_lists_and_estimates_by_hand():
    write("test.csv", "user,item,rating\nu,A,5\nu,B,4\nv,C,5\nw,A,5\n")
    write("lists.csv", "user,item,score\nu,X,0.2\nu,A,0.9\nv,X,3\nv,C,1\n")
    write("estimates.csv", "user,item,prediction\nu,A,4\nu,B,4\nv,C,5\nw,A,4\n")
    result = cli_json(
        "evaluate", "lists.csv", "estimates.csv", "--test", "test.csv", "--relevant", "4"
    )
    assert result["metrics"]["lists.csv"]["mrr@10"] == pytest.approx((1 + 1 / 2 + 0) / 3)
    assert result["metrics"]["estimates.csv"]["mae"] == pytest.approx(0.5)
    assert any("no list for 1 of the 3 users" in note for note in result["notes"])
    write("dirty.csv", "user,item,score\nu,A,1\nu,B,oops\nv,C,2\nw,A,3\n")
    assert (
        "bad score on line 3"
        in cli("evaluate", "dirty.csv", "--test", "test.csv", fails=True).stderr
    )
    write("other.csv", "user,item\nx,A\n")
    assert "check the ids" in cli("evaluate", "other.csv", "--test", "test.csv", fails=True).stderr


def test_split_writes_folds_and_neither_mixes_splits_nor_overwrites_its_input():
    cli("split", "--data", "log.csv", "--split", "kfold", "--folds", "3", "--out", "parts")
    assert sum(len(pl.read_csv(path)) for path in Path("parts").glob("fold-*/test.csv")) == len(
        synthetic()
    )
    assert "another split" in cli("split", "--data", "log.csv", "--out", "parts", fails=True).stderr
    shutil.copy("log.csv", "train.csv")
    assert "is an input" in cli("split", "--data", "train.csv", "--out", ".", fails=True).stderr


def test_every_pipeline_is_tuned_inside_each_fold_and_the_config_repeats_it(monkeypatch):
    seen, tune_on = [], recfw.evaluation.tuning.tune_on

    def recording(pipeline, holdout, trials, *rest, **more):
        seen.append((pipeline.name, trials, holdout))
        return tune_on(pipeline, holdout, trials, *rest, **more)

    monkeypatch.setattr(recfw.evaluation.tuning, "tune_on", recording)
    flags = ["--plugins", "svd", "--plugins", "rp3beta", "--split", "kfold", "--folds", "2"]
    flags += ["--range", "svd.rank=2..5"]
    result = cli_json(*COMPARE, *flags, "--tune", "4", "--save-config", "run.toml")
    assert [one[:2] for one in seen] == [("svd", 4)] * 2 + [("rp3beta", 4)] * 2
    folds = recfw.split(recfw.load("log.csv"), "kfold", folds=2)
    for (_, _, holdout), part in zip(seen, folds * 2, strict=True):
        assert holdout.train.frame().join(part.test.frame(), ["user", "item"]).is_empty()
    again = cli_json("compare", "--config", "run.toml", "--no-track")
    assert any(result["tuned"]["svd"]) and (again["tuned"], again["metrics"]) == (
        result["tuned"],
        result["metrics"],
    )


def test_the_table_marks_the_best_and_the_significant_on_each_data_set():
    synthetic("purchases").frame().write_csv("shop_1.csv")
    flags = [*COMPARE, "--data", "shop_1.csv", "--plugins", "[a]_&%=ease", "--plugins", "random"]
    flags += ["--against", "popular", "--seeds", "2"]
    result = cli_json(*flags, "--out", "table.md", "--out-tests", "tests.csv")
    best = result["data_sets"]["log"]["metrics"]["[a]_&%"]["ndcg@10"]
    lines = Path("table.md").read_text().splitlines()
    assert (
        lines[0] == "| log | NDCG@10 | Recall@10 |" and f"**{best:.4f}** ± 0.0000 \\*" in lines[2]
    )
    assert lines[3].count("†") == 2 and "*" not in lines[4] and "†" not in lines[4]
    tests = pl.read_csv("tests.csv")
    assert set(tests["data"]) == {"log", "shop_1"} and set(tests["second"]) == {"popular"}
    cli(*flags, "--out", "table.tex")
    assert rf"{{[a]\_\&\%}} & $\mathbf{{{best:.4f}}}" in Path("table.tex").read_text()
    if shutil.which("pdflatex"):
        write("paper.tex", r"\documentclass{article}\begin{document}\input{table}\end{document}")
        printed = subprocess.check_output(
            ["pdflatex", "-interaction=nonstopmode", "paper.tex"], text=True
        )
        assert "Overfull" not in printed


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--against", "eas"], "ease"),
        (["-k", "5,x"], "not a valid integer"),
        (["--metrics", "ndcg@x"], "no metric"),
        (["--range", "ease.dropout=0..1"], "need --tune"),
        (["--data", "synthetic", "--test", "log.csv"], "one data set"),
        (["--plugins", "popular=svd"], "names a baseline"),
        (["--out-users", "log.csv"], "is an input"),
    ],
)
def test_mistakes_are_named(flags, words):
    assert words in cli(*COMPARE, "--plugins", "ease", *flags, fails=True).stderr


def test_test_events_are_refused_as_validation_data_and_in_a_saved_model():
    cli("split", "--data", "log.csv", "--split", "random", "--out", "parts")
    given = ["--data", "parts/train.csv", "--test", "parts/test.csv"]
    for command in ("tune", "pipeline"):
        flags = [*given, "--plugins", "svd", "--validation", "parts/test.csv"]
        assert "are test events too" in cli(command, *flags, fails=True).stderr
    cli("fit", "--data", "log.csv", "--plugins", "svd", "--out", "model", "--no-track")
    assert "model was trained on" in cli("evaluate", "model", *given, fails=True).stderr


def test_evaluate_keeps_a_models_threshold_and_names_short_lists():
    cli("split", "--data", "log.csv", "--out", "parts")
    cli(
        "fit",
        "--data",
        "parts/train.csv",
        "--plugins",
        "svd",
        "--relevant",
        "5",
        "--out",
        "model",
        "--no-track",
    )
    cli("recommend", "model", "-k", "3", "--out", "lists.csv")
    result = cli_json("evaluate", "model", "lists.csv", "--test", "parts/test.csv")
    assert result["protocol"]["relevant"] == 5
    assert any("lists at most 3 items" in note for note in result["notes"])
    flags = ["evaluate", "lists.csv", "--test", "parts/test.csv", "--metrics", "novelty"]
    assert "needs the training events" in cli(*flags, fails=True).stderr


def test_runs_of_two_comparisons_are_not_mixed():
    flags = [*COMPARE, "--plugins", "svd", "--out-runs", "runs"]
    cli(*flags)
    assert "holds runs already" in cli(*flags, "--split", "random", fails=True).stderr


def test_costs_have_their_own_table_and_a_tie_of_all_has_no_best():
    flags = ["--plugins", "same=popular", "--metrics", "ndcg", "--out", "table.md"]
    printed = cli(*COMPARE, *flags, "--binarize", "4").stdout
    assert (
        printed.index("fallback@10") < printed.index("Time and memory") < printed.index("memory MB")
    )
    assert "**" not in Path("table.md").read_text()


@pytest.mark.parametrize(("method", "is_ignored"), [("random", True), ("kfold", False)])
def test_folds_that_a_split_ignores_are_named(method, is_ignored):
    flags = ["--data", "log.csv", "--split", method, "--folds", "2", "--out", "parts"]
    assert ("--folds is for" in cli("split", *flags).stderr) == is_ignored
