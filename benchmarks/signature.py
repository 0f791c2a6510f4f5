"""`hdbscan,rsvd,pearson` and `user-knn` beside the plain assembly and LensKit: fit plus predict."""

from dataclasses import replace

import hdbscan
import numpy as np
import polars as pl
from sklearn.utils.extmath import randomized_svd

import recfw
from harness import beside, best_of, run_peer, score, task

SIGNATURE = "hdbscan,rsvd,pearson"


def inputs(name):
    return recfw.load(task(name) / "train.parquet"), pl.read_parquet(task(name) / "pairs.parquet")


def ours(plugins, name):
    data, pairs = inputs(name)
    # A copy has no cached matrices, so each run builds its own.
    seconds, result = best_of(3, lambda: recfw.Pipeline(plugins).fit(replace(data)).predict(pairs))
    return seconds, score(name, result)["rmse"]


def plain_assembly(name):
    """One hdbscan fit on dense rows, then scikit-learn's SVD and NumPy's corrcoef per group."""
    data, pairs = inputs(name)
    user, item = data.users.index(pairs["user"]), data.items.index(pairs["item"])

    def work():
        rows, rated = data.ratings.toarray(), data.seen.toarray()
        labels = hdbscan.HDBSCAN(min_cluster_size=15, min_samples=2).fit_predict(rows)
        labels[np.bincount(labels + 1)[labels + 1] < 100] = -1
        residuals = data.biases.residuals(data.ratings).toarray()
        offsets = np.zeros_like(rows)
        for label in np.unique(labels):
            group = labels == label
            u, s, _ = randomized_svd(residuals[group] + rated[group] / 2, 256, random_state=0)
            weights = np.nan_to_num(np.corrcoef(u * s)).clip(0).astype(np.float32)
            np.fill_diagonal(weights, 0)
            offsets[group] = weights @ residuals[group] / (weights @ rated[group] + 1)
        known = data.biases.user(data.ratings)[user] + offsets[user, item] * (item >= 0)
        estimates = data.biases.mean + data.biases.item[item] * (item >= 0) + known * (user >= 0)
        return pairs.with_columns(prediction=estimates.clip(*data.scale))

    seconds, result = best_of(1, work)
    return seconds, score(name, result)["rmse"]


def lenskit(name):
    """In one process and with two workers; the faster counts."""
    seconds, result = min(run_peer("lenskit", "user-knn", name, jobs=n, runs=1) for n in (1, 2))
    return seconds, score(name, result)["rmse"]


def signature():
    theirs = *plain_assembly("goodreads-rating"), "The plain assembly"
    yield beside(f"`{SIGNATURE}`, Goodreads", ours(SIGNATURE, "goodreads-rating"), theirs, 20)


def user_knn():
    theirs = *lenskit("ml-1m-rating"), "LensKit"
    for plugins, aim in (("user-knn", 5), (SIGNATURE, None)):
        yield beside(f"`{plugins}`, fit and predict", ours(plugins, "ml-1m-rating"), theirs, aim)
