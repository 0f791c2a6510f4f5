"""RecBole's networks, with its data pipeline, trained for a given number of seconds."""

import os
import sys
import tempfile
from itertools import chain, repeat
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from checkpoints import Checkpoints, timed_job
from matrices import events_of
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.data.interaction import Interaction
from recbole.utils import get_model, init_seed
from runner import main

LENGTH = 50


def prepared(events, model, settings):
    os.chdir(tempfile.mkdtemp())
    Path("own").mkdir()
    rows = pd.DataFrame({"user_id:token": events.user, "item_id:token": events.item})
    rows["timestamp:float"] = rows.groupby("user_id:token").cumcount()
    rows.to_csv("own/own.inter", sep="\t", index=False)
    everything = {"split": {"RS": [1, 0, 0]}, "order": "TO", "group_by": "none", "mode": "full"}
    fixed = {
        "data_path": ".",
        "load_col": {"inter": ["user_id", "item_id", "timestamp"]},
        "eval_args": everything,
        "use_gpu": False,
    }
    if model.endswith("4Rec"):
        fixed |= {"MAX_ITEM_LIST_LENGTH": LENGTH, "train_neg_sample_args": None}
    sys.argv = sys.argv[:1]  # which RecBole reads
    config = Config(model, "own", config_dict=fixed | settings)
    init_seed(0, True)
    return config, data_preparation(config, create_dataset(config))[0]


def train(folder, seconds, model, **settings):
    """The loop is that of RecBole's trainer, which cannot stop within an epoch."""
    events = events_of(folder)
    config, batches = prepared(events, model, settings)
    data = batches._dataset
    users, items = (
        data.token2id(field, [str(n) for n in range(len(ids))])
        for field, ids in (("user_id", events.users), ("item_id", events.items))
    )
    histories = pd.Series(items[events.item]).groupby(events.user).agg(list)

    def scores(rows):
        latest = [own[-LENGTH:] for own in histories[rows]]
        query = {
            "user_id": users[rows],
            "item_id_list": np.array([own + [0] * (LENGTH - len(own)) for own in latest]),
            "item_length": np.array(list(map(len, latest))),
        }
        with torch.no_grad():
            return (
                network.full_sort_predict(Interaction(query)).view(len(rows), -1).numpy()[:, items]
            )

    def lists(weights):
        network.eval().load_state_dict(weights)
        network.restore_user_e = None  # LightGCN's cache
        return events.lists(scores)()

    network = get_model(model)(config, data)
    optimizer = torch.optim.Adam(network.parameters(), config["learning_rate"])
    network.calculate_loss(next(iter(batches))).backward()  # the warm-up
    checkpoints = Checkpoints(seconds, lists)
    for batch in chain.from_iterable(repeat(batches)):
        optimizer.zero_grad()
        network.calculate_loss(batch).backward()
        optimizer.step()
        if checkpoints.passed(network):
            break
    return checkpoints


if __name__ == "__main__":
    main({"train": timed_job(train)})
