"""Each model beside its fastest peer on ML-1M."""

import sys
from dataclasses import replace

import numpy as np
import polars as pl

import recfw
from harness import beside, best_of, run_peer, score, task
from importing import importing
from recfw.toolkit import blocks, dense, pair_matrix
from signature import signature, user_knn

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
    return seconds, score(TOP, result)["ndcg@10"], library


def item_knn():
    theirs = min(
        peer("implicit", "knn", K=100), peer("irspack", "CosineKNN", top_k=100, normalize=True)
    )
    yield beside("`item-knn`, fit and lists", ours("item-knn"), theirs, 2)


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
    yield beside("`bpr`, to the peer's best", own, theirs, 2)
    yield beside("`bpr`, default", ours("bpr", "fit"), theirs, None)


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
        its_seconds, result = run_peer(
            "classic", "similarity", "ml-1m-rating", name=name, runs=1, warm_up=False
        )
        theirs = pl.read_parquet(result)
        at = data.items.index(theirs.columns)
        difference = np.abs(np.vstack(found)[np.ix_(at, at)] - theirs.to_numpy())
        np.fill_diagonal(difference, 0)
        yield beside(
            f"`{name}`, all item pairs",
            (seconds, f"off by {difference.max():.0e}"),
            (its_seconds, "", "Surprise"),
            2,
        )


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
    yield beside("`sasrec`, one epoch", (seconds, own), (its_seconds, theirs, "RecTools"), 5)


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
    yield beside("`ials`, 64 factors, 15 sweeps", ours("ials", "fit"), theirs, 2)


def ease():
    runs = [peer("irspack", "DenseSLIM", timed="fit", reg=reg) for reg in (300, 1000)]
    yield beside(
        "`ease`", ours("ease", "fit"), (min(runs)[0], max(run[1] for run in runs), "irspack"), 1.5
    )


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
    yield beside("`bayes-fm`, to the peer's RMSE", (seconds, rmse), theirs, 2)


def lists_from_factors():
    """Ours starts from ids and ends in a frame of ids; the peers give bare indices."""
    size = {"timed": "lists", "runs": 3}
    theirs = min(
        peer("implicit", "als", factors=64, iterations=15, regularization=60, alpha=4, **size),
        peer("irspack", "IALS", n_components=64, train_epochs=15, alpha0=0.3, reg=0.01, **size),
    )
    yield beside("Top 10 for all users, from factors", ours("ials", "lists"), theirs, 2)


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
        runs.append((its_seconds, pl.read_parquet(result)["ndcg"].item(), name))
    print(runs, file=sys.stderr)
    yield beside("Metrics for all users' lists", (seconds, figures[0]), min(runs), 2)


def jobs():
    every = [signature, user_knn, item_knn, ials, bpr, ease, bayes_fm, sasrec, similarities]
    return {job.__name__: job for job in [*every, lists_from_factors, metrics, importing]}
