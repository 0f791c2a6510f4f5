import pandas as pd
from lenskit import batch, metrics
from lenskit.data import ItemListCollection, from_interactions_df
from lenskit.knn import UserKNNScorer
from lenskit.pipeline import predict_pipeline
from runner import main

NAMES = {"user": "user_id", "item": "item_id"}


def user_knn(folder, jobs):
    train, pairs = (
        pd.read_parquet(folder / f"{name}.parquet")
        .astype({"user": int, "item": int})
        .rename(columns=NAMES)
        for name in ("train", "pairs")
    )
    data = from_interactions_df(train)
    asked = ItemListCollection.from_df(pairs[["user_id", "item_id"]], "user_id")

    def work():
        pipeline = predict_pipeline(UserKNNScorer(max_nbrs=50))
        pipeline.train(data)
        frame = batch.predict(pipeline, asked, n_jobs=jobs).to_df()
        return frame.rename(columns={"user_id": "user", "item_id": "item", "score": "prediction"})

    return work


def list_metrics(folder):
    """Four of the five, since it has no average precision."""
    lists, truth = (
        pd.read_parquet(folder / f"{name}.parquet").rename(columns=NAMES)
        for name in ("lists", "truth")
    )
    kinds = [
        metrics.NDCG,
        metrics.Precision,
        metrics.Recall,
        metrics.RecipRank,
    ]

    def work():
        analysis = metrics.RunAnalysis(*(kind(10) for kind in kinds))
        found = analysis.measure(
            *(ItemListCollection.from_df(f, "user_id") for f in (lists, truth))
        )
        return pd.DataFrame({"ndcg": [found.list_summary()["mean"].filter(like="NDCG").item()]})

    return work


if __name__ == "__main__":
    main({"user-knn": user_knn, "lenskit-metrics": list_metrics})
