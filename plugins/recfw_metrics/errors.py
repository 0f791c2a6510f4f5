"""Rating errors. A run's figure pools all pairs, as the field reports it, rather than users."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from recfw import Array, Predictions


@dataclass
class Rmse:
    input_kind: ClassVar = "predictions"
    higher_is_better: ClassVar = False

    def measure(self, results: Predictions) -> Array:
        return np.sqrt(_user_means(results, (results.predicted - results.actual) ** 2))

    def overall(self, results: Predictions) -> float:
        return float(np.sqrt(np.mean((results.predicted - results.actual) ** 2)))


@dataclass
class Mae:
    input_kind: ClassVar = "predictions"
    higher_is_better: ClassVar = False

    def measure(self, results: Predictions) -> Array:
        return _user_means(results, np.abs(results.predicted - results.actual))

    def overall(self, results: Predictions) -> float:
        return float(np.mean(np.abs(results.predicted - results.actual)))


def _user_means(results: Predictions, values: Array) -> Array:
    return np.bincount(results.user, values) / np.bincount(results.user)
