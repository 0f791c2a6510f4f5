"""Boosted trees and a small network, joined and calibrated. Its state is arrays and JSON."""

import warnings
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
from scipy.special import softmax

from recfw import Array, RecfwError, option
from recfw.toolkit import serial_blas
from recfw_customers.lifecycle import CHURN, CLASSES
from recfw_engagement.examples import Examples

MIN_PER_OUTCOME = 10
State = dict[str, Any]
NETWORK_EXAMPLES = 150_000  # that the network sees, over 3 to 30 epochs


@dataclass
class Classifier:
    """Each fold of customers stops and calibrates the models that the other folds trained."""

    join: Literal["vote", "stack"] = option("vote", "A soft vote, or stacking")
    tree_weight: float = option(0.6, "The trees' share of the vote", least=0, most=1)
    trees: int = option(500, "Most trees", least=1)
    depth: int = option(3, "Depth of a tree", least=1, tune=(2, 8))
    learning_rate: float = option(0.05, "The trees' step", least=0, tune=(0.01, 0.3))
    regularization: float = option(3.0, "The network's L2 penalty", least=0, tune=(0.01, 10))
    patience: int = option(20, "Trees without progress before stopping; 0 never stops", least=0)
    subsample: bool = option(
        True, "Show each tree 70% of the rows, and each split 40% of the features"
    )
    folds: int = option(3, "Folds to average; with 1, nothing is stopped or calibrated", least=1)

    def train_models(self, examples: Examples, seed: int, trained: State | None = None) -> State:
        """`trained` is an earlier result that differs only in `join` or `tree_weight`. Its trees
        and networks are kept, and only calibrated again."""
        from sklearn.linear_model import LogisticRegression

        churned = examples.label == CHURN
        if (
            min(len(np.unique(examples.user[side])) for side in (churned, ~churned))
            < MIN_PER_OUTCOME
        ):
            raise RecfwError(
                f"{churned.mean():.0%} of the examples churn, which leaves too few on one side to "
                "learn from; change --horizon, or use more data."
            )
        inputs, label = _inputs(examples.features), examples.label
        state: State = {
            "mean": inputs.mean(axis=0),
            "std": inputs.std(axis=0) + 0.05,
            "folds": [],
        }
        scaled = (inputs - state["mean"]) / state["std"]
        if self.folds == 1:
            if self.join == "stack":
                raise RecfwError("Stacking learns from held-out folds; raise folds to 2 or more.")
            return trained or state | self._single_models(scaled, label, seed)
        fold = (
            np.random.default_rng(seed).permutation(examples.user.max() + 1)[examples.user]
            % self.folds
        )
        log_probabilities = np.empty((len(label), len(CLASSES) * (1 + (self.join == "stack"))))
        for number in range(self.folds):
            out = fold == number
            if trained:
                models = trained["folds"][number]
            else:
                models = {
                    "trees": self._trees(scaled, label, out, seed),
                    **self._network(scaled[~out], label[~out], seed),
                }
            state["folds"].append(models)
            log_probabilities[out] = self._log_probabilities(models, scaled[out])
        calibration = LogisticRegression(max_iter=500).fit(log_probabilities, label)
        weights, bias = (
            np.zeros((len(CLASSES), log_probabilities.shape[1])),
            np.full(len(CLASSES), -30.0),
        )
        present = calibration.classes_
        if len(present) == 2:  # scikit-learn then fits only the second class against the first
            bias[present[0]], present = 0, present[1:]
        weights[present], bias[present] = calibration.coef_, calibration.intercept_
        return state | {"weights": weights, "bias": bias}

    def predict_proba(self, state: State, features: pl.DataFrame) -> Array:
        """Customers by classes."""
        scaled = (_inputs(features) - state["mean"]) / state["std"]
        log_probabilities = np.mean(
            [self._log_probabilities(models, scaled) for models in state["folds"]], axis=0
        )
        return softmax(log_probabilities @ state["weights"].T + state["bias"], axis=1)

    def _single_models(self, inputs: Array, label: Array, seed: int) -> State:
        """One of each on all the examples, and a calibration that changes nothing."""
        trees = self._trees(inputs, label, np.zeros(len(label), bool), seed)
        models = {"trees": trees, **self._network(inputs, label, seed)}
        return {"folds": [models], "weights": np.eye(len(CLASSES)), "bias": np.zeros(len(CLASSES))}

    def _trees(self, inputs: Array, label: Array, out: Array, seed: int) -> bytes:
        import xgboost

        settings = {
            "objective": "multi:softprob",
            "num_class": len(CLASSES),
            "max_depth": self.depth,
            "eta": self.learning_rate,
            "alpha": 0.1,
            "lambda": 1,
            "min_child_weight": 20 if self.patience else 1,
            "subsample": 0.7 if self.subsample else 1,
            "colsample_bynode": 0.4 if self.subsample else 1,
            "max_bin": 64,
            "seed": seed,
        }
        train, check = (xgboost.DMatrix(inputs[rows], label[rows]) for rows in (~out, out))
        stop = (
            [xgboost.callback.EarlyStopping(rounds=self.patience, save_best=True)]
            if self.patience and out.any()
            else []
        )
        trees = xgboost.train(
            settings,
            train,
            self.trees,
            evals=[(check, "check")] if stop else [],
            verbose_eval=False,
            callbacks=stop,
        )
        return bytes(trees.save_raw("json"))

    def _network(self, inputs: Array, label: Array, seed: int) -> State:
        from sklearn.neural_network import MLPClassifier

        epochs = int(np.clip(NETWORK_EXAMPLES // len(label), 3, 30))
        network = MLPClassifier(
            (128, 64),
            alpha=self.regularization,
            batch_size=min(128, len(label)),
            learning_rate_init=0.0005,
            random_state=seed,
        )
        with warnings.catch_warnings(action="ignore"), serial_blas():
            for _ in range(epochs):
                network.partial_fit(inputs, label, classes=range(len(CLASSES)))
        return {"layers": list(zip(network.coefs_, network.intercepts_, strict=True))}

    def _log_probabilities(self, models: State, inputs: Array) -> Array:
        by_trees = _booster(models["trees"]).inplace_predict(inputs)
        for weights, bias in models["layers"][:-1]:
            inputs = np.maximum(inputs @ weights + bias, 0)
        by_network = softmax(inputs @ models["layers"][-1][0] + models["layers"][-1][1], axis=1)
        if self.join == "stack":
            return np.log(np.hstack([by_trees, by_network]) + 1e-6)
        return np.log(self.tree_weight * by_trees + (1 - self.tree_weight) * by_network + 1e-6)


def _inputs(features: pl.DataFrame) -> Array:
    return np.log1p(features.to_numpy().clip(0))


def _booster(saved: bytes) -> Any:
    import xgboost  # which takes seconds, and the default analysis does not need

    return xgboost.Booster(model_file=bytearray(saved))
