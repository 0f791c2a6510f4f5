"""Plugins on the tasks, through the command line, with default options.

`auto/quick` and `auto/thorough` set the effort.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import polars as pl

from harness import measured, recfw_command
from tasks import TASKS, cutoff_of, goal_of, score, task

POSTAGE_COUNTS = ["--fee", "none"]  # the retail tasks' answers include it, as the peers' lists do
FLAGS = {
    "retail-new": POSTAGE_COUNTS,
    "retail-all": ["--repeats", *POSTAGE_COUNTS],
    **{name: ["--repeats"] for name in ("tmall-next", "diginetica-next", "tafeng-basket")},
}
SHOWN = ("rmse", "ndcg@10", "precision@10", "hit_rate@20", "mrr@20", "roc_auc", "brier")
RUNS = {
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

# The figures that the published records or the peers have, by task.
TARGETS = {
    "gowalla-top": ("recall@20", "ndcg@20"),
    "amazon-cds-top": ("recall@20", "ndcg@20"),
    "beauty-standard-next": ("hit_rate@10", "ndcg@10"),
    "diginetica-next": ("hit_rate@20", "mrr@20"),
    "tafeng-basket": ("recall@10",),
    "tmall-next": ("hit_rate@20", "mrr@20"),
    **dict.fromkeys(["ml-1m-next", "ml-1m-top", "retail-new", "retail-all"], ("ndcg@10",)),
    **dict.fromkeys(["ml-100k-rating", "ml-1m-rating", "goodreads-rating"], ("rmse",)),
}
RECORD_RUNS = {
    "auto": TARGETS,
    "auto/quick": ["gowalla-top", "retail-new", "retail-all"],
    "auto/thorough": ["retail-all", "ml-100k-rating"],
    **{name: ["gowalla-top"] for name in ("chebycf", "ease", "ials")},
    "slist": ["diginetica-next"],
    "tifu-knn": ["tafeng-basket"],
}


def commands(plugins, name):
    plugins, _, effort = plugins.partition("/")
    inputs, result = task(name), ["--out", "result.parquet"]
    if name == "retail-churn":
        return [["engagement", "--data", inputs / "train.parquet", "--no-track", *result]]
    goal = goal_of(name)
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
        answer = ["recommend", "model", "-k", 20]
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
    """The figures, the seconds of each command, and the megabytes of the saved model."""
    with tempfile.TemporaryDirectory() as folder:
        steps = [measured(recfw_command(*c), Path(folder)) for c in commands(plugins, name)]
        if plugins.startswith("auto"):
            print(steps[0].output, file=sys.stderr)
        size = sum(file.stat().st_size for file in Path(folder).glob("model/*")) / 1e6
        return score(name, Path(folder, "result.parquet")), [step.seconds for step in steps], size


def model_row(plugins, name):
    figures, seconds, _ = run(plugins, name)
    shown = ", ".join(f"{metric} {value}" for metric, value in figures.items() if metric in SHOWN)
    yield {
        "Plugins and task": f"`{plugins}`, {name}",
        "Figures": shown,
        "Seconds": round(sum(seconds)),
    }


def record_row(plugins, name):
    figures, (fit, answer), size = run(plugins, name)
    yield {
        "Plugins and task": f"`{plugins}`, {name}",
        "Figures": ", ".join(f"{metric} {figures[metric]}" for metric in TARGETS[name]),
        "Fit, seconds": round(fit),
        "Answers, seconds": round(answer, 1),
        "Model, MB": round(size),
    }


def jobs(row=model_row, runs=RUNS):
    return {
        f"{plugins}={name}": partial(row, plugins, name)
        for plugins in runs
        for name in runs[plugins]
    }


def record_jobs():
    return jobs(record_row, RECORD_RUNS)


def task_row(name):
    """Sizes, and the figure of the plainest answer: the ten most frequent items, or the mean."""
    train, answers = (pl.read_parquet(task(name) / f"{t}.parquet") for t in ("train", "answers"))
    figure = ""
    if "rating" in answers:
        figure = score(name, answers.select("user", "item", prediction=train["rating"].mean()))[
            "rmse"
        ]
    elif "item" in answers:
        counts = train["item"].value_counts().sort("count", "item", descending=True)
        best = counts.head(10).select("item").with_row_index("rank", 1)
        lists = answers.select("user").unique().join(best, how="cross")
        figure = score(name, lists)[f"ndcg@{cutoff_of(name)}"]
    yield {
        "Task": name,
        "Training events": f"{len(train):,}",
        "Users": f"{train['user'].n_unique():,}",
        "Items": f"{train['item'].n_unique():,}" if "item" in train else "",
        "Answers": f"{len(answers):,}",
        "Plainest answer": figure,
    }


def task_jobs():
    return {name: partial(task_row, name) for name in TASKS}
