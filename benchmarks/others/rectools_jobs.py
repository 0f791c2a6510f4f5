"""RecTools' transformers, trained for a given number of seconds, and its metrics and ranx's."""

import pandas as pd
from checkpoints import Checkpoints, timed_job
from matrices import LENGTH, asked_users
from pytorch_lightning import Callback, Trainer
from rectools import metrics, models
from rectools.dataset import Dataset
from runner import main

QUIET = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False}


class Clock(Callback):
    """It starts after the first step, which is the warm-up."""

    def reset(self, seconds, lists):
        self.arguments, self.checkpoints = (seconds, lists), None

    def on_train_batch_end(self, trainer, module, *_):
        self.checkpoints = self.checkpoints or Checkpoints(*self.arguments)
        trainer.should_stop = self.checkpoints.passed(module)


CLOCK = Clock()  # a global, since RecTools takes only settings that it can write as JSON


def trainer():
    return Trainer(
        max_epochs=-1, accelerator="cpu", enable_checkpointing=False, callbacks=CLOCK, **QUIET
    )


def train(folder, seconds, model, **settings):
    rows = pd.read_parquet(folder / "train.parquet")
    order = pd.to_datetime(rows.index, unit="s")  # equal times keep their file order
    events = {"user_id": rows["user"], "item_id": rows["item"], "weight": 1.0, "datetime": order}
    data = Dataset.construct(pd.DataFrame(events))

    def lists(weights):
        fitted.lightning_model.load_state_dict(weights)
        users = asked_users(folder)
        found = fitted.recommend(users, data, LENGTH, True, on_unsupported_targets="ignore")
        return found.rename(columns={"user_id": "user", "item_id": "item"})

    CLOCK.reset(seconds, lists)
    size = {"n_factors": 64, "n_blocks": 2, "n_heads": 2}
    fitted = getattr(models, f"{model}Model")(**size, get_trainer_func=trainer, **settings).fit(
        data
    )
    return fitted.fit_trainer.callbacks[0].checkpoints  # of RecTools' copy of the clock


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
    main(
        {
            "train": timed_job(train),
            "rectools-metrics": rectools_metrics,
            "ranx-metrics": ranx_metrics,
        }
    )
