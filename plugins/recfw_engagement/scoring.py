"""How good churn probabilities are, beside those of plainer models."""

from dataclasses import replace

import numpy as np
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from recfw import Array
from recfw_customers.lifecycle import CHURN, CLASSES
from recfw_engagement.examples import Examples

RECENCY = "days since the last purchase"


def baselines(train: Examples, test: Examples, seed: int) -> dict[str, Array]:
    """Each one's churn probabilities for the test customers."""
    churned = train.label == CHURN
    found = class_baselines(replace(train, label=np.where(churned, CHURN, CHURN + 1)), test, seed)
    return {"base rate": np.full(len(test.label), churned.mean())} | {
        name: probabilities[:, CHURN] for name, probabilities in found.items()
    }


def class_baselines(train: Examples, test: Examples, seed: int) -> dict[str, Array]:
    """Each one's probabilities, as test customers by classes."""
    everything = train.features.columns
    models = {
        "recency alone": (LogisticRegression(), [RECENCY]),
        "logistic regression": (LogisticRegression(alpha=10, max_iter=500), everything),
        "random forest": (
            RandomForestClassifier(
                min_samples_leaf=20,
                max_samples=min(len(train.label), 20_000),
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
    found = {name: np.zeros((len(test.label), len(CLASSES))) for name in models}
    for name, (model, columns) in models.items():
        seen, unseen = (
            np.log1p(part.features[columns].to_numpy().clip(0)) for part in (train, test)
        )
        fitted = make_pipeline(StandardScaler(), model).fit(seen, train.label)
        # The forest's threads add up in any order, so the last digits are rounded away.
        found[name][:, fitted.classes_] = fitted.predict_proba(unseen).round(9)
    return found


def class_metrics(test: Examples, probabilities: Array) -> dict[str, float]:
    """Over all three classes. F1 and AUC are the means of each class against the rest."""
    called, present = probabilities.argmax(axis=1), np.unique(test.label)
    aucs = [metrics.roc_auc_score(test.label == own, probabilities[:, own]) for own in present]
    return {
        "accuracy": float(np.mean(test.label == called)),
        "f1": float(metrics.f1_score(test.label, called, average="macro", zero_division=0)),
        "auc": float(np.mean(aucs)),
    }
