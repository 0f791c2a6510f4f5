"""A model must find planted structure, and must find nothing where there is none."""

import pytest

from samples import ndcg, synthetic


@pytest.mark.parametrize("kind", ["ratings", "purchases"])
@pytest.mark.parametrize(
    "plugins",
    [
        "cosine",
        "pearson",
        "hdbscan,rsvd,pearson",
        "svd",
        "bpr",
        "ramf",
        "rbm",
        "content-knn",
        "learned-metric,item-knn",
        "msd,item-knn",
        "ramf,user-knn,item-knn",
    ],
)
def test_planted_tastes_are_found_and_only_then(plugins, kind):
    assert ndcg(plugins, synthetic(kind)) > 1.4
    assert ndcg(plugins, synthetic(kind, loyalty=0)) < 1.2
