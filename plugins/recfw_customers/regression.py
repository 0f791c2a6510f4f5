"""Generalized linear models that correct a given estimate, and leave it alone without evidence."""

from typing import Literal

import numpy as np
from scipy.special import expit

from recfw import Array

STEPS, MAX_STEP = 12, 1.0


def fit_glm(
    family: Literal["binary", "counts", "amounts"],
    features: Array,
    offsets: Array,
    targets: Array,
    weights: Array,
    penalty: float,
) -> Array:
    """The coefficients of a logistic, Poisson or gamma regression with an offset, which
    scikit-learn's lack. They are found by Fisher scoring, with an L2 penalty."""
    found, ridge = np.zeros(features.shape[1]), penalty * np.eye(features.shape[1])
    for _ in range(STEPS):
        mean = (expit if family == "binary" else np.exp)(offsets + features @ found)
        slope = weights * (targets / mean - 1 if family == "amounts" else targets - mean)
        curvature = weights * {"binary": mean * (1 - mean), "counts": mean, "amounts": 1}[family]
        step = np.linalg.solve(
            features.T @ (features * curvature[:, None]) + ridge, slope @ features - ridge @ found
        )
        found += step / max(np.abs(step).max() / MAX_STEP, 1)
        if np.abs(step).max() < 1e-3:
            break
    return found
