"""Jobs with nothing to tune, in which both sides have the same settings."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

import recfw
from environments import run_peer
from harness import Run, beside, best_of
from importing import importing
from recfw.toolkit import blocks, dense, pair_matrix
from rivals import DENSE as TOP
from rivals import WIDE
from signature import signature
from tasks import cutoff_of, score, task

SESSIONS = 50  # since RecPack takes minutes for 200


def training(name=TOP):
    return recfw.load(task(name) / "train.parquet")


def similarities():
    """All pairs of items. The quality is the largest difference from Surprise's values."""
    data = training("ml-1m-rating")
    items = data.ratings.T.tocsr()
    for name in ("cosine", "msd", "pearson"):
        plugin = recfw.create(name, {"corated": True, "shrinkage": 0})
        plugin.fit(data, None)

        def work(plugin=plugin):
            compare = plugin.against(items)
            return [dense(compare(items[rows])) for rows in blocks(*2 * [data.n_items])]

        seconds, found = best_of(3, work)
        its_seconds, result = run_peer("classic", "similarity", "ml-1m-rating", name=name)
        theirs = pl.read_parquet(result)
        at = data.items.index(theirs.columns)
        difference = np.abs(np.vstack(found)[np.ix_(at, at)] - theirs.to_numpy())
        np.fill_diagonal(difference, 0)
        pair = Run(seconds, f"off by {difference.max():.0e}"), Run(its_seconds, "", "Surprise")
        yield beside(f"`{name}`, all item pairs", [pair], 2)


def lists(name):
    """For all users, from 64 factors and from 100 neighbors for each item."""
    k, is_wide = cutoff_of(name), name == WIDE

    def run(library, **settings):
        where = ("recfw", "lists") if library == "recfw" else ("classic", library)
        seconds, result = run_peer(*where, name, length=k, **settings)
        return Run(seconds, score(name, result)[f"ndcg@{k}"], library)

    hu = {"factors": 64, "iterations": 10, "regularization": 60, "alpha": 60 if is_wide else 2}
    rendle = {"n_components": 64, "train_epochs": 10, "alpha0": 0.02 if is_wide else 0.3}
    own = run("recfw", plugins="ials", rank=64)
    rivals = [
        run("implicit", model="als", **hu),
        run("rusket", model="ALS", **hu),
        run("irspack", model="IALS", reg=0.005, **rendle),
    ]
    yield beside(f"Lists from factors, {name}", [(own, rival) for rival in rivals], 2)
    own = run("recfw", plugins="item-knn")
    rivals = [
        run("implicit", model="cosine", K=100),
        run("similaripy", model="cosine", neighbors=100),
    ]
    yield beside(f"Lists from neighbors, {name}", [(own, rival) for rival in rivals], 2)


def session_knn():
    """Both do their work when asked, so the time is for the fit and some sessions' lists."""
    name = "diginetica-next"
    data, history = training(name), pl.read_parquet(task(name) / "history.parquet")
    sessions = history["user"].unique(maintain_order=True)[:SESSIONS]
    history = history.filter(pl.col("user").is_in(sessions.implode()))
    pipeline = recfw.Pipeline("session-knn", goal="next", repeats=True)
    seconds, found = best_of(
        3, lambda: pipeline.fit(replace(data)).recommend(history=history, k=20)
    )
    settings = {"K": 500, "interaction_decay": 1 / 2, "distance_from_match_decay": 1 / 4}
    its_seconds, result = run_peer("recpack", "stan", name, count=SESSIONS, **settings)
    own, other = (score(name, one, sessions)["ndcg@20"] for one in (found, result))
    pair = Run(seconds, own), Run(its_seconds, other, "RecPack")
    yield beside(f"`session-knn`, {name}", [pair], 2)


def metrics():
    """Five metrics, from a frame of lists and a frame of relevant items. The quality is NDCG@10."""
    [part] = recfw.split(training(), "random")
    lists, truth = recfw.Pipeline("ials").fit(part.train).recommend(), part.test.frame()
    lists = lists.join(truth, "user", "semi", maintain_order="left").select("user", "item", "rank")
    lists.write_parquet(task(TOP) / "lists.parquet")
    truth.select("user", "item").write_parquet(task(TOP) / "truth.parquet")
    names = ["ndcg", "precision", "recall", "map", "mrr"]
    evaluators = [recfw.create(name) for name in names]

    def work():
        users, items = (
            pl.Enum(pl.concat([lists[key], truth[key]]).unique()) for key in ("user", "item")
        )
        (row, column), (user, item) = (
            (
                frame["user"].cast(users).to_physical().to_numpy(),
                frame["item"].cast(items).to_physical().to_numpy(),
            )
            for frame in (lists, truth)
        )
        shape = len(users.categories), len(items.categories)
        listed = np.full((shape[0], 10), -1)
        listed[row, lists["rank"] - 1] = column
        results = recfw.Lists(
            10, listed, pair_matrix(user, item, np.ones(len(user)), shape), None, None
        )
        return [evaluator.measure(results).mean() for evaluator in evaluators]

    seconds, figures = best_of(3, work)
    runs = []
    for environment, name in (
        ("rectools", "RecTools"),
        ("rectools", "ranx"),
        ("lenskit", "LensKit"),
    ):
        its_seconds, result = run_peer(environment, f"{name.lower()}-metrics", TOP)
        runs.append(Run(its_seconds, pl.read_parquet(result)["ndcg"].item(), name))
    pairs = [(Run(seconds, figures[0]), run) for run in runs]
    yield beside("Metrics for all users' lists", pairs, 2)


def jobs():
    plain = [signature, similarities, session_knn, metrics, importing]
    by_task = {f"lists={name}": partial(lists, name) for name in (TOP, WIDE)}
    return by_task | {job.__name__: job for job in plain}
