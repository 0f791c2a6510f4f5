"""Data in blocks of users gives what the same data gives in memory."""

from dataclasses import dataclass
from datetime import datetime
from functools import cache

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import recfw
from recfw import Blocks, Pipeline, RecfwError, RecfwWarning
from recfw.data.period import period_of, period_of_days
from recfw.scoring.scores import dense_scores
from recfw.testing.blocks import MemoryBlocks
from samples import synthetic


@cache
def both(kind="purchases", share=0.5):
    data = synthetic(kind)
    return data, Blocks(MemoryBlocks(data), 4, share, data)


@pytest.mark.parametrize("kind", ["purchases", "ratings"])
def test_the_statistics_are_those_of_all_events(kind):
    data, blocks = both(kind)
    for name in ("popularity", "recent_popularity", "active_items", "popular_first"):
        np.testing.assert_allclose(getattr(blocks, name), getattr(data, name), atol=2e-4)
    assert (len(blocks), blocks.times, blocks.summary()) == (len(data), data.times, data.summary())
    sample = blocks.sample
    assert 0.4 < sample.n_users / data.n_users < 0.6
    assert (sample.end, sample.days) == (data.end, data.days)
    assert sample.mean_rating == pytest.approx(data.mean_rating)
    assert sample.is_sample and not sample.take(sample.user >= 0).is_sample
    assert Blocks(blocks.source, 7, 0.5, data).sample.hash == sample.hash


@pytest.mark.parametrize("seed", range(20))
def test_the_period_can_be_told_from_days(seed):
    random = np.random.default_rng(seed)
    days = [random.uniform(0, 200, 900), *(random.normal(random.uniform(-300, 500), 3, 6),) * 2]
    times = (np.sort(np.concatenate(days)) * 86_400e6).astype("M8[us]")
    _, starts, counts = np.unique(times.astype("M8[D]"), return_index=True, return_counts=True)
    assert period_of_days(times[starts], times[starts + counts - 1], counts) == period_of(times)


@pytest.mark.parametrize(
    "plugins",
    [
        *("popular", "trending", "item-knn(neighbors=20)", "rp3beta(neighbors=20)", "transitions"),
        *("ease", "ease(items=50)", "slist", "slist(items=50)", "slim", "slim(items=50)"),
        *("chebycf(rank=200)", "ials(epochs=4)", "ials(epochs=2,published=true)"),
    ],
)
def test_a_model_learns_from_blocks_what_it_learns_in_memory(plugins):
    data, blocks = both()
    whole, split = (Pipeline(plugins, repeats=True).fit(one) for one in (data, blocks))
    assert split.metadata["notes"] == []
    queries = data.queries(data.active_users[:60]).as_newcomers()
    expected, found = (dense_scores(m.ranker.score(queries)) for m in (whole, split))
    # Of two neighbors that tie, either may be kept.
    is_close = np.isclose(found, expected, 0, 3e-3 * np.nanmax(expected), equal_nan=True)
    assert is_close.mean() > 0.99


@dataclass
class Plain:
    def fit(self, data, context):
        self.counts_ = np.bincount(data.item, minlength=data.n_items)

    def score(self, queries):
        return np.tile(self.counts_.astype(np.float32), (len(queries), 1))


@pytest.mark.parametrize("plugins", [[Plain()], "bpr(epochs=3)", "hdbscan,rsvd,pearson"])
def test_other_models_learn_from_a_sample_say_so_and_serve_everyone(plugins):
    data, blocks = both()
    model = Pipeline(plugins).fit(blocks)
    size = f"a sample of {blocks.sample.n_users} of the 400 users"
    assert any(size in note for note in model.metadata["notes"])
    lists = model.recommend().sort("user", "rank")
    assert lists["user"].unique().sort().equals(data.users.ids)
    assert (lists["source"] == "model").mean() > 0.9
    assert lists.join(data.frame(), ["user", "item"]).is_empty()
    some = data.users.ids[::50]
    expected = lists.filter(pl.col("user").is_in(some.implode()))
    assert_frame_equal(model.recommend(some), expected, abs_tol=1e-3)


