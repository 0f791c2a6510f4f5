import io
import os
import re
import subprocess
import tomllib
from pathlib import Path

import click
import polars as pl
import pytest

import fakes
import recfw
from recfw_cli import COMMANDS, main
from samples import RECFW, cli, cli_json, forked, python, synthetic, write

SIGNATURE = "hdbscan,rsvd,pearson"


@pytest.fixture
def ratings():
    synthetic().frame().write_csv("ratings.csv")
    return "ratings.csv"


def test_help_imports_no_numerical_library():
    code = (
        "import sys, recfw, recfw_cli; recfw_cli.main(['--help'], standalone_mode=False);"
        "recfw.registry(); print('loaded', {'numpy', 'polars', 'duckdb'} & set(sys.modules))"
    )
    assert "pipeline" in (output := python(code)) and "loaded set()" in output


def test_help_groups_the_commands_by_job():
    sections = {
        title: re.findall(r"(?m)^  (\w+) ", body)
        for title, body in re.findall(r"(?m)^(\w[\w ]+):\n((?:  .*\n)+)", cli("--help").stdout)
    }
    assert sections["Use a saved model"] == ["recommend", "similar", "audience", "predict"]
    assert sections["Plugins"] == ["plugins", "analyze"]
    assert [name for names in sections.values() for name in names] == list(COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_has_a_help_text(name):
    command = main.get_command(None, name)
    for one in (command, *getattr(command, "commands", {}).values()):
        options = [option for option in one.params if isinstance(option, click.Option)]
        assert [o.name for o in options if not (o.help or "[")[0].isalpha()] == []
    assert "RANGE" not in cli(name, "--help").stdout


def test_a_commands_own_options_come_before_the_shared_ones():
    own, _, shared = cli("fit", "--help").stdout.partition("Filtering events:")
    assert "--plugins" in own and "--encoding" in shared.partition("Reading files:")[2]
    assert "check" in cli("plugins", "--help").stdout


def test_every_name_in_a_plan_can_be_shown():
    assert "per-segment.min_users" in cli("plugins", "show", "per-segment").stdout
    assert "blend (implied" in cli("plugins", "show", "blend").stdout
    shown = cli("plugins", "show", "random").stdout
    assert "random (ranker" in shown and "random (splitter" in shown


def test_an_address_is_not_taken_for_a_local_folder(ratings):
    result = cli("fit", "--data", ratings, "--out", "s3://bucket/model", fails=True)
    assert "give a local path" in result.stderr and not Path("s3:").exists()


def test_the_signature_command_needs_no_data():
    result = cli("pipeline", "--plugins", SIGNATURE, "--no-track")
    assert "synthetic data" in result.stderr
    for part in (
        "rows read =",
        "per-segment(rsvd > pearson > user-knn)",
        "typical items",
        "ndcg@10",
        "popular",
        "Sample lists",
    ):
        assert part in result.stdout


def test_json_is_one_object_with_the_python_apis_figures(ratings):
    result = cli_json("pipeline", "--data", ratings, "--plugins", SIGNATURE, "--no-track")
    assert (result["data"]["kept"], result["data"]["users"]) == (len(synthetic()), 400)
    assert result["metrics"] == recfw.evaluate(recfw.Pipeline(SIGNATURE), ratings).metrics


def test_a_users_own_test_set_and_choice_of_metrics(ratings):
    [part] = recfw.split(synthetic(), "random")
    part.train.frame().write_csv("train.csv")
    part.test.frame().write_parquet("test.parquet")
    flags = ["--metrics", "auc,hit_rate", "-k", "3", "--plugins", "bias", "--no-track"]
    result = cli_json("pipeline", "--data", "train.csv", "--test", "test.parquet", *flags)
    assert set(result["metrics"]["bias"]) == {"auc", "hit_rate@3", "fallback@3"}
    assert result["protocol"]["test_events"] == len(part.test)


@pytest.mark.parametrize("command", ["fit", "pipeline"])
def test_a_saved_model_has_all_events_and_answers_like_python(ratings, command):
    cli(command, "--data", ratings, "--plugins", "pearson", "--out", "model", "--no-track")
    model = recfw.Pipeline("pearson").fit(ratings)
    write("pairs.csv", "user,item\nu001,i002\nu000,i001\n")
    Path(ratings).unlink()
    cli("recommend", "model", "-k", 3, "--out", "lists.parquet")
    assert pl.read_parquet("lists.parquet").equals(model.recommend(k=3))
    piped = pl.read_csv(io.StringIO(cli("predict", "model", "--pairs", "pairs.csv").stdout))
    assert piped.equals(model.predict("pairs.csv"))


def test_the_saved_config_repeats_a_run_and_flags_override_it(ratings):
    flags = "--plugins rsvd,cosine --set rsvd.rank=4 --split random --seed 3 --repeats --no-track"
    first = cli_json("pipeline", "--data", ratings, *flags.split(), "--out", "model")
    config = ["--config", "model/config.toml", "--no-track"]
    assert cli_json("pipeline", *config)["metrics"] == first["metrics"]
    cli("fit", *config, "--set", "user-knn.neighbors=7", "--out", "other")
    saved = tomllib.loads(Path("other/config.toml").read_text())["set"]
    assert (int(saved["rsvd.rank"]), int(saved["user-knn.neighbors"])) == (4, 7)


def test_a_misspelled_config_key_is_an_error():
    result = cli("pipeline", "--config", write("run.toml", 'plugin = "bias"'), fails=True)
    assert "did you mean 'plugins'" in result.stderr


def test_a_failure_is_one_sentence_with_a_traceback_under_debug():
    result = cli("recommend", "nowhere", fails=True)
    assert result.stdout == "" and len(result.stderr.splitlines()) == 1
    with pytest.raises(recfw.RecfwError):
        cli("recommend", "nowhere", "--debug")


def test_a_third_party_ranker_works_in_every_command(install, ratings):
    install("ranker", "fresh", fakes.Fresh)
    assert "fresh" in cli("plugins").stdout
    assert "fresh.last" in cli("plugins", "show", "fresh").stdout
    flags = ["--data", ratings, "--plugins", "fresh", "--set", "fresh.last=1", "--no-track"]
    cli("pipeline", *flags, "--repeats", "--out", "model")
    [listed] = cli_json("recommend", "model", "--user", "u000", "-k", 1)["lists"]
    assert listed["item"] == synthetic().frame()["item"][-1]


def test_reproduce_prints_the_three_columns():
    flags = "--data synthetic --set synthetic.users=80 --set hdbscan-rsvd.largest=3 --no-track"
    output = cli("reproduce", "hdbscan-rsvd", *flags.split()).stdout
    assert all(part in output for part in ("paper", "its protocol", "sound", "0.3342"))


def test_runs_are_tracked_where_plain_mlflow_finds_them(ratings):
    flags = ["pipeline", "--data", ratings, "--plugins"]
    runs = [
        subprocess.Popen([*RECFW, *flags, name], stdout=subprocess.DEVNULL)
        for name in ("bias", "cosine")
    ]
    assert [run.wait() for run in runs] == [0, 0]
    table = forked(
        "import mlflow; print(mlflow.search_runs(experiment_names=['recfw']).to_csv(index=False))"
    )
    run = (
        pl.read_csv(io.StringIO(table.strip()), infer_schema=False)
        .sort("params.plugins")
        .row(1, named=True)
    )
    assert run["params.data_hash"] == recfw.load(ratings).hash
    assert (run["params.user-knn.raters"], run["status"]) == ("50", "FINISHED")
    assert float(run["metrics.ndcg_at_10"]) > float(run["metrics.vs.popular.ndcg_at_10"])
    assert (
        float(run["metrics.seconds.fit"]) > 0 and run["tags.version.numpy"] and run["params.split"]
    )
    assert len(list(Path("mlruns").rglob("config.toml"))) == 2


def test_a_tracking_failure_costs_no_result_and_telemetry_is_off(ratings, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{ratings}/nowhere.db")
    monkeypatch.delenv("MLFLOW_DISABLE_TELEMETRY")
    result = cli("fit", "--data", ratings, "--plugins", "popular", "--out", "model")
    assert "could not track" in result.stderr
    assert len(recfw.load_model("model").data) == len(synthetic())
    assert os.environ["MLFLOW_DISABLE_TELEMETRY"] == "true"


def test_configs_add_up_and_must_not_disagree():
    for name, rank in (("a", 3), ("b", 4)):
        write(f"{name}.toml", f'data = "synthetic"\nplugins = "svd"\n[set]\nsvd.rank = {rank}')
    write("c.toml", 'data = "synthetic"\nplugins = "ease"')
    flags = ["compare", "--seeds", "1", "--no-track", "--config", "a.toml", "--config"]
    assert "disagree on svd.rank" in cli(*flags, "b.toml", fails=True).stderr
    assert list(cli_json(*flags, "c.toml", "--save-config", "all.toml")["metrics"])[:2] == [
        "svd",
        "ease",
    ]
    assert '"svd.rank" = 3' in Path("all.toml").read_text()


def test_an_append_names_a_missing_file_and_takes_a_stored_set():
    for name, rows in (("a", "ana,tea"), ("b", "bo,jam")):
        cli("data", "import", write("log.csv", f"user,item\n{rows}"), "--name", name)
    assert (
        "no file" in cli("data", "import", "gone.csv", "--name", "a", "--append", fails=True).stderr
    )
    assert "Events: +1" in cli("data", "import", "b", "--name", "a", "--append").stderr


def test_the_saved_model_is_the_choice_that_was_tested():
    flags = ["--set", "auto.effort=quick", "--set", "synthetic.users=300", "--no-track"]
    choices = cli_json("pipeline", *flags, "--out", "model")["choices"]
    metadata = recfw.load_model("model").metadata
    assert metadata["choices"] == choices and metadata["notes"][0].startswith("auto keeps")


def test_ratings_on_both_sides_of_a_given_split_are_not_scored():
    flags = ["--data", "synthetic", "--test", "synthetic", "--plugins", "bias"]
    assert "in the training data too" in cli("pipeline", *flags, fails=True).stderr


def test_a_stored_test_set_and_history_come_from_the_given_store():
    [part] = recfw.split(synthetic(), "users")
    for name, data in (("train", part.train), ("held", part.test), ("shown", part.history)):
        data.frame().write_csv(f"{name}.csv")
        cli("data", "import", f"{name}.csv", "--name", name, "--store", "other.duckdb")
    cli("fit", "--data", "train.csv", "--plugins", "item-knn", "--out", "model")
    stored = "--test", "held", "--history", "shown", "--store", "other.duckdb"
    files = "--test", "held.csv", "--history", "shown.csv"
    for command in (
        ("pipeline", "--data", "train.csv", "--plugins", "item-knn"),
        ("evaluate", "model"),
    ):
        assert cli_json(*command, *stored)["metrics"] == cli_json(*command, *files)["metrics"]
