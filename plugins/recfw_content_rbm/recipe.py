"""The paper's table with its printed settings, and with ours, on its 70/30 split."""

from dataclasses import dataclass
from typing import Any, ClassVar

import polars as pl

import recfw
from recfw import Context, Dataset, Findings, Pipeline, option

# RMSE and MAE on "100K" (ml-latest-small of 2016), then on ML-1M.
PAPER = {
    "random": ((1.5067, 1.20), (1.4615, 1.16)),
    "rbm,random": ((1.3254, 1.05), (1.2578, 0.98)),
    "rbm": ((1.2126, 0.96), (1.1985, 0.86)),
    "content-knn": ((1.0548, 0.74), (1.0322, 0.72)),
    "content-knn,rbm": ((1.1155, 0.93), (1.0652, 0.76)),
}
SIMILARITIES = ("cosine", "pearson", "msd", "adjusted-cosine")
LARGE = 500_000  # ratings; from here the ML-1M figures are the ones to compare with


@dataclass
class Recipe:
    """The paper's split is sound, so the two columns differ in settings alone."""

    epochs: int = option(15, "The RBM's epochs under the paper's settings", least=1)

    needs: ClassVar = ("rating", "items")

    def run(self, data: Dataset, context: Context) -> Findings:
        split = recfw.split(data, "random", share=0.3, seed=context.seed)
        genres = tuple(name for name in ("genres", "category") if name in data.items.attributes)
        printed: dict[str, dict[str, Any]] = {
            "content-knn": {"biases": False, "columns": genres[:1]},
            "rbm": {
                "epochs": self.epochs,
                "biases": False,
                "patience": 0,
                "learning_rate": 0.001,
                "weight_decay": 0,
            },
        }

        def errors(
            lists: list[str], settings: dict[str, dict[str, Any]]
        ) -> dict[str, dict[str, float]]:
            pipelines = [
                Pipeline(
                    plugins,
                    {
                        f"{name}.{key}": value
                        for name in plugins.split(",")
                        for key, value in settings.get(name, {}).items()
                    },
                    seed=context.seed,
                    goal="rating",
                    device=context.device,
                )
                for plugins in lists
            ]
            return recfw.evaluate(
                pipelines, data, split=split, metrics=["rmse", "mae"], progress=context.progress
            ).metrics

        theirs, ours = errors(list(PAPER), printed), errors(list(PAPER), {})
        frames = {
            metric.upper(): pl.DataFrame(
                {
                    metric.upper(): name,
                    "paper": results[len(data) > LARGE][place],
                    "its protocol": theirs[name][metric],
                    "sound": ours[name][metric],
                }
                for name, results in PAPER.items()
            )
            for place, metric in enumerate(("rmse", "mae"))
        }
        sides = ("user-knn", "item-knn")
        neighbors = errors([f"{name},{side}" for name in SIMILARITIES for side in sides], {})
        frames["Neighbors, RMSE"] = pl.DataFrame(
            {"similarity": name} | {side: neighbors[f"{name},{side}"]["rmse"] for side in sides}
            for name in SIMILARITIES
        )
        notes = [
            f"The paper's figures are for {'ML-1M' if len(data) > LARGE else 'ml-latest-small'}.",
            "Both of our columns hold out a random 30% of the ratings, as the paper does. "
            "Its protocol uses its printed settings, and the sound one our defaults.",
            f"Biases alone have RMSE {ours['bias']['rmse']:.4f}.",
        ]
        return Findings(frames, {f"{name} rmse": ours[name]["rmse"] for name in PAPER}, notes)
