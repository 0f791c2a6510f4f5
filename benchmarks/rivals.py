"""Each model and its rivals, with the settings that each side tries: see `equal_quality`.

The grids lie around what each library's docs, or the papers on these data, advise.
"""

from functools import partial
from itertools import product

from equal_quality import Side, compare
from tasks import goal_of

DENSE, WIDE = "ml-1m-top", "gowalla-top"
RATINGS, SEQUENCES = ("ml-1m-rating", "goodreads-rating"), ("ml-1m-next", "beauty-next")
SWEEPS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15)
EPOCHS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 100)
NEIGHBORS = (10, 20, 50, 100, 200)
# For a rival's network: up to about twice the time of our greatest effort.
SECONDS = "seconds", [round(250 / 1.25**n, 1) for n in range(28, -1, -1)]


def grid(**options):
    """Every combination of the options that are lists."""
    values = (value if isinstance(value, list) else [value] for value in options.values())
    return [dict(zip(options, one, strict=True)) for one in product(*values)]


def ours(plugins, name, effort=None, **options):
    return Side(
        "recfw", "recfw", "fit", grid(plugins=plugins, goal=goal_of(name), **options), effort
    )


def classic(library, effort=None, **options):
    return Side(library, "classic", library.lower(), grid(**options), effort)


def lenskit(effort=None, job="fit", **options):
    return Side("LensKit", "lenskit", job, grid(**options), effort)


def network(library, **options):
    return Side(library, library.lower(), "train", grid(**options), SECONDS)


def ials(name):
    """All with 64 factors."""
    wide = name == WIDE
    hu = {"regularization": [10, 100] if wide else [30, 80]}
    weights = [30, 100] if wide else [1, 3]
    own = {"unseen": [None, 0.03 if wide else 0.15], "regularization": [None, 0.004]}
    rendle = {"alpha0": [0.01, 0.04] if wide else [0.15, 0.4], "reg": [0.004, 0.01]}
    return ours("ials", name, ("epochs", SWEEPS), rank=64, **own), [
        classic("irspack", ("train_epochs", SWEEPS), model="IALS", n_components=64, **rendle),
        classic("implicit", ("iterations", SWEEPS), model="als", factors=64, alpha=weights, **hu),
        classic("rusket", ("iterations", SWEEPS), model="ALS", factors=64, alpha=weights, **hu),
        lenskit(("epochs", SWEEPS), model="als", embedding_size=64, weight=weights, **hu),
    ]


def item_knn(name):
    shrink = [0, 5, 20, 100]
    return ours(
        "item-knn", name, ("neighbors", NEIGHBORS), discount=[None, 0.3], smoothing=[None, 8]
    ), [
        classic("similaripy", ("neighbors", NEIGHBORS), model="cosine", shrink=shrink),
        classic("implicit", ("K", NEIGHBORS), model="bm25", K1=[1.2, 100], B=[0.5, 0.9]),
        classic(
            "irspack", ("top_k", NEIGHBORS), model="CosineKNN", normalize=True, shrinkage=shrink
        ),
        classic("rusket", ("k", NEIGHBORS), model="ItemKNN", bm25_k1=[1.2, 100], bm25_b=[0.5, 0.9]),
    ]


def rp3beta(name):
    powers = {"alpha": [0.5, 1.0], "beta": [0.1, 0.3] if name == WIDE else [0.4, 0.6]}
    return ours("rp3beta", name, ("neighbors", NEIGHBORS), **powers), [
        classic("similaripy", ("neighbors", NEIGHBORS), model="rp3beta", **powers),
        classic("irspack", ("top_k", NEIGHBORS), model="RP3beta", **powers),
    ]


def ease(name):
    """An exact table of Gowalla's items would take 7 GB, so only sansa runs there."""
    own = {"regularization": [None, 3, 8]}
    if name == WIDE:
        densities = "density", (2.5e-4, 5e-4, 1e-3, 2e-3)
        sansa = classic("sansa", densities, l2=[20, 60, 150])
        return ours("ease", name, ("neighbors", NEIGHBORS), **own), [sansa]
    penalties = [300, 600, 1200]
    return ours("ease", name, **own), [
        classic("irspack", model="DenseSLIM", reg=penalties),
        classic("rusket", model="EASE", regularization=penalties),
        lenskit(model="ease", regularization=penalties),
    ]


