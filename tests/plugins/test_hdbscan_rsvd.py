import hdbscan
import numpy as np
import polars as pl
import pytest
from hdbscan.validity import validity_index
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import recfw
from recfw import Context, Pipeline
from recfw_hdbscan_rsvd.density import clusters, dbcv, spanning_tree
from samples import events, real, synthetic


def blobs(seed):
    points, _ = make_blobs(200, 3, centers=5, cluster_std=1.3, random_state=seed)
    return cdist(points, points)


def fitted(name, data, **options):
    plugin = recfw.create(name, options)
    plugin.fit(data, Context(data))
    return plugin


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("size", "min_samples"), [(2, 1), (5, 1), (15, 1), (10, 4)])
def test_clusters_equal_the_hdbscan_librarys(seed, size, min_samples):
    distances = blobs(seed)
    ours = clusters(spanning_tree(distances, np.sort(distances)[:, min_samples]), size)
    theirs = hdbscan.HDBSCAN(size, min_samples, metric="precomputed").fit_predict(distances)
    # From two neighbors up, edges tie, and a border point may fall to either side.
    assert adjusted_rand_score(ours, theirs) >= (1 if min_samples == 1 else 0.95)


@pytest.mark.parametrize("seed", range(5))
def test_dbcv_equals_the_hdbscan_librarys(seed):
    distances = blobs(seed)
    labels = clusters(spanning_tree(distances, np.sort(distances)[:, 5]), 10)
    theirs = validity_index(distances, labels, "precomputed", d=3)
    assert dbcv(distances, labels, 3) == pytest.approx(theirs, abs=1e-4)


def test_dbcv_by_hand_and_on_wide_rows():
    points = np.array([[0], [1], [2], [10], [11], [12], [50]])
    distances, labels = cdist(points, points), np.array([0, 0, 0, 1, 1, 1, -1])
    # An end point's core distance is 1 / mean(1, 1/2) = 4/3, and the middles are 10 apart.
    assert dbcv(distances, labels, 1) == pytest.approx((10 - 4 / 3) / 10 * 6 / 7)
    assert dbcv(distances, labels, 80_000) == pytest.approx(0.9 * 6 / 7, abs=1e-3)


@pytest.mark.parametrize("sample", [150, 2000])
def test_segments_are_the_planted_tastes(sample):
    data = synthetic()
    labels = fitted("hdbscan", data, sample=sample).assign(data.queries())
    tastes = (data.seen @ np.eye(3)[np.arange(data.n_items) % 3]).argmax(axis=1)
    assert np.mean(labels >= 0) > 0.7
    assert adjusted_rand_score(tastes[labels >= 0], labels[labels >= 0]) > 0.95


def test_duplicate_users_share_a_segment_and_change_no_cluster():
    rows = synthetic().frame()
    copies = [rows.with_columns(pl.col("user") + suffix) for suffix in ("", "b", "c")]
    single, tripled = recfw.load(rows), recfw.load(pl.concat(copies).reverse())
    labels = [fitted("hdbscan", data).assign(data.queries()) for data in (single, tripled)]
    assert labels[1].tolist() == np.repeat(labels[0], 3).tolist()


def test_full_rank_vectors_keep_the_rows_inner_products():
    data = events("a,x,1 a,y,2 b,y,3 b,z,4 c,x,5", "user,item,rating")
    rows = data.matrix.toarray()
    vectors = fitted("rsvd", data, values="raw").reduce(data.queries())
    assert vectors @ vectors.T == pytest.approx(rows @ rows.T, abs=1e-3)
    whitened = fitted("rsvd", data, values="raw", whiten=True).reduce(data.queries())
    assert whitened @ whitened.T == pytest.approx(np.eye(3), abs=1e-3)


def test_the_recipe_shows_the_leak():
    findings = recfw.analyze("reproduce-hdbscan-rsvd", synthetic(users=150), {"largest": 6})
    variants, shares, thresholds = findings.frames.values()
    assert (len(variants), len(shares), len(thresholds)) == (4, 12, 10)
    assert variants["its protocol"][0] < variants["sound"][0]
    assert thresholds["pairs scored"].is_sorted(descending=True)


def test_the_signature_pipeline_beats_the_baselines_on_goodreads():
    pipeline = Pipeline("hdbscan,rsvd,pearson")
    figures = recfw.evaluate(pipeline, real("goodreads.zip")).metrics
    assert figures[pipeline.name]["ndcg@10"] >= 1.4 * figures["popular"]["ndcg@10"]
    assert figures[pipeline.name]["rmse"] < figures["bias"]["rmse"]
