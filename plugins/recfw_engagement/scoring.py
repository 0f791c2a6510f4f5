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
    churned, everything = train.label == CHURN, train.features.columns
    models = {
        "recency alone": (LogisticRegression(), [RECENCY]),
        "logistic regression": (LogisticRegression(C=0.1, max_iter=500), everything),
        "random forest": (
            RandomForestClassifier(
                min_samples_leaf=20,
                max_samples=min(len(churned), 20_000),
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
    found = {"base rate": np.full(len(test.label), churned.mean())}
    for name, (model, columns) in models.items():
        seen, unseen = (
            np.log1p(part.features[columns].to_numpy().clip(0)) for part in (train, test)
        )
        # The forest's threads add up in any order, so the last digits are rounded away.
        found[name] = (
            make_pipeline(StandardScaler(), model)
            .fit(seen, churned)
            .predict_proba(unseen)[:, 1]
            .round(9)
        )
    return found


def churn_metrics(test: Examples, probabilities: Array) -> dict[str, float]:
    churned, called = test.label == CHURN, probabilities > 0.5
    return {
        "accuracy": float(np.mean(churned == called)),
        "f1": float(metrics.f1_score(churned, called, zero_division=0)),
        "auc": float(metrics.roc_auc_score(churned, probabilities))
        if 0 < churned.mean() < 1
        else np.nan,
        "brier": float(np.mean((probabilities - churned) ** 2)),
    }


def confusion(test: Examples, classes: Array) -> pl.DataFrame:
    counts = metrics.confusion_matrix(test.label, classes, labels=range(len(CLASSES)))
    outcomes = ["churned", "returned", "returned often"]
    return pl.DataFrame({"what happened": outcomes, **dict(zip(CLASSES, counts.T, strict=True))})


def calibration(test: Examples, probabilities: Array) -> pl.DataFrame:
    customers = pl.DataFrame({"predicted": probabilities, "actual": test.label == CHURN})
    bands = customers.group_by(band=(pl.col("predicted") * 5).floor().clip(0, 4))
    table = bands.agg(
        pl.col("predicted").mean().alias("mean p_churn"),
        pl.col("actual").mean().alias("churned"),
        customers=pl.len(),
    )
    return table.sort("band").drop("band")
