"""Each ranker's defaults beside its tuned options, on data of different kinds."""

import sys
import warnings
from functools import partial

import recfw
from tasks import task

TRIALS = 10
# The task whose training file is split again, the method, the goal, and whether repeats count.
SETS = {
    "ML-100K": ("ml-100k-rating", "random", "top", False),
    "Goodreads": ("goodreads-rating", "random", "top", False),
    "Retail": ("retail-new", "time", "top", False),
    "CDs": ("amazon-cds-top", "random", "top", False),
    "Beauty": ("beauty-standard-next", "last", "next", False),
    "TaFeng": ("tafeng-basket", "last", "next", True),
}
# With the goals that each suits, where `auto` does not try it.
RANKERS = {
    **dict.fromkeys(["popular", "trending", "buy-again", "user-knn", "item-knn", "tifu-knn"]),
    **dict.fromkeys(["content-knn", "ease", "chebycf", "slist", "rp3beta", "transitions"]),
    **dict.fromkeys(["ials", "ramf"]),
    **dict.fromkeys(["svd", "bpr"], ("top",)),
}


def cell(name, source, method, goal, repeats):
    """The default's NDCG@10 on the test, and its share of the tuned figure."""
    items = task(source) / "items.parquet"
    data = recfw.load(task(source) / "train.parquet", items=items if items.exists() else None)
    goals = RANKERS[name] or recfw.registry().get(name, "ranker").goals
    pipeline = recfw.Pipeline(name, goal=goal, repeats=repeats)
    if goal not in goals and not (repeats and "repeats" in goals):
        return ""
    if name == "trending" and method == "random":  # which has no future to foresee
        return ""
    [split] = recfw.split(data, method, goal=goal)
    try:
        best = recfw.tune(pipeline, split.train, TRIALS).best
    except recfw.RecfwError:  # it needs a column that this set lacks
        return ""
    print(f"{name} on {source}: {best}", file=sys.stderr)
    default, tuned = (
        recfw.evaluate(
            pipeline.with_options(options), split.train, split=[split], metrics=["ndcg"]
        ).metrics[name]["ndcg@10"]
        for options in ({}, best)
    )
    return f"{default:.3f}" + (f" ({default / tuned:.0%})" if name != "popular" else "")


def row(name):
    with warnings.catch_warnings(action="ignore"):
        yield {"Ranker": f"`{name}`"} | {title: cell(name, *about) for title, about in SETS.items()}


def jobs():
    return {name: partial(row, name) for name in RANKERS}
