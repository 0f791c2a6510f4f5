"""The paper's two tables, under random splits as it has them, and under splits in time."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import polars as pl

import recfw
from recfw import Context, Dataset, Findings, Pipeline, Queries, Ranker, Scores, option
from recfw_engagement import scoring
from recfw_engagement.classifier import State
from recfw_engagement.engagement import Engagement
from recfw_engagement.examples import train_and_test
from recfw_engagement.hybrid import DeepHybrid

TEST_SHARE = 0.15
OURS = "our defaults, on the future"
RANKERS = {
    "deep-hybrid": (0.382, 0.441, 0.469),
    "svd": (0.276, 0.312, 0.328),
    "text": (0.241, 0.289, 0.295),
    "popular": (0.194, 0.216, 0.238),
    "autoencoder": None,
    "lstm": None,
    "transformer": None,
}
# The paper's batch of 64 windows has 50 events in each.
PRINTED: dict[str, dict[str, Any]] = {
    "autoencoder": {
        "shortcut": False,
        "reconstruct": True,
        "batch_size": 256,
        "patience": 10,
        "weight_decay": 0,
        "half_life": 0,
    },
    "lstm": {},
    "transformer": {"dropout": 0.1, "learning_rate": 0.0005, "batch_size": 64 * 50},
}
CLASSIFIERS = {
    "soft vote": (0.912, 0.886, 0.937),
    "random forest": (0.874, 0.842, 0.902),
    "logistic regression": (0.794, 0.721, 0.812),
    "decision tree": (0.781, 0.703, 0.795),
    "stacking": None,
    "trees alone": None,
    "network alone": None,
    "recency alone": None,
}
Results = dict[str, dict[str, dict[str, float]]]  # by protocol, model and metric


@dataclass
class Trained:
    """A ranker that has been fitted on the same training set already."""

    ranker: Ranker

    def fit(self, data: Dataset, context: Context) -> None:
        pass

    def score(self, queries: Queries) -> Scores:
        return self.ranker.score(queries)


@dataclass
class Recipe:
    """The paper's data link leads elsewhere and it gives no label rule, so its figures cannot be
    checked. Its protocol here is its settings and a random 15%; ours tests on the future."""

    horizon: float = option(90, "Days without a purchase that count as churn", least=1)
    epochs: int | None = option(None, "Most epochs for each network; none for its own", least=1)
    trees: int = option(500, "Most trees", least=1)

    needs: ClassVar = ("timestamp", "items")

    def run(self, data: Dataset, context: Context) -> Findings:
        # First, so that a missing torch is named before the classifiers take their minutes.
        hybrids = {
            "its protocol": ("random", self._printed(context)),
            OURS: ("time", self._ours(context)),
        }
        classified = self._classified(data, context)
        ranked = {
            protocol: self._rank(data, method, hybrid, context)
            for protocol, (method, hybrid) in hybrids.items()
        }
        frames = _tables(RANKERS, ("precision@10", "recall@10", "ndcg@10"), ranked)
        frames |= _tables(CLASSIFIERS, ("accuracy", "f1", "auc"), classified)
        notes = [
            "Its protocol has its printed settings and holds out a random 15%, which puts one "
            "customer's overlapping periods on both sides. Our defaults are tested on the future.",
            "Accuracy, F1 and AUC are over all three classes.",
            "The paper's figures are from other data, and cannot be checked.",
        ]
        metrics = {
            "ndcg@10": ranked[OURS]["deep-hybrid"]["ndcg@10"],
            "auc": classified[OURS]["soft vote"]["auc"],
        }
        return Findings(frames, metrics, notes)

    def _printed(self, context: Context) -> Pipeline:
        """The paper has no rule for fusing its three networks, so they count equally."""
        limit = {"epochs": self.epochs} if self.epochs else {}
        options = {
            f"{n}.{key}": v for n, own in PRINTED.items() for key, v in (own | limit).items()
        }
        return Pipeline(",".join(PRINTED), options, seed=context.seed, device=context.device)

    def _ours(self, context: Context) -> Pipeline:
        options = {"deep-hybrid.epochs": self.epochs}
        return Pipeline("deep-hybrid", options, seed=context.seed, device=context.device)

    def _rank(
        self, data: Dataset, method: str, hybrid: Pipeline, context: Context
    ) -> dict[str, dict[str, float]]:
        """The single networks are those that the hybrid has trained."""
        evaluate = partial(
            recfw.evaluate,
            data=data,
            split=recfw.split(data, method, share=TEST_SHARE, seed=context.seed),
            metrics=["precision", "recall", "ndcg"],
            progress=context.progress,
        )
        result = evaluate(hybrid)
        ranker: Any = result.models[hybrid.name].ranker
        networks = (ranker.blend_ if isinstance(ranker, DeepHybrid) else ranker).rankers_
        found = {"deep-hybrid": result.metrics[hybrid.name], "popular": result.metrics["popular"]}
        plugins: dict[str, Any] = {"svd": "svd", "text": "text"}
        plugins |= dict(zip(PRINTED, map(Trained, networks), strict=False))
        singles = evaluate(
            [Pipeline(one, seed=context.seed, device=context.device) for one in plugins.values()]
        )
        # The baselines come last.
        return found | dict(zip(plugins, singles.metrics.values(), strict=False))

    def _classified(self, data: Dataset, context: Context) -> Results:
        ours = Engagement(horizon=self.horizon, trees=self.trees)
        printed = replace(
            ours,
            depth=6,
            learning_rate=0.1,
            patience=0,
            regularization=0.01,
            subsample=False,
            folds=1,
        )
        examples = ours.examples(data, context)
        held_out = np.random.default_rng(context.seed).random(len(examples.label)) < TEST_SHARE
        protocols = {
            "its protocol": (printed, examples.take(~held_out), examples.take(held_out)),
            OURS: (ours, *train_and_test(examples, self.horizon, context.seed)[:2]),
        }
        results = {}
        for protocol, (model, train, test) in protocols.items():
            variants = {
                "soft vote": model,
                "stacking": replace(model, join="stack", folds=ours.folds),
                "trees alone": replace(model, tree_weight=1),
                "network alone": replace(model, tree_weight=0),
            }
            predicted = scoring.class_baselines(train, test, context.seed)
            by_folds: dict[int, State] = {}  # variants with the same folds share their models
            for name, variant in variants.items():
                context.progress(f"{protocol}: {name}")
                state = variant.train_models(train, context.seed, by_folds.get(variant.folds))
                by_folds[variant.folds] = state
                predicted[name] = variant.predict_proba(state, test.features)
            results[protocol] = {
                name: scoring.class_metrics(test, probabilities)
                for name, probabilities in predicted.items()
            }
        return results


def _tables(
    paper: dict[str, tuple[float, float, float] | None], metrics: tuple[str, ...], results: Results
) -> dict[str, pl.DataFrame]:
    return {
        metric: pl.DataFrame(
            {metric: name, "paper": printed and printed[place]}
            | {protocol: own[name][metric] for protocol, own in results.items()}
            for name, printed in paper.items()
        )
        for place, metric in enumerate(metrics)
    }
