import pandas as pd
from pytorch_lightning import Trainer
from rectools import metrics
from rectools.dataset import Dataset
from rectools.models import SASRecModel
from runner import main


def trainer():
    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False}
    return Trainer(max_epochs=1, accelerator="cpu", enable_checkpointing=False, **quiet)


def sasrec(folder):
    train = pd.read_parquet(folder / "train.parquet")
    order = pd.to_datetime(train.index, unit="s")  # equal times keep their file order
    events = pd.DataFrame(
        {"user_id": train["user"], "item_id": train["item"], "weight": 1.0, "datetime": order}
    )
    data = Dataset.construct(events)

    def work():
        size = {"n_factors": 64, "n_blocks": 2, "n_heads": 2, "session_max_len": 200}
        model = SASRecModel(**size, loss="softmax", get_trainer_func=trainer).fit(data)

        def lists():
            found = model.recommend(train["user"].unique(), data, k=10, filter_viewed=True)
            return found.rename(columns={"user_id": "user", "item_id": "item"})

        return lists

    return work


def frames(folder):
    return (pd.read_parquet(folder / f"{name}.parquet") for name in ("lists", "truth"))


def rectools_metrics(folder):
    lists, truth = (
        f.rename(columns={"user": "user_id", "item": "item_id"}) for f in frames(folder)
    )
    chosen = {
        "ndcg": metrics.NDCG(10, divide_by_achievable=True),
        "precision": metrics.Precision(10),
    }
    chosen |= {"recall": metrics.Recall(10), "map": metrics.MAP(10), "mrr": metrics.MRR(10)}
    return lambda: pd.DataFrame([metrics.calc_metrics(chosen, lists, truth)])


def ranx_metrics(folder):
    import ranx

    lists, truth = frames(folder)
    lists, truth = lists.assign(score=1 / lists["rank"]), truth.assign(score=1)
    names = ["ndcg", "precision", "recall", "map", "mrr"]

    def work():
        qrels = ranx.Qrels.from_df(truth, "user", "item")
        run = ranx.Run.from_df(lists, "user", "item")
        figures = ranx.evaluate(qrels, run, [f"{name}@10" for name in names])
        return pd.DataFrame([dict(zip(names, figures.values(), strict=True))])

    return work


if __name__ == "__main__":
    main({"sasrec": sasrec, "rectools-metrics": rectools_metrics, "ranx-metrics": ranx_metrics})
