"""A real scheduler and two worker processes, on loopback, in a folder of their own."""

import contextlib
import os
import signal
import socket
import warnings
from dataclasses import dataclass
from pathlib import Path

import pytest
from distributed import LocalCluster
from polars.testing import assert_frame_equal

import recfw
from recfw import Pipeline, RecfwError
from recfw.runtime import cluster
from samples import cli, cli_json, synthetic

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    with (
        contextlib.chdir(tmp_path_factory.mktemp("workers")),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            protocol="tcp://",
            processes=True,
            dashboard_address="127.0.0.1:0",
        ) as workers,
    ):
        yield workers.scheduler


def on_both(scheduler, job, least):
    """The job's result here and on the cluster, which must finish at least so many tasks."""
    before = scheduler.n_tasks
    here = job([])
    there = job(["--scheduler", scheduler.address])
    assert least <= scheduler.n_tasks - before < 2 * least + 2
    return here, there


def test_folds_give_the_local_figures_and_inner_loops_stay_on_the_worker(scheduler):
    flags = [
        "--plugins",
        "kmeans,svd",
        "--set",
        "synthetic.users=600",
        "--split",
        "kfold",
        "--folds",
        3,
    ]
    here, there = on_both(
        scheduler, lambda more: cli_json("pipeline", *flags, "--no-track", *more), 3
    )
    assert there["metrics"] == {
        name: pytest.approx(own, rel=1e-4) for name, own in here["metrics"].items()
    }


def test_trials_are_the_local_ones(scheduler):
    def tune(more):
        flags = ["--data", "synthetic", "--plugins", "item-knn", "--trials", 10, "--no-track"]
        return cli_json("tune", *flags, "--store", f"{len(more)}.duckdb", *more)["trials"]

    here, there = on_both(scheduler, tune, 10)
    assert here == there


def test_segments_and_batches_give_the_local_lists(scheduler, monkeypatch):
    monkeypatch.setattr("recfw.data.arrays.BATCH_USERS", 500)

    def lists(more):
        cli(
            "fit",
            "--data",
            "synthetic",
            "--plugins",
            "kmeans,item-knn",
            "--out",
            "model",
            "--no-track",
            *more,
        )
        return cli("recommend", "model", *more).stdout

    here, there = on_both(scheduler, lists, 7 + 4)
    assert here == there


def test_a_worker_that_is_killed_mid_run_changes_nothing(scheduler, tmp_path):
    mark, client = tmp_path / "killed", os.getpid()

    @dataclass
    class Fatal:
        def fit(self, data, context):
            if os.getpid() != client:
                with contextlib.suppress(FileExistsError):
                    mark.touch(exist_ok=False)
                    os.kill(os.getpid(), signal.SIGKILL)
            self.inner_ = Pipeline("item-knn").plan.fit(data, context)

        def score(self, queries):
            return self.inner_.score(queries)

    here = recfw.evaluate(Pipeline([Fatal()]), synthetic(), split="kfold")
    with recfw.cluster(scheduler.address):
        there = recfw.evaluate(Pipeline([Fatal()]), synthetic(), split="kfold")
    assert mark.exists()
    assert_frame_equal(here.per_user, there.per_user)


def test_workers_share_no_folder_and_their_warnings_and_errors_arrive(scheduler):
    def work(job, progress):
        warnings.warn(f"job {job}", recfw.RecfwWarning, stacklevel=1)
        if job == 2:
            raise RecfwError("no good")
        return Path.cwd()

    with recfw.cluster(scheduler.address), pytest.warns(recfw.RecfwWarning, match="job [01]"):
        results = cluster.map_jobs(work, range(3))
        assert Path.cwd() not in (next(results), next(results))
        with pytest.raises(RecfwError, match="no good"):
            next(results)


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "WAIT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        assert address in cli("pipeline", "--scheduler", address, fails=True).stderr
