"""Each model beside its fastest peer on ML-1M. Give job names to run only those."""

import sys
from dataclasses import replace

import numpy as np
import polars as pl

import recfw
from harness import best_of, report, run_peer, score, task
from recfw.toolkit import blocks

TOP = "ml-1m-top"


def training(name=TOP):
    return recfw.load(task(name) / "train.parquet")


def ours(plugins, timed="both", **options):
    """Seconds and NDCG@10. A copy of the data has no cached matrices, so each run builds them."""
    data = training()
    pipeline = recfw.Pipeline(plugins, {f"{plugins}.{k}": value for k, value in options.items()})
    model = pipeline.fit(data)
    jobs = {
        "fit": lambda: pipeline.fit(replace(data)),
        "lists": model.recommend,
        "both": lambda: pipeline.fit(replace(data)).recommend(),
    }
    return best_of(3, jobs[timed])[0], score(TOP, model.recommend())["ndcg@10"]


def peer(library, model, **settings):
    seconds, result = run_peer("classic", library, TOP, model=model, **settings)
    found = seconds, score(TOP, result)["ndcg@10"], library
    print(model, settings, found, file=sys.stderr)
    return found


def row(job, own, theirs):
    figures = {"seconds": own[0], "quality": own[1], "peer": theirs[2]}
    return {
        "job": job,
        **figures,
        "its seconds": theirs[0],
        "its quality": theirs[1],
        "ratio": theirs[0] / own[0],
    }


def item_knn():
    theirs = min(
        peer("implicit", "knn", K=100), peer("irspack", "CosineKNN", top_k=100, normalize=True)
    )
    yield row("item-knn, fit and lists", ours("item-knn"), theirs)


def bpr():
    """The peer's best of a grid, and the fewest of our epochs that match it."""
    grid = [
        (0.01, 0.01, 100),
        (0.005, 0.01, 100),
        (0.0025, 0.01, 100),
        (0.01, 0.03, 100),
        (0.005, 0.03, 200),
    ]
    once = {"timed": "fit", "factors": 63, "runs": 1, "warm_up": False, "random_state": 0}
    runs = [
        peer("implicit", "bpr", learning_rate=a, regularization=b, iterations=n, **once)
        for a, b, n in grid
    ]
    theirs = max(runs, key=lambda run: run[1])
    for epochs in (2, 4, 8, 16, 32):
        if (own := ours("bpr", "fit", epochs=epochs))[1] >= theirs[1]:
            break
    yield row(f"bpr, {epochs} epochs", own, theirs)
    yield row("bpr, default", ours("bpr", "fit"), theirs)


def similarities():
    """All pairs of items. The quality is the largest difference from Surprise's values."""
    data = training("ml-1m-rating")
    items = data.ratings.T.tocsr()
    for name in ("cosine", "msd", "pearson"):
        plugin = recfw.create(name, {"corated": True, "shrinkage": 0})
        plugin.fit(data, None)

        def work(plugin=plugin):
            compare = plugin.against(items)
            return [compare(items[rows]) for rows in blocks(*2 * [data.n_items])]

        seconds, found = best_of(3, work)
        its_seconds, result = run_peer(
            "classic", "similarity", "ml-1m-rating", name=name, runs=1, warm_up=False
        )
        theirs = pl.read_parquet(result)
        at = data.items.index(theirs.columns)
        difference = np.abs(np.vstack(found)[np.ix_(at, at)] - theirs.to_numpy())
        np.fill_diagonal(difference, 0)
        yield row(name, (seconds, float(difference.max())), (its_seconds, 0.0, "Surprise"))


def sasrec():
    """One epoch: width 64, two blocks, each user's last 200 events, and a full softmax."""
    options = {
        "sasrec.epochs": 1,
        "sasrec.patience": 0,
        "sasrec.windows": 1,
        "sasrec.loss": "softmax",
    }
    data, pipeline = training("ml-1m-next"), recfw.Pipeline("sasrec", options, goal="next")
    seconds, model = best_of(1, lambda: pipeline.fit(data))
    its_seconds, result = run_peer("rectools", "sasrec", "ml-1m-next", runs=1, warm_up=False)
    own, theirs = (score("ml-1m-next", lists)["ndcg@10"] for lists in (model.recommend(), result))
    yield row("sasrec, one epoch", (seconds, own), (its_seconds, theirs, "RecTools"))


def ials():
    """64 factors and 15 sweeps. The peer is the fastest, at the best of its grid."""
    size = {"timed": "fit", "runs": 1}
    implicit = [
        peer("implicit", "als", factors=64, iterations=15, regularization=r, alpha=a, **size)
        for r, a in ((10, 1), (30, 2), (60, 4))
    ]
    irspack = [
        peer("irspack", "IALS", n_components=64, train_epochs=15, alpha0=a, reg=r, **size)
        for a, r in ((0.3, 0.01), (1, 0.003), (0.1, 0.03))
    ]
    theirs = min(max(runs, key=lambda run: run[1]) for runs in (implicit, irspack))
    yield row("ials", ours("ials", "fit"), theirs)


def ease():
    runs = [peer("irspack", "DenseSLIM", timed="fit", reg=reg) for reg in (300, 1000)]
    yield row("ease", ours("ease", "fit"), (min(runs)[0], max(run[1] for run in runs), "irspack"))


def bayes_fm():
    """The fewest of our sweeps that reach the peer's RMSE, with the predictions."""
    name = "ml-1m-rating"
    its_seconds, result = run_peer("classic", "myfm", name, runs=1, warm_up=False)
    theirs, data = (its_seconds, score(name, result)["rmse"], "myFM"), training(name)
    for epochs in (15, 30, 60, 120):
        pipeline = recfw.Pipeline("bayes-fm", {"bayes-fm.epochs": epochs})
        seconds, found = best_of(
            1, lambda p=pipeline: p.fit(replace(data)).predict(task(name) / "pairs.parquet")
        )
        if (rmse := score(name, found)["rmse"]) <= theirs[1]:
            break
    yield row(f"bayes-fm, {epochs} sweeps", (seconds, rmse), theirs)


JOBS = [item_knn, bpr, similarities, sasrec, ials, ease, bayes_fm]

if __name__ == "__main__":
    chosen = [job for job in JOBS if job.__name__ in sys.argv[1:]] or JOBS
    report([found for job in chosen for found in job()])
