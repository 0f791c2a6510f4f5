"""How good churn probabilities are, beside those of plainer models."""

import numpy as np
import polars as pl
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from recfw import Array
from recfw_engagement.examples import CHURN, CLASSES, Examples

RECENCY = "days since the last purchase"


def baselines(train: Examples, test: Examples, seed: int) -> dict[str, Array]:
    """Each one's churn probabilities for the test customers."""
    gone, everything = train.label == CHURN, train.features.columns
    models = {
        "recency alone": (LogisticRegression(), [RECENCY]),
        "logistic regression": (LogisticRegression(C=0.1, max_iter=500), everything),
        "random forest": (
            RandomForestClassifier(
                min_samples_leaf=20,
                max_samples=min(len(gone), 20_000),
                random_state=seed,
                n_jobs=-1,
            ),
            everything,
        ),
        "decision tree": (
            DecisionTreeClassifier(max_depth=5, min_samples_leaf=20, random_state=seed),
            everything,
        ),
    }
    found = {"base rate": np.full(len(test.label), gone.mean())}
    for name, (model, columns) in models.items():
        seen, unseen = (
            np.log1p(part.features[columns].to_numpy().clip(0)) for part in (train, test)
        )
        # The forest's threads add up in any order, so the last digits are rounded away.
        found[name] = (
            make_pipeline(StandardScaler(), model)
            .fit(seen, gone)
            .predict_proba(unseen)[:, 1]
            .round(9)
        )
    return found


def figures(test: Examples, chances: Array) -> dict[str, float]:
    gone, called = test.label == CHURN, chances > 0.5
    return {
        "accuracy": float(np.mean(gone == called)),
        "f1": float(metrics.f1_score(gone, called, zero_division=0)),
        "auc": float(metrics.roc_auc_score(gone, chances)) if 0 < gone.mean() < 1 else np.nan,
        "brier": float(np.mean((chances - gone) ** 2)),
    }


def confusion(test: Examples, classes: Array) -> pl.DataFrame:
    counts = metrics.confusion_matrix(test.label, classes, labels=range(len(CLASSES)))
    outcomes = ["churned", "returned", "returned often"]
    return pl.DataFrame({"what happened": outcomes, **dict(zip(CLASSES, counts.T, strict=True))})


def calibration(test: Examples, chances: Array) -> pl.DataFrame:
    customers = pl.DataFrame({"said": chances, "gone": test.label == CHURN})
    bands = customers.group_by(band=(pl.col("said") * 5).floor().clip(0, 4))
    table = bands.agg(
        pl.col("said").mean().alias("mean p_churn"),
        pl.col("gone").mean().alias("churned"),
        customers=pl.len(),
    )
    return table.sort("band").drop("band")
