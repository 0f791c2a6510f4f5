import pandas as pd
from pytorch_lightning import Trainer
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


if __name__ == "__main__":
    main({"sasrec": sasrec})
