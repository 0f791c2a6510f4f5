"""A real scheduler and two worker processes, on loopback, in a folder of their own."""

import contextlib
import os
import signal
import socket
import warnings
from dataclasses import dataclass
from pathlib import Path

import dask
import polars as pl
import pytest
from distributed import LocalCluster
from polars.testing import assert_frame_equal

import recfw
from recfw import Pipeline, RecfwError
from recfw.data import blocks
from recfw.runtime import cluster
from recfw.scoring import cooccurrence
from recfw.testing.blocks import MemoryBlocks
from recfw_storage.store import Store
from samples import cli, cli_json, synthetic

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    with (
        contextlib.chdir(tmp_path_factory.mktemp("workers")),
        dask.config.set({"distributed.worker.profile.enabled": False}),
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


def test_blocks_that_are_sent_or_read_by_the_workers_give_the_local_lists(scheduler, monkeypatch):
    monkeypatch.setattr(blocks, "MIN_BLOCKS", 2)
    monkeypatch.setattr(blocks, "BLOCK_SHARE", 2)
    monkeypatch.setattr(cooccurrence, "MIN_GROUPS", 2)
    Store().add("shop", synthetic("purchases"), "first")
    cli("data", "export", "shop", "--out", "blocks/")
    flags = ("--plugins", "ials(epochs=1),item-knn", "--no-track", "--memory", "3MB")
    found = []
    for data, more in (
        ("shop", []),
        *((d, ["--scheduler", scheduler.address]) for d in ("shop", "blocks")),
    ):
        before = scheduler.n_tasks
        cli("fit", "--data", data, "--out", "model", *flags, *more)
        cli("recommend", "model", "--out", "lists/", *more)
        found.append(pl.read_parquet("lists/").sort("user", "rank"))
        assert (scheduler.n_tasks > before + 3) == bool(more)
    assert_frame_equal(found[1], found[0], abs_tol=1e-3)
    assert (found[2]["item"] == found[0]["item"]).mean() > 0.98  # its blocks are others


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_fit_outlives_a_worker_that_held_blocks(scheduler, tmp_path, is_shared):
    mark, data = tmp_path / "killed", synthetic()

    @dataclass
    class Fatal:
        def fit(self, data, context):
            rows = data.blocks.map(lambda block: block.seen).map(lambda part: 2 * part)

            def count(part):
                with contextlib.suppress(FileExistsError):
                    mark.touch(exist_ok=False)
                    os.kill(os.getpid(), signal.SIGKILL)
                return part.sum(axis=0) / 2

            self.counts_ = rows.sum(count)

        def score(self, queries):
            raise NotImplementedError

    source = type("Source", (MemoryBlocks,), {"is_shared": is_shared})(data)
    with recfw.cluster(scheduler.address):
        model = Pipeline([Fatal()]).fit(recfw.Blocks(source, 3, 0.3, data))
    assert mark.exists()
    assert (model.ranker.counts_ == data.popularity).all()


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
