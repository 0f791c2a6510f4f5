"""Plugins on the yardstick's tasks, through the command line, with default options.

Give PLUGINS=TASK pairs to run only those.
"""

import sys
import tempfile
from pathlib import Path

from harness import measured, recfw_command, report, score, task

FLAGS = {"retail-all": ["--repeats"], "tmall-next": ["--repeats"]}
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


def commands(plugins, name):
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
    return [[*fit, "--out", "model", "--no-track"], [*answer, *result]]


def run(plugins, name):
    with tempfile.TemporaryDirectory() as folder:
        seconds = sum(measured(recfw_command(*c), Path(folder))[0] for c in commands(plugins, name))
        figures = score(name, Path(folder, "result.parquet"))
    shown = ", ".join(f"{metric} {value}" for metric, value in figures.items())
    print(plugins, name, shown, round(seconds), file=sys.stderr)
    return {"plugins": plugins, "task": name, "figures": shown, "seconds": round(seconds)}


if __name__ == "__main__":
    chosen = [argument.split("=") for argument in sys.argv[1:]]
    report([run(*pair) for pair in chosen or [(p, t) for p, names in RUNS.items() for t in names]])
