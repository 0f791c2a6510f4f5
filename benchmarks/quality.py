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
}


def run(plugins, name, *extra):
    inputs = task(name)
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
    with tempfile.TemporaryDirectory() as folder:
        seconds, _ = measured(
            recfw_command(*fit, *extra, "--out", "model", "--no-track"), Path(folder)
        )
        seconds += measured(recfw_command(*answer, "--out", "result.parquet"), Path(folder))[0]
        figures = score(name, Path(folder, "result.parquet"))
    shown = ", ".join(f"{metric} {value}" for metric, value in figures.items())
    return {"plugins": plugins, "task": name, "figures": shown, "seconds": round(seconds)}


if __name__ == "__main__":
    chosen = [argument.split("=") for argument in sys.argv[1:]]
    report([run(*pair) for pair in chosen or [(p, t) for p, names in RUNS.items() for t in names]])
