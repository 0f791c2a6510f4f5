"""The same fit and the same lists on the CPU and on a CUDA device. Without one, there are no rows.

Networks train for a fixed number of epochs, so that both devices do the same work.
"""

from dataclasses import replace
from functools import partial

import recfw
from harness import best_of
from recfw.toolkit import gpu_for
from tasks import score, task

DEVICES = {"CPU": "cpu", "GPU": "cuda"}
SEQUENCE_MODELS = ["sasrec", "bert4rec", "gru4rec", "lstm", "transformer", "scsba", "core"]
ROW_MODELS = ["autoencoder", "mult-vae", "rbm", "lightgcn"]
RUNS = [
    ("ease", "ml-1m-top"),
    ("ials", "gowalla-top"),
    ("rsvd,pearson", "gowalla-top"),
    *((f"{name}(epochs=1,patience=0)", "ml-1m-next") for name in SEQUENCE_MODELS),
    *((f"{name}(epochs=5,patience=0)", "ml-1m-top") for name in ROW_MODELS),
    *((f"{name}(epochs=1,patience=0)", "gowalla-top") for name in ROW_MODELS),
]


def on_device(device, plugins, name):
    data = recfw.load(task(name) / "train.parquet")
    pipeline = recfw.Pipeline(plugins, goal=name.rpartition("-")[2], device=device)
    fit, model = best_of(1, lambda: pipeline.fit(replace(data)))  # a copy has no cached views
    answer, lists = best_of(2, partial(model.recommend, k=20))
    ndcg = next(value for metric, value in score(name, lists).items() if "ndcg" in metric)
    return {"Fit, seconds": float(f"{fit:.3g}"), "Lists": float(f"{answer:.2g}"), "NDCG": ndcg}


def on_both(plugins, name):
    if not gpu_for(float("inf")):
        return
    found = {label: on_device(device, plugins, name) for label, device in DEVICES.items()}
    cells = {f"{key}, {label}": found[label][key] for key in found["CPU"] for label in found}
    yield {"Plugins and task": f"`{plugins}`, {name}", **cells}


def jobs():
    return {f"{plugins}={name}": partial(on_both, plugins, name) for plugins, name in RUNS}
