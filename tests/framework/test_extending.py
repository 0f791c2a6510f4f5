"""Roles, hooks, and the plugins that commands pick up: splitters and analyses."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import fakes
import recfw
from recfw import Pipeline, RecfwError, RecfwWarning, hookimpl
from samples import cli, cli_json, events, synthetic


@pytest.fixture
def hooks(install):
    """Registers hook implementations for one test."""
    return lambda **methods: recfw.registry().add(type("Hooks", (), methods)())


def test_a_role_comes_from_the_registration(install):
    install("segmenter", "scoring", fakes.ScoringSegmenter)
    for stages in ("scoring,popular", [fakes.ScoringSegmenter(), "popular"]):
        assert str(Pipeline(stages).plan) == "scoring > per-segment(popular)"
    with pytest.raises(RecfwError, match="ends in a segmenter"):
        Pipeline("scoring")
    install("ranker", "mislabeled", fakes.ByFirstItem)
    with pytest.raises(RecfwError, match="registered as a ranker, and has no score"):
        Pipeline("mislabeled")


def test_an_option_may_have_the_name_of_an_optional_method():
    @dataclass
    class WithOption(fakes.Fresh):
        top_n: int = 3

    assert len(Pipeline(WithOption()).fit(synthetic()).recommend("u001")) == 10


def test_a_class_path_is_told_how_to_become_a_plugin():
    assert "recfw plugins new" in cli("pipeline", "--plugins", "mine:Mine", fails=True).stderr
    assert "no weight" in cli("pipeline", "--plugins", "ease:much", fails=True).stderr


def test_a_wrapper_can_change_what_is_registered(hooks):
    def recfw_rankers(self):
        results = yield
        kept = [[spec for spec in specs if spec.name != "ease"] for specs in results]
        return [*kept, [recfw.Spec("fresh", "fakes:Fresh", "")]]

    hooks(recfw_rankers=hookimpl(wrapper=True)(recfw_rankers))
    names = [plugin.name for plugin in recfw.registry().all("ranker")]
    assert "ease" not in names and {"fresh", "ials"} <= set(names)


def test_wrappers_surround_all_trackers_once_and_a_failing_one_stops_no_other(hooks, monkeypatch):
    calls = []
    monkeypatch.setattr("recfw_storage.tracking.track", lambda run: calls.append("mlflow"))

    def around(self, run):
        calls.append("before")
        yield
        calls.append("after")

    hooks(recfw_run_finished=hookimpl(wrapper=True)(around))
    hooks(recfw_run_finished=hookimpl(tryfirst=True)(lambda self: calls.append("first")))
    hooks(recfw_run_finished=hookimpl(lambda self, run: 1 / 0))
    with pytest.warns(RecfwWarning, match="could not track"):
        recfw.registry().finish(recfw.Run("fit", "ease", {}, {}))
    assert calls == ["before", "first", "mlflow", "after"]


def test_a_package_whose_hook_fails_is_left_out(hooks):
    with pytest.raises(ZeroDivisionError):
        hooks(recfw_rankers=hookimpl(lambda self: 1 / 0))
    hooks(recfw_rankers=hookimpl(lambda self: [recfw.Spec("fresh", "fakes:Fresh", "")]))
    assert Pipeline("fresh,ease").name == "fresh,ease"


def test_compare_takes_its_default_segments_from_a_hook(hooks):
    def by_segment():
        return recfw.compare(
            [Pipeline("item-knn")], synthetic(), seeds=1, metrics=["ndcg"]
        ).by_segment

    assert by_segment().columns[0] == "segment of rfm,kmeans"
    hooks(recfw_default_segmenter=hookimpl(lambda self, data: "kmeans"))
    assert by_segment().columns[0] == "segment of kmeans"


def test_a_plugins_split_works_in_commands_and_may_share_a_rankers_name(install):
    install("splitter", "popular", fakes.EveryNth)
    flags = "--plugins", "item-knn", "--split", "popular", "--set", "popular.every=4", "--no-track"
    result = cli_json("pipeline", *flags)
    assert result["protocol"]["test_events"] == result["data"]["kept"] // 4
    assert "did you mean 'time'" in cli("pipeline", "--split", "tim", fails=True).stderr


@pytest.mark.parametrize(
    "cutoff", [1_700_000_100, "1700000100", 1_700_000_100_000, np.datetime64("2023-11-14T22:15")]
)
def test_a_cutoff_may_be_a_unix_time(cutoff):
    data = events(
        "u,a,1700000000 u,b,1700000100 v,a,1700000100 v,c,1700000200", "user,item,timestamp"
    )
    [split] = recfw.split(data, cutoff=cutoff)
    assert (len(split.train), len(split.test)) == (1, 3)


@pytest.mark.parametrize("cutoff", ["2024", "soon", float("nan"), 1e30, [1]])
def test_a_cutoff_that_is_no_time_is_a_plain_error(cutoff):
    with pytest.raises(RecfwError, match="is not a date"):
        recfw.split(synthetic(), cutoff=cutoff)


def test_any_analysis_runs_as_a_command_and_can_appear_in_the_report(install):
    install("analysis", "lengths", fakes.Lengths)
    flags = (
        "--data",
        "synthetic",
        "--set",
        "synthetic.users=200",
        "--set",
        "lengths.rows=2",
        "--no-track",
    )
    result = cli_json("analyze", "lengths", *flags, "--out", "lengths.csv")
    assert len(result["tables"]["Longest <histories>"]) == len(pl.read_csv("lengths.csv")) == 2
    report = cli_json(
        "report",
        *flags,
        "--plugins",
        "popular",
        "--analysis",
        "lengths",
        "--set",
        "engagement.trees=3",
    )
    assert report["sections"][-2:] == ["lengths", "Data"]
    assert "Longest &lt;histories&gt;" in Path("report.html").read_text()
    assert "ease is no analysis" in cli("analyze", "ease", *flags, fails=True).stderr
