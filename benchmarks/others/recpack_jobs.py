"""RecPack's STAN, a session k-NN."""

import numpy as np
import pandas as pd
from recpack.algorithms import STAN
from recpack.matrix import InteractionMatrix
from recpack.util import get_top_K_ranks
from runner import main


def stan(folder, count, k=20, **settings):
    """The task has an order and no times, so sessions do not fade."""
    train, history = (pd.read_parquet(folder / f"{part}.parquet") for part in ("train", "history"))
    history = history[history["user"].factorize()[0] < count]
    events = pd.concat([train, history], ignore_index=True)
    (user, users), (item, items) = (events[side].factorize() for side in ("user", "item"))
    coded = pd.DataFrame({"user": user, "item": item, "time": np.arange(1, len(events) + 1)})
    past, queries = (
        InteractionMatrix(part, "item", "user", "time", shape=(len(users), len(items)))
        for part in (coded[: len(train)], coded[len(train) :])
    )

    def work():
        model = STAN(session_decay=0, **settings).fit(past)
        ranks = get_top_K_ranks(model.predict(queries), k).tocoo()
        lists = {"user": users[ranks.row], "item": items[ranks.col], "rank": ranks.data}
        return pd.DataFrame(lists)

    return work


if __name__ == "__main__":
    main({"stan": stan})
