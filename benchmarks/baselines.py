"""The baselines: beside published figures, and beside the peers that have them."""

import time
from dataclasses import replace
from functools import partial

import polars as pl

import recfw
from harness import best_of, run_peer, score, task
from peers import ours, peer
from quality import run

# The plugins, the task, the metric, the published figure, and its source.
PUBLISHED = [
    ("slim", "gowalla-top", "recall@20", 0.1699, "BARS"),
    ("lightgcn", "gowalla-top", "recall@20", 0.1820, "BARS"),
    ("gru4rec", "ml-1m-next", "ndcg@10", 0.1648, "Klenitskiy and Vasilev"),
    ("bert4rec", "ml-1m-next", "ndcg@10", 0.1537, "Klenitskiy and Vasilev"),
    ("ease(published=true,regularization=60)", "gowalla-top", "recall@20", 0.1765, "BARS"),
    ("sasrec(published=true,epochs=100)", "ml-1m-next", "ndcg@10", 0.134, "Klenitskiy and Vasilev"),
]
# RecBole's name for each network, the task, and settings that suit two cores better than its own.
NETWORKS = {
    "mult-vae": (
        "MultiVAE",
        "ml-1m-top",
        {"train_batch_size": 256, "learning_rate": 0.002, "total_anneal_steps": 2400},
    ),
    "lightgcn(epochs=5,patience=0)": (
        "LightGCN",
        "ml-1m-top",
        {"train_batch_size": 65_536, "learning_rate": 0.02, "n_layers": 3, "reg_weight": 1e-4},
    ),
    "gru4rec(epochs=4,patience=0)": (
        "GRU4Rec",
        "ml-1m-next",
        {"train_batch_size": 256, "learning_rate": 0.003},
    ),
    "bert4rec(epochs=6,patience=0)": (
        "BERT4Rec",
        "ml-1m-next",
        {"train_batch_size": 128, "learning_rate": 0.003},
    ),
}


def beside_figure(plugins, name, metric, published, source):
    figures, seconds, _ = run(plugins, name)
    yield {
        "Plugins and task": f"`{plugins}`, {name}",
        "Metric": metric,
        "Ours": figures[metric],
        "Published": published,
        "Difference": f"{figures[metric] / published - 1:+.1%}",
        "Source": source,
        "Fit, seconds": round(seconds[0]),
    }


def row(plugins, name, own, theirs):
    return {
        "Ranker and task": f"`{plugins}`, {name}",
        "Seconds": float(f"{own[0]:.3g}"),
        "NDCG": own[1],
        "Peer": theirs[2],
        "Its seconds": float(f"{theirs[0]:.3g}"),
        "Its NDCG": theirs[1],
    }


def beside_recbole(plugins):
    """The peer gets twice our time, and its best checkpoint on the test."""
    (model, name, settings), goal = NETWORKS[plugins], NETWORKS[plugins][1].rpartition("-")[2]
    data, pipeline = recfw.load(task(name) / "train.parquet"), recfw.Pipeline(plugins, goal=goal)
    recfw.registry().get(plugins.partition("(")[0]).load()  # imports are timed for neither
    started = time.perf_counter()
    fitted = pipeline.fit(data)
    own = time.perf_counter() - started, score(name, fitted.recommend())["ndcg@10"]
    once = {"runs": 1, "warm_up": False, "model": model, "seconds": 2 * own[0]}
    seconds, result = run_peer("recbole", "train", name, **once, **settings)
    checkpoints = pl.read_parquet(result).partition_by("checkpoint")
    best = max(score(name, lists)["ndcg@10"] for lists in checkpoints)
    yield row(plugins, name, own, (seconds, best, "RecBole"))


def slim():
    """The same penalties, which irspack takes for each user."""
    l1, l2, users = 4, 400, 6040
    settings = {"alpha": (l1 + l2) / users, "l1_ratio": l1 / (l1 + l2), "timed": "fit", "runs": 1}
    yield row(
        "slim", "ml-1m-top", ours("slim", "fit", l1=l1, l2=l2), peer("irspack", "SLIM", **settings)
    )


def session_knn():
    """The same settings. Both do their work when asked, so the time is for the fit and for the
    lists of the first thousand test sessions."""
    name, count = "diginetica-next", 1_000
    data = recfw.load(task(name) / "train.parquet")
    history = pl.read_parquet(task(name) / "history.parquet")
    sessions = history["user"].unique(maintain_order=True)
    history = history.filter(pl.col("user").is_in(sessions[:count].implode()))
    pipeline = recfw.Pipeline("session-knn", goal="next", repeats=True)
    seconds, lists = best_of(
        1, lambda: pipeline.fit(replace(data)).recommend(history=history, k=20)
    )
    settings = {"K": 500, "interaction_decay": 1 / 2, "distance_from_match_decay": 1 / 4}
    theirs, result = run_peer(
        "recpack", "stan", name, count=count, runs=1, warm_up=False, **settings
    )
    own, other = (score(name, one)["ndcg@20"] * len(sessions) / count for one in (lists, result))
    yield row("session-knn", name, (seconds, own), (theirs, other, "RecPack"))


def published_jobs():
    return {entry[0]: partial(beside_figure, *entry) for entry in PUBLISHED}


def peer_jobs():
    return {"slim": slim, "session-knn": session_knn} | {
        name: partial(beside_recbole, name) for name in NETWORKS
    }
