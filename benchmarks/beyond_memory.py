"""Data beyond the memory limit: on one machine, and on a cluster of small workers."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import polars as pl
import psutil

import recfw
from harness import BUILD, measured, recfw_command
from recfw import Reading
from recfw_loaders.synthetic import Synthetic

PART_USERS, EVENTS, ITEMS = 100_000, 50, 200_000
PARTS = {"20M": 4, "200M": 40}
LIMIT, WORKER_LIMIT, WORKERS = "6GB", "1GB", 4
CLUSTER_PARTS, CLUSTER_ITEMS = 5, 20_000
FIT = "fit --data log --no-track --plugins"
STEPS = {
    "`ials`": f"{FIT} ials --out ials",
    "Lists for all, from `ials`": "recommend ials --out lists/",
    "`item-knn`": f"{FIT} item-knn --out knn",
    "`segments`": "segments --data log --no-track --out customers.parquet",
    "`auto`, quick": f"{FIT} auto(effort=quick) --out auto",
}


def log_of(parts, items=ITEMS, users=PART_USERS):
    """A folder of Parquet files of order lines, written on first use."""
    folder = BUILD / f"orders-{parts}-{users}-{items}"
    folder.mkdir(parents=True, exist_ok=True)
    for part in range(parts):
        if not (file := folder / f"part-{part:03}.parquet").exists():
            source = Synthetic(users, items, EVENTS, 24, kind="purchases", seed=part)
            log = source.load("synthetic", Reading())
            rows = log.rows.with_columns(
                user=pl.col("user") + f"{part:02}", order=pl.col("order") * 100 + part
            )
            rows.sort("timestamp").write_parquet(file)
            log.items.write_parquet(folder / "items.parquet")
    return folder


def imported(name, log, limit):
    """A new folder with the log in its store, and what the import took."""
    shutil.rmtree(folder := BUILD / f"blocks-{name}", ignore_errors=True)
    folder.mkdir()
    command = recfw_command("data", "import", log, "--name", "log", "--memory", limit)
    return folder, measured(command, folder)


def growth(name, small, large):
    cells = {"Step": name}
    for size, run in zip(PARTS, (small, large), strict=True):
        cells |= {f"{size}, s": round(run.seconds, 1 if run.seconds < 10 else None)}
        cells |= {f"{size}, GB": round(run.memory, 1)}
    return cells | {"Growth": round(large.seconds / small.seconds, 1)}


def importing():
    yield growth("Import", *(imported(size, log_of(n), LIMIT)[1] for size, n in PARTS.items()))


def step(name):
    command = recfw_command(*STEPS[name].split(), "--memory", LIMIT)
    yield growth(name, *(measured(command, BUILD / f"blocks-{size}") for size in PARTS))


def opening():
    command = [sys.executable, "-c", "import recfw; recfw.load_model('ials')"]
    runs = (min(measured(command, BUILD / f"blocks-{size}") for _ in range(3)) for size in PARTS)
    yield growth("Opening that `ials`, with Python's start", *runs)


def clean_up():
    for folder in (*BUILD.glob("blocks-*"), *BUILD.glob("orders-*")):
        shutil.rmtree(folder)
    return ()


def jobs():
    steps = {name: partial(step, name) for name in STEPS}
    return {"import": importing, **steps, "opening": opening, "clean": clean_up}


@contextmanager
def workers(folder):
    """A client of a scheduler and its workers, each in a process of its own, on loopback."""
    from distributed import Client

    dask, file = Path(sys.executable).with_name("dask"), folder / "scheduler.json"
    file.unlink(missing_ok=True)
    common = f"--host 127.0.0.1 --scheduler-file {file} --dashboard-address 127.0.0.1:0"
    commands = (
        f"scheduler --port 0 {common}",
        f"worker --nworkers {WORKERS} --nthreads 1 --memory-limit {WORKER_LIMIT} {common}",
    )
    with (folder / "dask.log").open("w") as log:
        started = [subprocess.Popen([dask, *c.split()], stderr=log, cwd=BUILD) for c in commands]
    try:
        with Client(scheduler_file=str(file)) as client:
            client.wait_for_workers(WORKERS)
            yield client, psutil.Process(started[0].pid)
    finally:
        for process in reversed(started):
            process.terminate()
            process.wait()


@contextmanager
def watched(client, scheduler, kill_after):
    """Yields the peaks and the traffic so far. It kills a busy worker after so many seconds."""
    found, done = {"memory": 0, "killed": False}, threading.Event()
    started, sent, held = time.monotonic(), _loopback_bytes(), []

    def watch():
        while not done.wait(0.5):
            states = client.scheduler_info(n_workers=-1)["workers"]
            metrics = [state["metrics"] for state in states.values()]
            sizes = [scheduler.memory_info().rss, *(m["memory"] for m in metrics)]
            found["memory"] = max(found["memory"], *sizes)
            held.append([m["managed_bytes"] + m["spilled_bytes"]["memory"] for m in metrics] or [0])
            busy = [address for address, tasks in client.processing().items() if tasks]
            if busy and not found["killed"] and time.monotonic() - started > kill_after:
                os.kill(client.run(os.getpid, workers=busy[:1])[busy[0]], signal.SIGKILL)
                found["killed"] = True

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield found
    finally:
        done.set()
        watcher.join()
        found["traffic"] = _loopback_bytes() - sent
        found["held"] = max(map(max, held)), max(map(sum, held))


def _loopback_bytes():
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def result_of(arguments, folder):
    """A table for what a command wrote: for a model, the lists of some users."""
    if (out := folder / arguments[-1]).suffix or arguments[0] == "recommend":
        table = pl.read_parquet(out)
    else:
        model = recfw.load_model(out)
        table = model.recommend(model.info.users.ids[::500])
    return table.drop("score", strict=False).sort("user", maintain_order=True)


def cluster_folder():
    """With the log in the store and as a folder of blocks, made on first use."""
    if not (folder := BUILD / "blocks-cluster").joinpath("shared/recfw-blocks.json").exists():
        imported("cluster", log_of(CLUSTER_PARTS, CLUSTER_ITEMS), WORKER_LIMIT)
        export = "data", "export", "log", "--out", "shared/", "--memory", WORKER_LIMIT
        measured(recfw_command(*export), folder)
    return folder


def on_a_cluster(name, line):
    """Beside a local run under the same limit. A worker is killed halfway through its time."""
    folder, arguments = cluster_folder(), line.split()
    here = measured(recfw_command(*arguments, "--memory", WORKER_LIMIT), folder)
    expected = result_of(arguments, folder)
    kill_after = 10 if "auto" in name else here.seconds / 2  # `auto` may need only the first pass
    with (
        workers(folder) as (client, scheduler),
        watched(client, scheduler, kill_after) as found,
    ):
        there = measured(recfw_command(*arguments, "--scheduler", client.scheduler.address), folder)
    assert found["killed"]
    same = result_of(arguments, folder).hash_rows() == expected.hash_rows()
    yield {
        "Step": name,
        "Rows as local": f"{same.mean():.2%}",
        "Client, GB": round(there.memory, 2),
        "Others, GB": round(found["memory"] / 1e9, 2),
        "Held, MB": "{:.0f} of {:.0f}".format(*(n / 1e6 for n in found["held"])),
        "Moved, MB": round(found["traffic"] / 1e6),
    }


def cluster_jobs():
    """The blocks are sent from the store in the first step, and read by the workers in the rest."""
    lines = {name: line.replace("--data log", "--data shared") for name, line in STEPS.items()}
    lines = {"`ials`, sent from the store": STEPS["`ials`"], **lines}
    short = {
        name: line.replace("ials --out ials", "ials(epochs=3) --out ials")
        for name, line in lines.items()
    }
    return {name: partial(on_a_cluster, name, line) for name, line in short.items()} | {
        "clean": clean_up
    }
