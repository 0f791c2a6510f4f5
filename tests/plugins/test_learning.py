"""A model must find planted structure, and must find nothing where there is none."""

import pytest

import recfw
from samples import ndcg, synthetic

SMALL = {
    "svd": {"svd.rank": 4},
    "ials": {"ials.rank": 6},
    "autoencoder": {"autoencoder.epochs": 10, "autoencoder.layers": (64,)},
    "lightgcn": {"lightgcn.epochs": 4, "lightgcn.rank": 16},
    "mult-vae": {"mult-vae.epochs": 12, "mult-vae.hidden": 128, "mult-vae.rank": 32},
}
MODELS = [
    "cosine",
    "pearson",
    "hdbscan,rsvd,pearson",
    "svd",
    "bpr",
    "ials",
    "ease",
    "chebycf",
    "rp3beta",
    "slim",
    "session-knn",
    "lightgcn",
    "mult-vae",
    "rbm",
    "autoencoder",
    "content-knn",
    "learned-metric,item-knn",
    "msd,item-knn",
    "ramf,user-knn,item-knn",
]


@pytest.mark.parametrize("kind", ["ratings", "purchases"])
@pytest.mark.parametrize("plugins", MODELS)
def test_planted_tastes_are_found_and_only_then(plugins, kind):
    assert ndcg(plugins, synthetic(kind), SMALL.get(plugins)) > 1.4
    assert ndcg(plugins, synthetic(kind, loyalty=0), SMALL.get(plugins)) < 1.2


SHAPES = {
    "dense": {"users": 300, "items": 100, "events": 25},
    "sparse": {"users": 3000, "items": 3000, "events": 8, "tastes": 40},
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", ["ease", "ials", "item-knn", "rp3beta", "user-knn"])
def test_defaults_beat_popularity_and_are_near_the_tuned_figure(name, shape):
    data = (
        synthetic("purchases", **SHAPES[shape])
        .frame()
        .select("user", "item")
        .unique(maintain_order=True)
    )
    pipeline, [split] = recfw.Pipeline(name), recfw.split(recfw.load(data))
    tuned = pipeline.with_options(recfw.tune(pipeline, split.train, 6).best)
    default, best = (
        recfw.evaluate(p, split.train, split=[split], metrics=["ndcg"]).metrics
        for p in (pipeline, tuned)
    )
    assert default[name]["ndcg@10"] > max(
        default["popular"]["ndcg@10"], 0.9 * best[name]["ndcg@10"]
    )
