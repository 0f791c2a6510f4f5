"""Plugins on the yardstick's tasks, through the command line, with default options.

`auto/quick` and `auto/thorough` set the effort.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import recfw
from harness import measured, recfw_command, score, task

POSTAGE_COUNTS = ["--fee", "none"]  # the retail tasks' answers include it, as the peers' lists do
FLAGS = {
    "retail-new": POSTAGE_COUNTS,
    "retail-all": ["--repeats", *POSTAGE_COUNTS],
    "tmall-next": ["--repeats"],
}
SHOWN = ("rmse", "ndcg@10", "precision@10", "hit_rate@20", "mrr@20", "roc_auc", "brier")
RUNS = {
    "auto/quick": ["retail-new", "retail-all"],
    "auto/thorough": ["retail-new", "retail-all"],
    "hdbscan,rsvd,pearson": ["goodreads-rating", "ml-100k-rating"],
    "ramf,user-knn,item-knn": ["retail-all", "retail-new"],
    "content-knn": ["ml-100k-rating"],
    "rbm": ["ml-100k-rating"],
    "content-knn,rbm": ["ml-100k-rating"],
    "scsba": ["tmall-next"],
    "sasrec": ["ml-1m-next"],
    "lstm": ["ml-1m-next", "retail-new"],
    "transformer": ["ml-1m-next", "retail-new"],
    "autoencoder": ["ml-1m-top", "retail-new"],
    "text": ["retail-new"],
    "deep-hybrid": ["retail-new"],
    "engagement": ["retail-churn"],
}


AUTO_TASKS = [
    "ml-100k-rating",
    "goodreads-rating",
    "retail-new",
    "retail-all",
    "ml-1m-top",
    "ml-1m-rating",
    "beauty-next",
    "tmall-next",
    "ml-1m-next",
]


def commands(plugins, name):
    plugins, _, effort = plugins.partition("/")
    inputs, result = task(name), ["--out", "result.parquet"]
    if name == "retail-churn":
        return [["engagement", "--data", inputs / "train.parquet", "--no-track", *result]]
    goal = name.rpartition("-")[2] if name.endswith(("rating", "next")) else "top"
    tables = [
        part
        for kind in ("items", "users")
        if (path := inputs / f"{kind}.parquet").exists()
        for part in (f"--{kind}", path)
    ]
    if goal == "rating":
        answer = ["predict", "model", "--pairs", inputs / "pairs.parquet"]
    elif (inputs / "history.parquet").exists():
        answer = ["recommend", "model", "--history", inputs / "history.parquet", "-k", 20]
    else:
        answer = ["recommend", "model", "-k", 10]
    fit = [
        "fit",
        "--data",
        inputs / "train.parquet",
        "--plugins",
        plugins,
        "--goal",
        goal,
        *tables,
        *FLAGS.get(name, []),
    ]
    fit += ["--set", f"auto.effort={effort}"] if effort else []
    return [[*fit, "--out", "model", "--no-track"], [*answer, *result]]


def run(plugins, name):
    with tempfile.TemporaryDirectory() as folder:
        seconds = sum(measured(recfw_command(*c), Path(folder))[0] for c in commands(plugins, name))
        if plugins.startswith("auto"):
            print(*recfw.load_model(Path(folder, "model")).metadata["notes"], file=sys.stderr)
        figures = score(name, Path(folder, "result.parquet"))
    shown = ", ".join(f"{metric} {value}" for metric, value in figures.items() if metric in SHOWN)
    yield {"Plugins and task": f"`{plugins}`, {name}", "Figures": shown, "Seconds": round(seconds)}


def jobs():
    runs = {"auto": AUTO_TASKS, **RUNS}
    return {
        f"{plugins}={name}": partial(run, plugins, name)
        for plugins in runs
        for name in runs[plugins]
    }
