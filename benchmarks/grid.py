"""Every plugin and command on synthetic data: at three sizes, in three odd shapes, in both APIs."""

import json
import shutil
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import duckdb
import polars as pl

import recfw
from harness import measured, recfw_command, synthetic_files
from recfw_storage.store import Store

# Users, items, and events per user. All but the first and third have 100,000 events.
SHAPES = {
    "10k": (200, 100, 50),
    "100k": (2_000, 400, 50),
    "1M": (20_000, 4_000, 50),
    "Many users": (25_000, 2_000, 4),
    "Few users": (100, 5_000, 1_000),
    "Wide": (2_500, 50_000, 40),
}
AROUND = {"ranker": "{}", "similarity": "{}", "reducer": "{},cosine", "segmenter": "{},item-knn"}
NEURAL = ("rbm", "autoencoder", "lstm", "transformer", "sasrec", "scsba", "deep-hybrid")
# Where the work would depend on when training stops, it is fixed.
OPTIONS = {name: {"epochs": 1} for name in NEURAL} | {
    "auto": {"effort": "quick"},
    "bayes-fm": {"epochs": 10},
    "engagement": {"trees": 50},
    "rerank": {"trees": 50},
}
PAPERS = {
    "hdbscan-rsvd": {},
    "retail": {},
    "content-rbm": {},
    "scsba": {"epochs": 1},
    "engagement": {"epochs": 1},
}


def timed(job):
    started = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        job()
    return time.perf_counter() - started


def row(title, name, kind, prepare, shapes=tuple(SHAPES)):
    """`prepare(log, items, folder)` gives a command's arguments, and the same job in Python."""
    cells, runs = dict.fromkeys(SHAPES, ""), {}
    for shape in shapes:
        with tempfile.TemporaryDirectory() as folder:
            arguments, job = prepare(
                *synthetic_files(kind, *SHAPES[shape], ".parquet"), Path(folder)
            )
            if job and shape == shapes[0]:
                timed(job)  # loads the libraries
            python = f"{timed(job):.2f}" if job else "-"
            runs[shape] = measured(recfw_command(*arguments), folder)
            cells[shape] = f"{python} / {runs[shape].seconds:.1f}"
    growth = ""
    if "1M" in runs:
        small, large = runs["100k"], runs["1M"]
        growth = f"{large.seconds / small.seconds:.1f}, {large.memory / small.memory:.1f}"
    peak = round(max(run.memory for run in runs.values()), 1)
    return {title: f"`{name}`", **cells, "Growth": growth, "Peak GB": peak}, runs


def plugin_row(plugin):
    role, kind = next(role for role in AROUND if role in plugin.roles), plugin.load()
    plugins = AROUND[role].format(plugin.name)
    plugins = f"item-knn,trending,{plugins}" if getattr(kind, "wraps", False) else plugins
    options = {f"{plugin.name}.{key}": v for key, v in OPTIONS.get(plugin.name, {}).items()}
    repeats = plugin.name == "buy-again"

    def prepare(log, items, folder):
        flags = [f"--set={key}={value}" for key, value in options.items()] + ["--repeats"] * repeats
        flags += ["--data", log, "--items", items, "--plugins", plugins, "--no-track", "--json"]
        pipeline = recfw.Pipeline(plugins, options, repeats=repeats)
        return ["pipeline", *flags], lambda: recfw.evaluate(pipeline, recfw.load(log, items=items))

    rated = (hasattr(kind, "predict") and plugin.name != "auto") or role == "similarity"
    cells, runs = row("Plugin", plugin.name, "ratings" if rated else "purchases", prepare)
    figures = json.loads(runs["1M"].output)["metrics"]
    yield cells | {"Quality": round(figures[plugins]["ndcg@10"] / figures["popular"]["ndcg@10"], 2)}


def plugin_jobs():
    stages = [plugin for plugin in recfw.registry().all() if AROUND.keys() & plugin.roles]
    return {p.name: partial(plugin_row, p) for p in sorted(stages, key=lambda p: p.name)}


def importing(suffix, log, items, folder):
    path, rows = folder / f"log.{suffix}", pl.read_parquet(log)
    if suffix == "duckdb":
        with duckdb.connect(path) as database:
            database.from_parquet(str(log)).create("log")
    else:
        getattr(rows, "write_" + {"jsonl": "ndjson", "xlsx": "excel"}.get(suffix, suffix))(path)
    store = Store(str(folder / "python.duckdb"))
    return ["data", "import", path], lambda: store.add("log", recfw.load(path), "", replace=True)


