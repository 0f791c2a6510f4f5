"""`hdbscan,rsvd,pearson`: its segments, and its time to fit and predict beside its peers'."""

from dataclasses import replace
from functools import partial

import hdbscan
import numpy as np
import polars as pl
from sklearn.metrics import euclidean_distances
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

import recfw
from harness import Run, beside, best_of
from tasks import score, task

SIGNATURE = "hdbscan,rsvd,pearson"


def inputs(name):
    return recfw.load(task(name) / "train.parquet"), pl.read_parquet(task(name) / "pairs.parquet")


def ours(plugins, name):
    data, pairs = inputs(name)
    # A copy has no cached matrices, so each run builds its own.
    seconds, result = best_of(3, lambda: recfw.Pipeline(plugins).fit(replace(data)).predict(pairs))
    return Run(seconds, score(name, result)["rmse"])


def assembly(name):
    """The same pipeline from hdbscan, scikit-learn and SciPy: sparse rows, precomputed distances
    on a sample, one power iteration, and only the pairs that are asked for."""
    data, pairs = inputs(name)
    user, item = data.users.index(pairs["user"]), data.items.index(pairs["item"])
    is_known = (user >= 0) & (item >= 0)

    def work():
        own = replace(data)
        rated, residuals = own.seen, own.biases.residuals(own.ratings)
        weighted = normalize(rated.multiply(np.log(own.n_users / own.popularity.clip(1))).tocsr())
        u, s, _ = randomized_svd(weighted, 10, n_iter=2, random_state=0)
        points = normalize(u * s)
        sample = points[np.random.default_rng(0).permutation(len(points))[:1000]].astype(float)
        found = hdbscan.HDBSCAN(14, 4, metric="precomputed", cluster_selection_method="leaf")
        labels = found.fit_predict(euclidean_distances(sample))
        sample, labels = sample[labels >= 0], labels[labels >= 0]
        segments, offsets = labels[(points @ sample.T).argmax(axis=1)], np.zeros(len(user))
        rows = (residuals / residuals.data.std() + rated / 2).astype(np.float32)
        for label in np.unique(segments):
            closeness = np.where(
                segments == label, 2, points @ sample[labels == label].mean(axis=0)
            )
            group = np.sort(np.argsort(-closeness)[: (segments == label).sum() + 1500])
            u, s, _ = randomized_svd(rows[group], 256, n_iter=1, random_state=0)
            vectors = normalize(u * s - (u * s).mean(axis=1, keepdims=True))
            asked = np.flatnonzero(is_known & (segments[user] == label))
            askers, place = np.unique(np.searchsorted(group, user[asked]), return_inverse=True)
            similarities = (vectors[askers] @ vectors.T).clip(0)
            raters = residuals[group].T.tocsr()[item[asked]]
            pair = np.repeat(np.arange(len(asked)), np.diff(raters.indptr))
            weights = similarities[place[pair], raters.indices]
            total, weight = (
                np.bincount(pair, w, len(asked)) for w in (weights * raters.data, weights)
            )
            offsets[asked] = total / (weight + 1)
        known = own.biases.user(own.ratings)[user] * (user >= 0) + own.biases.item[item] * (
            item >= 0
        )
        return pairs.with_columns(prediction=(own.biases.mean + known + offsets).clip(*own.scale))

    seconds, result = best_of(3, work)
    return Run(seconds, score(name, result)["rmse"], "An assembly")


def signature():
    for name in ("goodreads-rating", "ml-1m-rating"):
        yield beside(f"`{SIGNATURE}`, {name}", [(ours(SIGNATURE, name), assembly(name))], 5)


def segments(name, method):
    """The segments, and the lists beside those without any, within a task's training file."""
    data = recfw.load(task(name) / "train.parquet")
    pipelines = [recfw.Pipeline(plugins) for plugins in (SIGNATURE, "rsvd,pearson")]
    figures = recfw.evaluate(pipelines, data, split=method, metrics=["ndcg"]).metrics
    own, plain = (figures[pipeline.name]["ndcg@10"] for pipeline in pipelines)
    shares = pipelines[0].fit(data).segments()["segment"].value_counts(normalize=True)
    shares = shares.filter(pl.col("segment") >= 0)["proportion"]
    yield {
        "Data": name.rpartition("-")[0],
        "Segments": len(shares),
        "Users in them": f"{shares.sum():.0%}",
        "The largest": f"{shares.max():.0%}",
        "NDCG@10": own,
        "Without segments": plain,
        "Kept": f"{own / plain:.1%}",
    }


def segment_jobs():
    methods = {"goodreads-rating": "random", "ml-1m-rating": "random", "retail-new": "time"}
    return {name: partial(segments, name, method) for name, method in methods.items()}
