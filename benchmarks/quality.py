"""Plugins on the yardstick's tasks, through the command line, with default options.

Without arguments it runs everything, which takes most of an hour, and rewrites the table in the
docs. Give PLUGINS=TASK pairs, or PLUGINS alone for all of auto's tasks, to print only those.
`auto/quick` and `auto/thorough` set the effort.
"""

import re
import sys
import tempfile
from pathlib import Path

import recfw
from harness import ROOT, measured, recfw_command, report, score, task

FLAGS = {"retail-all": ["--repeats"], "tmall-next": ["--repeats"]}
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
            print(*recfw.load_model(Path(folder, "model")).about["notes"], file=sys.stderr)
        figures = score(name, Path(folder, "result.parquet"))
    shown = ", ".join(f"{metric} {value}" for metric, value in figures.items() if metric in SHOWN)
    print(plugins, name, shown, round(seconds), file=sys.stderr)
    return {"plugins": plugins, "task": name, "figures": shown, "seconds": round(seconds)}


if __name__ == "__main__":
    everything = [f"{plugins}={name}" for plugins, names in RUNS.items() for name in names]
    chosen = [argument.partition("=") for argument in sys.argv[1:] or ["auto", *everything]]
    table = report(
        [
            run(plugins, one)
            for plugins, _, name in chosen
            for one in ([name] if name else AUTO_TASKS)
        ]
    )
    if not sys.argv[1:]:
        page = ROOT / "docs" / "performance.md"
        page.write_text(
            re.sub(r"(?s)(?<=<!-- quality -->\n).*(?=\n<!-- /quality -->)", table, page.read_text())
        )
