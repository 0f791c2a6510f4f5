"""LensKit's models, each from a data set that is built before the clock starts, and its metrics."""

from functools import cache

import pandas as pd
from lenskit import batch, metrics
from lenskit.als import ImplicitMFScorer
from lenskit.data import ItemListCollection, from_interactions_df
from lenskit.knn import EASEScorer, SLIMScorer, UserKNNScorer
from lenskit.pipeline import predict_pipeline
from matrices import events_of
from runner import main

NAMES = {"user": "user_id", "item": "item_id"}


@cache
def data_of(events):
    """Its ids are the rows and columns of the matrix."""
    return from_interactions_df(pd.DataFrame({"user_id": events.user, "item_id": events.item}))


def fit(folder, model, **settings):
    kind = {"als": ImplicitMFScorer, "ease": EASEScorer, "slim": SLIMScorer}[model]
    data = data_of(events := events_of(folder))

    def work():
        (fitted := kind(**settings)).train(data)
        if model == "als":
            return events.by_factors(fitted.user_embeddings, fitted.item_embeddings)
        return events.by_weights(fitted.weights)

    return work


def user_knn(folder, jobs, **settings):
    train, pairs = (
        pd.read_parquet(folder / f"{name}.parquet").rename(columns=NAMES)
        for name in ("train", "pairs")
    )
    data = from_interactions_df(train)
    asked = ItemListCollection.from_df(pairs[["user_id", "item_id"]], "user_id")

    def work():
        pipeline = predict_pipeline(UserKNNScorer(**settings))
        pipeline.train(data)
        frame = batch.predict(pipeline, asked, n_jobs=jobs).to_df()
        return frame.rename(columns={"user_id": "user", "item_id": "item", "score": "prediction"})

    return work


def list_metrics(folder):
    lists, truth = (
        pd.read_parquet(folder / f"{name}.parquet").rename(columns=NAMES)
        for name in ("lists", "truth")
    )
    kinds = "NDCG", "Precision", "Recall", "AveragePrecision", "RecipRank"

    def work():
        collector = metrics.MeasurementCollector()
        for kind in kinds:
            collector.add_metric(getattr(metrics.ranking, kind)(10))
        collector.add_collection_measurements(
            *(ItemListCollection.from_df(frame, "user_id") for frame in (lists, truth))
        )
        return pd.DataFrame({"ndcg": [collector.list_metrics()["NDCG@10"].mean()]})

    return work


if __name__ == "__main__":
    main({"fit": fit, "user-knn": user_knn, "lenskit-metrics": list_metrics})
