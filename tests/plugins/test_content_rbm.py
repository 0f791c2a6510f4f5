import numpy as np
import polars as pl
import pytest

import recfw
from recfw import Pipeline, RecfwError
from recfw.toolkit import Features
from samples import events, frame, python, synthetic


def test_features_make_labels_numbers_and_words_alike():
    table = pl.DataFrame(
        {
            "item": list("abcd"),
            "genres": ["Drama|War", "war | drama", "Comedy", "Comedy"],
            "year": [1950.0, 1952.0, 2000.0, None],
            "title": ["The Long Night", "A long day", "Day of the Dog", "Night & dogs"],
        }
    )

    def cosines(column):
        part = table.select("item", column)
        rows = Features.fit(part).encode(part).toarray()
        return (rows @ rows.T)[0]

    assert cosines("genres") == pytest.approx([1, 1, 0, 0])
    assert cosines("title") == pytest.approx([1, 0.5, 0, np.sqrt(0.5)])
    assert cosines("year")[2:].tolist() == [0, 0]


def test_content_knn_averages_the_ratings_of_the_most_alike_items():
    items = frame("a,x|y b,x c,z d,x|y e,z", "item,genres")
    data = events("u,a,5 u,b,3 u,c,1", "user,item,rating", items=items)
    estimates = [
        Pipeline("content-knn", {"content-knn.biases": False, "content-knn.raters": n})
        .fit(data)
        .predict([("u", "d")])["prediction"][0]
        for n in (1, 40)
    ]
    x, y = np.log(1 + 5 / 3), np.log(1 + 5 / 2)
    alike = x / np.hypot(x, y)
    assert estimates == pytest.approx([5, (5 + 3 * alike) / (1 + alike)])


def test_content_knn_recommends_an_item_with_no_events():
    data = events("u,a v,b", items=frame("a,tea b,jam new,tea other,jam", "item,category"))
    assert Pipeline("content-knn").fit(data).recommend("u", k=1).select(
        "item", "source"
    ).rows() == [("new", "model")]
    with pytest.raises(RecfwError, match="--items"):
        Pipeline("content-knn").fit(events("u,a"))


@pytest.mark.parametrize(
    "scale",
    [pl.col("rating"), pl.col("rating") / 2],
)
def test_the_rbm_takes_its_levels_from_the_data_and_beats_biases(scale):
    rows = synthetic(users=800, items=60, events=60, loyalty=0.6).frame().with_columns(rating=scale)
    figures = recfw.evaluate(Pipeline("rbm", goal="rating"), rows, metrics=["rmse"]).metrics
    assert figures["rbm"]["rmse"] < 0.98 * figures["bias"]["rmse"]


def test_a_continuous_scale_is_cut_into_levels():
    rows = synthetic().frame().with_columns(pl.col("rating") + pl.int_range(pl.len()) % 97 / 97)
    figures = recfw.evaluate(
        Pipeline("rbm", {"rbm.epochs": 5}, goal="rating"), rows, metrics=["rmse"]
    ).metrics
    assert figures["rbm"]["rmse"] < 1.03 * figures["bias"]["rmse"]


def test_the_rbm_serves_without_torch_and_names_the_extra_for_training():
    model = Pipeline("rbm", {"rbm.epochs": 2}).fit(synthetic())
    assert len(model.metadata["curves"]["rbm.loss"]) == 2
    model.save("model")
    output = python(
        "import sys, recfw\n"
        "class Missing:\n"
        "    def find_spec(self, name, *_):\n"
        "        if name == 'torch': raise ModuleNotFoundError(name=name)\n"
        "sys.meta_path.insert(0, Missing())\n"
        "model = recfw.load_model('model'); print(len(model.recommend('u001')))\n"
        "try: recfw.Pipeline('rbm').fit(model.data)\n"
        "except recfw.RecfwError as error: print(error)"
    )
    assert output.startswith("10\n") and "pip install '.[neural]'" in output