def test_an_audience_is_chosen_among_everyone():
    whole, split = (Pipeline("item-knn").fit(one).audience("i007") for one in both())
    assert_frame_equal(whole, split, abs_tol=1e-3)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("purchases", {"cutoff": "2024-10-01"}),
        ("purchases", {"method": "last", "min_user_events": 15, "min_item_events": 20}),
        ("ratings", {"method": "user-time"}),
    ],
)
def test_an_evaluation_tests_every_user(kind, settings):
    metrics = ["ndcg", "coverage", "novelty", "cold-recall"]
    whole, split = (
        recfw.evaluate(Pipeline("ease"), one, split=recfw.split(one, **settings), metrics=metrics)
        for one in both(kind)
    )
    assert whole.protocol == split.protocol
    for name in ("ease", "popular"):
        assert split.metrics[name] == pytest.approx(whole.metrics[name], abs=2e-3)
        assert split.cold.get(name) == pytest.approx(whole.cold.get(name), abs=2e-3)


def test_every_block_has_the_same_windows():
    for part in recfw.split(both()[1], "rolling", folds=2):
        ends = part.blocks.results(lambda s: (s.train.timestamp.max(), s.test.timestamp.min()))
        last, first = zip(*ends, strict=True)
        assert max(last) < min(first)


def test_a_comparison_estimates_ratings_and_breaks_down_every_user():
    data, blocks = both("ratings")
    found = recfw.compare([Pipeline("user-knn", goal="rating")], blocks, seeds=1, segments="kmeans")
    assert found.by_activity["users"].sum() == found.by_segment["users"].sum() > 350
    assert found.metrics["user-knn"]["rmse"] < data.rating.std()


def test_a_given_test_set_sees_the_histories_of_all_users():
    data = synthetic("purchases")
    train, test = (
        data.take(is_late == (data.timestamp > datetime(2024, 11, 1))) for is_late in (0, 1)
    )
    whole, split = (
        recfw.evaluate(Pipeline("item-knn"), one, test=test.frame(), metrics=["ndcg"])
        for one in (train.compact(), Blocks(MemoryBlocks(train), 3, 0.2, train))
    )
    assert whole.protocol == split.protocol
    assert split.metrics["item-knn"] == pytest.approx(whole.metrics["item-knn"], abs=2e-3)


@pytest.mark.parametrize(
    "filters",
    [
        {"since": "2024-12-20"},
        {"until": "2024-03-01", "binarize": 4},
        {"min_user_events": 12, "min_item_events": 15},
    ],
)
def test_filters_leave_the_same_events(filters):
    whole, split = (recfw.narrow(one, **filters) for one in both("ratings"))
    events = pl.concat(split.blocks.results(recfw.Dataset.frame))
    assert_frame_equal(events, whole.frame(), check_row_order=False)
    assert split.items.ids.equals(whole.items.ids)
    assert split.sample.settings == whole.settings


def test_filters_that_leave_nothing_are_refused():
    with pytest.raises(RecfwError, match="leave no events"):
        len(recfw.narrow(both()[1], since="2030-01-01"))


@pytest.mark.parametrize(
    ("name", "options"),
    [("segments", {}), ("segments", {"plugins": "rfm,kmeans"}), ("engagement", {}), ("due", {})],
)
def test_an_analysis_adds_up_its_blocks(name, options):
    """With everyone in the sample, the models are the same too."""
    whole, split = (recfw.analyze(name, one, options) for one in both(share=1))
    assert whole.frames.keys() == split.frames.keys()
    for title, frame in whole.frames.items():
        assert_frame_equal(split.frames[title], frame, check_row_order=False, abs_tol=0.011)
    assert [one.finding for one in split.sections] == [one.finding for one in whole.sections]


def test_segments_count_everyone_whatever_the_sample():
    whole, split = (recfw.analyze("segments", one).frames for one in both())
    assert_frame_equal(split["By month"], whole["By month"], abs_tol=0.011)
    assert split["Segments"]["revenue"].sum() == pytest.approx(whole["Segments"]["revenue"].sum())
    same = whole["Customers"].join(split["Customers"], ["user", "segment"])
    assert len(same) > 0.8 * 400


def test_tuning_says_that_it_has_a_sample():
    with pytest.warns(RecfwWarning, match="trials use a sample"):
        recfw.tune(Pipeline("item-knn"), both()[1], trials=1)


@pytest.mark.parametrize("size", ["6", "lots", "0GB", "-1GB"])
def test_a_limit_needs_a_number_and_a_unit(size):
    with pytest.raises(RecfwError, match="6GB"), recfw.memory_limit(size):
        pass