def on_data(arguments, job, log, items, folder):
    """Commands that read a log. `job` takes the data set and the folder."""
    tables = ["--items", items]
    named = [log, *tables] if arguments[0] == "data" else ["--data", log, *tables, "--no-track"]
    return [*arguments, *named], job and (lambda: job(recfw.load(log, items=items), folder))


def on_model(arguments, job, log, items, folder):
    """Commands that open a saved `item-knn`, which has seen the first 95% of the log."""
    rows = pl.read_parquet(log)
    rows.tail(len(rows) // 20).write_parquet(later := folder / "later.parquet")
    model = recfw.Pipeline("item-knn").fit(recfw.load(rows.head(-(len(rows) // 20)), items=items))
    model.save(folder / "model")
    shutil.copytree(folder / "model", folder / "own")
    item = model.data.items.ids[int(model.data.popular_first[0])]
    filled = [part.format(item=item, later=later) for part in arguments[1:]]
    return [arguments[0], "model", *filled], lambda: job(
        recfw.load_model(folder / "own"), item, later
    )


def command_jobs():
    knn, plugins = recfw.Pipeline("item-knn"), ["--plugins", "item-knn"]
    with_data = {
        "data show": ([], lambda data, _: recfw.profile(data)),
        "data export": (
            ["--out", "out.csv"],
            lambda data, f: data.frame().write_csv(f / "own.csv"),
        ),
        "pipeline": (plugins, lambda data, _: recfw.evaluate(knn, data)),
        "pipeline --metrics auc": (
            plugins,
            lambda data, _: recfw.evaluate(knn, data, metrics=["auc"]),
        ),
        "fit": (
            [*plugins, "--out", "model"],
            lambda data, folder: knn.fit(data).save(folder / "own"),
        ),
        "compare": (
            [*plugins, "--plugins", "ials"],
            lambda data, _: recfw.compare([knn, recfw.Pipeline("ials")], data),
        ),
        "tune": (
            [*plugins, "--trials", 10],
            lambda data, _: recfw.tune(knn, recfw.split(data)[0].train, 10),
        ),
        "segments": ([], lambda data, _: recfw.analyze("segments", data)),
        "engagement": ([], lambda data, _: recfw.analyze("engagement", data)),
        "report": (plugins, None),
    }
    with_model = {
        "recommend": (
            ["--out", "out.csv"],
            lambda model, _, later: model.recommend().write_csv(later.with_name("own.csv")),
        ),
        "recommend --reasons": (
            ["--out", "out.csv"],
            lambda model, *_: model.recommend(reasons=True),
        ),
        "recommend --diversity 0.3": (
            ["--out", "out.csv"],
            lambda model, *_: model.recommend(diversity=0.3),
        ),
        "predict": (
            ["--pairs", "{later}", "--out", "out.csv"],
            lambda model, _, later: model.predict(later),
        ),
        "similar": (["--item", "{item}"], lambda model, item, _: model.similar(item)),
        "audience": (["--item", "{item}"], lambda model, item, _: model.audience(item)),
        "update": (
            ["--data", "{later}"],
            lambda model, _, later: recfw.update(model, later).save(later.with_name("new")),
        ),
    }
    cases = {}
    for suffix in ("csv", "parquet", "jsonl", "duckdb", "xlsx"):
        shapes = ("10k", "100k") if suffix == "xlsx" else tuple(SHAPES)
        cases[f"data import log.{suffix}"] = "purchases", partial(importing, suffix), shapes
    for name, (more, job) in with_data.items():
        cases[name] = "purchases", partial(on_data, [*name.split(), *more], job)
    for name, (more, job) in with_model.items():
        cases[name] = "ratings", partial(on_model, [*name.split(), *more], job)
    for paper, options in PAPERS.items():
        arguments = ["reproduce", paper, *(f"--set={paper}.{k}={v}" for k, v in options.items())]
        job = partial(
            lambda name, own, data, _: recfw.analyze(name, data, own), f"reproduce-{paper}", options
        )
        cases[f"reproduce {paper}"] = "ratings", partial(on_data, arguments, job), ("10k",)
    return {
        name: partial(lambda *case: row("Command", *case)[:1], name, *case)
        for name, case in cases.items()
    }
