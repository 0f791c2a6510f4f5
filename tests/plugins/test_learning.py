"""A model must find planted structure, and must find nothing where there is none."""

import pytest

from samples import ndcg, synthetic

SMALL = {
    "svd": {"svd.rank": 4},
    "ials": {"ials.rank": 6},
    "autoencoder": {"autoencoder.epochs": 10},
}
MODELS = [
    "cosine",
    "pearson",
    "hdbscan,rsvd,pearson",
    "svd",
    "bpr",
    "ials",
    "ease",
    "rp3beta",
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
