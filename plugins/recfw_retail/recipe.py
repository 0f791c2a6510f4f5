"""The paper's tables, under random folds as it has them, and under a split in time."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, ClassVar, cast

import numpy as np
import polars as pl

import recfw
from recfw import Context, Dataset, Findings, Pipeline, Split, option
from recfw_retail.ramf import Ramf
from recfw_retail.segments import Segments

METRICS = {
    "precision": "P@10",
    "map": "MAP",
    "ndcg": "NDCG",
    "coverage": "coverage",
    "diversity": "diversity",
    "recall": "recall",
}
RAMF = "ramf(published=true,log_spend=false)"
PLAIN = "(discount=0,half_life=0)"
# The plugins as printed, the same with our defaults, and the paper's figures.
MODELS: dict[str, tuple[str, str, tuple[float | None, ...]]] = {
    "user neighbors": (f"user-knn{PLAIN}", "user-knn", (0.164, 0.097, 0.189, 0.64, 0.23)),
    "item neighbors": (f"item-knn{PLAIN}", "item-knn", (0.178, 0.104, 0.203, 0.69, 0.27)),
    "ranking factorization": (RAMF, "ramf", (0.225, 0.136, 0.268, 0.83, 0.41, 0.198)),
    "hybrid": (
        f"{RAMF},learned-metric,user-knn(discount=0),item-knn(discount=0)",
        "ramf,user-knn,item-knn",
        (0.241, 0.148, 0.284, 0.91, 0.46),
    ),
    "factorization, unweighted": ("bpr(published=true)", "bpr", ()),
    "popularity": ("popular", "popular", ()),
}
PAPER_ERRORS = 1.278, 0.908
PAPER_SEGMENTS = ("loyal", "regular", "drifting", "churn risk", "seasonal", "inactive")
PRINTED_SEGMENTER = {"rfm.min_max": True, "rfm.habits": 1, "kmeans.plain": True}


@dataclass
class Recipe:
    """The paper holds out random folds of purchases, which trains on the future, and does not say
    whether repeats count. The other columns hold out the last days, with and without them."""

    folds: int = option(10, "How many of the paper's ten folds to run", least=1, most=10)
    days: float = option(30, "The last days that the sound protocol holds out", least=1)

    needs: ClassVar = ("timestamp",)

    def run(self, data: Dataset, context: Context) -> Findings:
        future = recfw.split(data, cutoff=data.end - np.timedelta64(timedelta(self.days)))
        folds = recfw.split(data, "kfold", folds=10, seed=context.seed)[: self.folds]
        printed, ours, _ = zip(*MODELS.values(), strict=True)
        results = {
            "its protocol": _measured(printed, data, folds, False, context),
            "as printed, last days": _measured(printed, data, future, True, context),
            "our defaults, last days": _measured(ours, data, future, True, context),
            "the same, new items only": _measured(ours, data, future, False, context),
        }
        frames = {
            title: pl.DataFrame(
                {title: model, "paper": dict(enumerate(figures)).get(place)}
                | {column: found[model][f"{metric}@10"] for column, found in results.items()}
                for model, (*_, figures) in MODELS.items()
            )
            for place, (metric, title) in enumerate(METRICS.items())
        }
        frames["Errors on the weights"] = _weight_errors(folds[0], context)
        context.progress("segments")
        analysis = Segments("rfm,kmeans", "quarter")
        as_printed = replace(analysis, options=PRINTED_SEGMENTER, names=PAPER_SEGMENTS)
        for title, one in (("Segments as printed", as_printed), ("Our segments", analysis)):
            frames[title] = _segments(one.run(data, replace(context, notes=[])))
        notes = [
            "Its protocol holds out a random tenth of the pairs, so it trains on the future.",
            f"The other columns hold out the last {self.days:g} days; two of them count repeats.",
            "The paper does not define coverage, diversity or its weights' scale, so those figures "
            "are not comparable.",
            "In the paper, 60% to 82% of a segment stay in it from one quarter to the next.",
        ]
        metrics = {
            f"{name} precision": own["hybrid"]["precision@10"] for name, own in results.items()
        }
        return Findings(frames, metrics, notes)


def _measured(
    lists: tuple[str, ...], data: Dataset, splits: list[Split], repeats: bool, context: Context
) -> dict[str, dict[str, Any]]:
    pipelines = [Pipeline(plugins, seed=context.seed, repeats=repeats) for plugins in lists]
    found = recfw.evaluate(
        pipelines, data, split=splits, metrics=list(METRICS), progress=context.progress
    ).metrics
    return {model: found[one.name] for model, one in zip(MODELS, pipelines, strict=True)}


def _weight_errors(split: Split, context: Context) -> pl.DataFrame:
    """The factorization's scores as estimates of the held-out pairs' weights, whose mean is 1."""
    train, test = split.train, split.test
    ramf = cast(Ramf, Pipeline(RAMF, seed=context.seed).fit(train).ranker)
    held_out = ramf.pair_weights(test).tocoo()
    user = train.users.index(test.users.ids)[held_out.row]
    item = train.items.index(test.items.ids)[held_out.col]
    is_known = (user >= 0) & (item >= 0)
    scores = np.einsum("ij,ij->i", ramf.users_[user], ramf.items_[item])
    table: dict[str, Any] = {"error": ["RMSE", "MAE"], "paper": PAPER_ERRORS}
    for title, estimates in (("its protocol", scores), ("the mean weight", 1)):
        errors = (estimates - held_out.data)[is_known].astype(float)
        table[title] = [np.sqrt(np.mean(errors**2)), np.abs(errors).mean()]
    return pl.DataFrame(table)


def _segments(found: Findings) -> pl.DataFrame:
    """Each segment's size and profile, and the share of it that stays for another quarter."""
    _, sizes, profiles, *_ = found.frames.values()
    moves = found.frames.get("Migration by quarter", pl.DataFrame())
    staying = {row["from"]: row[row["from"]] for row in moves.iter_rows(named=True)}
    return (
        sizes.select("segment", "share")
        .join(
            profiles.select("segment", "^(recency|orders|spend)$"), "segment", maintain_order="left"
        )
        .with_columns(
            stay=pl.col("segment").replace_strict(staying, default=None, return_dtype=pl.Float64)
        )
    )
