"""Fifty million events beside five million, and the index's recall."""

import shutil
from functools import partial

import recfw
from harness import BUILD, best_of, measured, recfw_command, synthetic_files
from tasks import task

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
