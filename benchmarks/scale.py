"""Fifty million events beside five million, the time to a first answer, and the index's recall."""

import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import recfw
from harness import BUILD, best_of, measured, recfw_command, synthetic_files, task

USERS = {"5M": 100_000, "50M": 1_000_000}
MODELS = ("hdbscan,rsvd,pearson", "ials", "item-knn")


def folder_of(size):
    """Where the import leaves the store for the other commands."""
    (folder := BUILD / f"scale-{size}").mkdir(parents=True, exist_ok=True)
    return folder


def row(name, arguments_for):
    small, large = (
        measured(recfw_command(*arguments_for(size)), folder_of(size)) for size in USERS
    )
    return {
        "Command": f"`{name}`",
        "5M, s": round(small.seconds),
        "5M, GB": round(small.memory, 1),
        "50M, s": round(large.seconds),
        "50M, GB": round(large.memory, 1),
        "Growth": f"{large.seconds / small.seconds:.0f}, {large.memory / small.memory:.0f}",
    }


def importing():
    def arguments(size):
        shutil.rmtree(folder_of(size))
        log, items = synthetic_files(
            "purchases", USERS[size], USERS[size] // 5, 50, ".csv", tastes=24
        )
        return ["data", "import", log, "--items", items, "--name", "log"]

    yield row("data import", arguments)


def command(name, *more):
    yield row(name, lambda _: [*name.split(), "--data", "log", "--no-track", *more])


def model(plugins):
    yield from command(f"pipeline --plugins {plugins} --out model")
    yield row(
        f"recommend, from {plugins}", lambda _: ["recommend", "model", "--out", "lists.parquet"]
    )


def jobs():
    return {
        "import": importing,
        **{plugins: partial(model, plugins) for plugins in MODELS},
        "segments": partial(command, "segments", "--out", "customers.parquet"),
        "engagement": partial(command, "engagement", "--out", "customers.parquet"),
        "auto": partial(command, "fit --plugins auto --out model"),
    }


def start():
    def seconds(command):
        return round(min(measured(command, folder).seconds for _ in range(5)), 3)

    with tempfile.TemporaryDirectory() as folder:
        yield {
            "Command": "`python -c 'import click'`",
            "Seconds": seconds([sys.executable, "-c", "import click"]),
        }
        yield {"Command": "`recfw --help`", "Seconds": seconds(recfw_command("--help"))}
        for name in ("ease", "ials", "item-knn"):
            recfw.Pipeline(name).fit(task("ml-1m-top") / "train.parquet").save(Path(folder, name))
            command = recfw_command("recommend", name, "--user", 1)
            yield {"Command": f"`recfw recommend {name} --user 1`", "Seconds": seconds(command)}


def start_jobs():
    return {"start": start}


def index(name, source):
    """All users in one pool, with the index and without, on the 80 nearest of 3,000 of them."""
    data = recfw.load(source())
    found, cells = {}, {}
    for way, most in (("exact", data.n_users), ("index", 1)):
        result = recfw.evaluate(
            recfw.Pipeline("rsvd,pearson", {"user-knn.exact": most}), data, metrics=["ndcg"]
        )
        model = result.models["rsvd,pearson"]
        asked = model.data.queries(model.data.active_users[:: len(model.data.active_users) // 3000])
        seconds, found[way] = best_of(1, partial(model.ranker.nearest, asked, 80))
        cells[f"NDCG@10, {way}"] = round(result.metrics["rsvd,pearson"]["ndcg@10"], 4)
        cells[f"µs a user, {way}"] = round(seconds / len(asked) * 1e6)
    recall = (found["exact"] * found["index"]).nnz / found["exact"].nnz
    yield {"Data": name, "Users": f"{data.n_users:,}", "Recall": round(recall, 3), **cells}


def index_jobs():
    sources = {
        "Amazon Beauty": lambda: task("beauty-next") / "train.parquet",
        "Synthetic": lambda: synthetic_files("purchases", 100_000, 20_000, 50, ".csv", tastes=24)[
            0
        ],
    }
    return {name: partial(index, name, source) for name, source in sources.items()}