def slim(name):
    """irspack takes its penalties for each user, and cannot keep to an item's neighbors."""
    l1, l2 = (0.5, [40, 150]) if name == WIDE else (4, [200, 600])
    effort = ("neighbors", NEIGHBORS) if name == WIDE else ("tolerance", (0.02, 0.01, 0.005, 0.002))
    own = ours("slim", name, effort, l1=l1, l2=l2)
    rival = lenskit(("max_nbrs", (50, 100, 200, 500)), model="slim", l1_reg=l1, l2_reg=l2)
    if name == WIDE:
        return own, [rival]
    each = [
        {"model": "SLIM", "alpha": (l1 + one) / 6040, "l1_ratio": l1 / (l1 + one)} for one in l2
    ]
    return own, [rival, Side("irspack", "classic", "irspack", each, ("n_iter", EPOCHS))]


def bpr(name):
    """All with 64 factors; implicit adds a bias to its own."""
    wide = name == WIDE
    steps = {
        "learning_rate": [0.05, 0.15] if wide else [0.01, 0.04],
        "regularization": [0.001, 0.005] if wide else [0.003, 0.01],
    }
    own = {"learning_rate": [None, 0.08], "regularization": [None, 0.015]}
    return ours("bpr", name, ("epochs", EPOCHS[:10]), rank=64, **own), [
        classic("implicit", ("iterations", EPOCHS), model="bpr", factors=63, **steps),
        classic("rusket", ("iterations", EPOCHS), model="BPR", factors=64, **steps),
    ]


def bayes_fm(name):
    """No side gets the times."""
    penalties = {"lambda_": 0.075, "scale_lam": True, "w_implicit": 0.5}
    return ours("bayes-fm", name, ("epochs", EPOCHS[1:-2]), rank=[15, 31]), [
        classic("myFM", ("sweeps", EPOCHS[4:-1]), rank=[8, 16]),
        classic("cmfrec", ("niter", SWEEPS), k=[15, 40], use_float=True, **penalties),
    ]


def user_knn(name):
    rival = lenskit(job="user-knn", jobs=2, max_nbrs=[30, 60])
    return ours("user-knn", name, raters=[30, 60]), [rival]


def neural(plugin, name, epochs, rates, **options):
    """A fixed number of epochs on all events, as the rival trains."""
    effort = "epochs", range(1, epochs + 1)
    return ours(plugin, name, effort, patience=0, learning_rate=rates, **options)


def transformer(plugin, model, name):
    """Both sides read 50 events, with a width of 64 and two blocks."""
    size = {"model": model, "session_max_len": 50, "batch_size": 64}
    rival = network("RecTools", lr=[0.003, 0.01], loss="softmax", **size)
    if name != SEQUENCES[0]:
        rival = network(
            "RecTools", lr=0.005, loss=["softmax", "sampled_softmax"], n_negatives=64, **size
        )
    return short_epochs(plugin, name), [rival]


def short_epochs(plugin, name):
    """One window of each history in an epoch, which makes the steps of effort fine enough."""
    return neural(plugin, name, 12, [0.003, 0.01], length=50, windows=1)


def gru4rec(name):
    rival = network("RecBole", model="GRU4Rec", train_batch_size=256, learning_rate=[0.003, 0.01])
    return short_epochs("gru4rec", name), [rival]


def lightgcn(name):
    size = {"train_batch_size": 65_536, "n_layers": 3, "reg_weight": 1e-4}
    rival = network("RecBole", model="LightGCN", learning_rate=[0.02, 0.06], **size)
    return neural("lightgcn", name, 5, [0.04, 0.1]), [rival]


def mult_vae(name):
    size = {"train_batch_size": 256, "total_anneal_steps": 2400}
    rival = network("RecBole", model="MultiVAE", learning_rate=[0.001, 0.003], **size)
    return neural("mult-vae", name, 1 if name == WIDE else 30, [0.001, 0.003]), [rival]


# The sides for a task, the tasks, and the ratio that we aim at.
MODELS = {
    "ials": (ials, (DENSE, WIDE), 2),
    "item-knn": (item_knn, (DENSE, WIDE), 2),
    "rp3beta": (rp3beta, (DENSE, WIDE), 2),
    "ease": (ease, (DENSE, WIDE), 2),
    "slim": (slim, (DENSE, WIDE), 2),
    "bpr": (bpr, (DENSE, WIDE), 2),
    "bayes-fm": (bayes_fm, RATINGS, 2),
    "user-knn": (user_knn, RATINGS, 2),
    "sasrec": (partial(transformer, "sasrec", "SASRec"), SEQUENCES, 5),
    "bert4rec": (partial(transformer, "bert4rec", "BERT4Rec"), SEQUENCES, 5),
    "gru4rec": (gru4rec, SEQUENCES, 5),
    "lightgcn": (lightgcn, (DENSE, WIDE), 5),
    "mult-vae": (mult_vae, (DENSE, WIDE), 2),
}


def jobs():
    return {
        f"{model}={name}": partial(compare, f"`{model}`", name, *sides(name), aim)
        for model, (sides, names, aim) in MODELS.items()
        for name in names
    }
