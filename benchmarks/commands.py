"""Whole commands: the time to a first answer, with an empty cache too, and two at once."""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from unittest.mock import patch

import recfw
from harness import measured, recfw_command
from sources import path_of
from tasks import task

SHARED_CORES = {
    "fit --plugins ials": "gowalla-top",
    "fit --plugins ease": "gowalla-top",
    "fit --plugins hdbscan,rsvd,pearson": "ml-1m-rating",
    "fit --plugins auto(effort=quick)": "retail-new",
    "fit --plugins item-knn,trending,rerank": "retail-new",
    "fit --plugins sasrec(epochs=2,patience=0)": "beauty-next",
    "fit --plugins autoencoder(epochs=3,patience=0)": "ml-1m-top",
}


def start():
    """The first run has nothing compiled. The later figure is the best of three."""

    def row(name, command):
        with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
            first, *later = (measured(command, folder).seconds for _ in range(4))
        return {
            "Command": f"`{name}`",
            "First run, seconds": float(f"{first:.2g}"),
            "Later": float(f"{min(later):.2g}"),
        }

    with tempfile.TemporaryDirectory() as folder:
        yield row("python -c 'import click'", [sys.executable, "-c", "import click"])
        for name in ("ease", "ials"):
            recfw.Pipeline(name).fit(task("ml-1m-top") / "train.parquet").save(Path(folder, name))
        Path(folder, "retail.csv.gz").symlink_to(path_of("online-retail.csv.gz"))
        for line in (
            "--help",
            "recommend ease --user 1",
            "recommend ials --user 1",
            "pipeline --plugins hdbscan,rsvd,pearson",
            "pipeline --data retail.csv.gz",
        ):
            yield row(f"recfw {line}", recfw_command(*line.split()))


def two_at_once(line, name):
    data = ["--data", task(name) / "train.parquet", "--no-track", "--out", "model"]

    def run(_):
        with tempfile.TemporaryDirectory() as folder:
            return measured(recfw_command(*line.split(), *data), folder).seconds

    alone = min(map(run, range(2)))
    with ThreadPoolExecutor(2) as pool:
        together = max(pool.map(run, range(2)))
    yield {
        "Command and task": f"`{line}`, {name}",
        "Alone, seconds": round(alone, 1),
        "Two at once": round(together, 1),
        "Ratio": round(together / alone, 2),
    }


def start_jobs():
    return {"start": start}


def sharing_jobs():
    return {line: partial(two_at_once, line, name) for line, name in SHARED_CORES.items()}
