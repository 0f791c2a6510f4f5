"""The paper's table, under random folds as it has them, and under a split in time."""

from dataclasses import dataclass
from datetime import timedelta
from typing import ClassVar

import numpy as np
import polars as pl

import recfw
from recfw import Context, Dataset, Findings, Pipeline, option

METRICS = {
    "precision": "P@10",
    "map": "MAP",
    "ndcg": "NDCG",
    "coverage": "coverage",
    "diversity": "diversity",
}
PAPER = {
    "user neighbors": ("user-knn", (0.164, 0.097, 0.189, 0.64, 0.23)),
    "item neighbors": ("item-knn", (0.178, 0.104, 0.203, 0.69, 0.27)),
    "ranking factorization": ("ramf", (0.225, 0.136, 0.268, 0.83, 0.41)),
    "hybrid": ("ramf,user-knn,item-knn", (0.241, 0.148, 0.284, 0.91, 0.46)),
    "hybrid, learned metric": ("ramf,learned-metric,user-knn,item-knn", None),
    "factorization, unweighted": ("bpr", None),
    "popularity": ("popular", None),
}


@dataclass
class Recipe:
    """The paper holds out random folds of purchases, which trains on the future, and does not say
    whether repeats count. The sound columns hold out the last days, with and without them."""

    folds: int = option(3, "How many of the paper's ten folds to run", least=1, most=10)
    days: float = option(30, "The last days that the sound protocol holds out", least=1)

    needs: ClassVar = ("timestamp",)

    def run(self, data: Dataset, context: Context) -> Findings:
        cutoff = data.end - np.timedelta64(timedelta(self.days))
        future = recfw.split(data, cutoff=cutoff)
        protocols = {
            "its protocol": (
                recfw.split(data, "kfold", folds=10, seed=context.seed)[: self.folds],
                False,
            ),
            "sound": (future, True),
            "sound, new items only": (future, False),
        }
        results = {}
        for protocol, (splits, repeats) in protocols.items():
            pipelines = [
                Pipeline(plugins, seed=context.seed, repeats=repeats)
                for plugins, _ in PAPER.values()
            ]
            results[protocol] = recfw.evaluate(
                pipelines, data, split=splits, metrics=list(METRICS), progress=context.progress
            ).metrics
        frames = {
            title: pl.DataFrame(
                {title: model, "paper": printed and printed[place]}
                | {protocol: found[plugins][f"{metric}@10"] for protocol, found in results.items()}
                for model, (plugins, printed) in PAPER.items()
            )
            for place, (metric, title) in enumerate(METRICS.items())
        }
        hybrid = PAPER["hybrid"][0]
        notes = [
            "Its protocol holds out a random tenth of the pairs, so it trains on the future.",
            f"The sound protocol holds out the last {self.days:g} days, and counts repeats.",
            "The paper does not define coverage or diversity, so those figures are not comparable.",
        ]
        return Findings(
            frames,
            {f"{name} precision": found[hybrid]["precision@10"] for name, found in results.items()},
            notes,
        )
