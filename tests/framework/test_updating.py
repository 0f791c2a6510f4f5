"""Updates keep each stage's own options, and reach the rankers inside other rankers."""

import pytest

import fakes
import recfw
from recfw import Pipeline
from recfw_itemwise.ease import Ease
from samples import synthetic


def halves(share=0.95):
    events = synthetic("purchases", users=800).frame()
    return events.head(int(share * len(events))), events


def held(ranker):
    """The instances of `Counting` at any depth."""
    if isinstance(ranker, fakes.Counting):
        return [ranker]
    inner = getattr(ranker, "rankers_", None) or [getattr(ranker, "ranker_", None)]
    return [found for one in inner if one for found in held(one)]


@pytest.mark.parametrize("saved", [False, True])
def test_two_instances_of_one_plugin_keep_their_own_options(saved):
    old, new = halves()
    model = Pipeline([Ease(regularization=1), Ease(regularization=30)]).fit(old)
    if saved:
        model.save("model")
        model = recfw.load_model("model")
    assert [ease.regularization for ease in recfw.update(model, new).ranker.rankers_] == [1, 30]


def test_an_unregistered_instance_can_be_updated():
    old, new = halves()
    pipeline = Pipeline(fakes.Fresh(last=70))
    assert recfw.update(pipeline.fit(old), new).recommend().equals(pipeline.fit(new).recommend())


@pytest.mark.parametrize(
    "plugins", ["counting,popular", "counting,item-knn,rerank", "halves,counting", "auto"]
)
def test_rankers_that_hold_others_pass_on_update_and_explain(install, plugins):
    install("ranker", "counting", fakes.Counting)
    install("segmenter", "halves", fakes.ByFirstItem)
    old, new = halves()
    choices = {"plugins": "counting:0.5,popular:0.5", "set": {}} if plugins == "auto" else {}
    model = Pipeline(plugins).fit(old, choices=choices)
    updated = recfw.update(model, new)
    assert {one.updates_ for one in held(model.ranker)} == {0}
    assert 1 in {one.updates_ for one in held(updated.ranker)}
    lists = updated.recommend("u001", reasons=True)
    assert set(lists["because"]) == {new.filter(user="u001")["item"][0]}


def test_rerank_trains_its_trees_again_once_the_data_has_grown_or_has_other_features():
    pipeline = Pipeline("item-knn,trending,rerank", {"rerank.trees": 5})
    old, new = halves()
    model = pipeline.fit(old)
    assert recfw.update(model, new).ranker.trees_ == model.ranker.trees_
    items = synthetic("purchases", users=800).items.table
    assert (
        "content_similarity_to_all" in recfw.update(model, new, items=items).ranker.feature_names_
    )
    small = pipeline.fit(halves(0.6)[0])
    assert (
        recfw.update(small, new).ranker.trees_
        == pipeline.fit(new).ranker.trees_
        != small.ranker.trees_
    )


@pytest.mark.parametrize("plugins", ["svd,kmeans,ials", "svd,kmeans,bpr"])
def test_updated_segments_find_about_as_much_as_a_new_fit(plugins):
    events = synthetic("purchases", users=1500).frame()
    old, new, future = (
        events[: len(events) * 7 // 10],
        events[: len(events) * 8 // 10],
        events[len(events) * 8 // 10 :],
    )
    pipeline = Pipeline(plugins, {"kmeans.segments": 3, "svd.rank": 4})
    models = recfw.update(pipeline.fit(old), new), pipeline.fit(new)
    updated, refit = (
        len(model.recommend().join(future, ["user", "item"], "semi")) for model in models
    )
    assert updated > 0.9 * refit
