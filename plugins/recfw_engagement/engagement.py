from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import polars as pl

from recfw import Array, Chart, Context, Dataset, Findings, Queries, Section, option
from recfw.toolkit import rename_keys
from recfw_engagement.classifier import Classifier
from recfw_engagement.examples import CHURN, CLASSES, Examples, examples_of, train_and_test
from recfw_engagement.features import feature_spec, features_of
from recfw_engagement.reasons import reasons_of
from recfw_retail.customers import buyers_of

REPORTED_CUSTOMERS = 10


@dataclass
class Engagement(Classifier):
    """Tells who will buy nothing within the horizon, who will return, and who will return often.

    Features end at a cutoff and labels begin there, at many cutoffs. The value at stake is
    p_churn times what the customer has lately spent per horizon, so a customer who is long gone
    ranks below a good one who wavers. As a segmenter, it gives the three classes.
    """

    horizon: float = option(90, "Days without a purchase that count as churn", least=1)
    engaged: int = option(3, "Purchase days within the horizon that are high engagement", least=2)

    needs: ClassVar = ("timestamp",)
    segment_names: ClassVar = CLASSES
    in_report: ClassVar = True
    state_version: ClassVar = 2

    @staticmethod
    def migrate(version: int, options: dict[str, Any], state: dict[str, Any]) -> None:
        rename_keys(state, known_="feature_spec_", state_="classifier_")
        rename_keys(state["feature_spec_"], paying="has_purchases", tastes="components")
        rename_keys(state["classifier_"], spread="std")

    def fit(self, data: Dataset, context: Context) -> None:
        self.classifier_ = self.train_models(self.examples(data, context), context.seed)

    def assign(self, queries: Queries) -> Array:
        probabilities = self.predict_proba(
            self.classifier_, features_of(queries, self.feature_spec_, self.horizon)
        )
        counted = queries.bought if self.feature_spec_["has_purchases"] else None
        return np.where(
            np.bincount(queries.row, counted, len(queries)) > 0, classes_of(probabilities), -1
        )

    def examples(self, data: Dataset, context: Context) -> Examples:
        context.progress("describing customers at each cutoff")
        self.feature_spec_ = feature_spec(data, self.horizon, context.seed)
        return examples_of(data, self.feature_spec_, self.horizon, self.engaged, context.seed)

    def run(self, data: Dataset, context: Context) -> Findings:
        from recfw_engagement import scoring

        examples = self.examples(data, context)
        train, test, how = train_and_test(examples, self.horizon, context.seed)
        context.progress("training for the test")
        probabilities = self.predict_proba(self.train_models(train, context.seed), test.features)
        models = {
            "engagement": probabilities[:, CHURN],
            **scoring.baselines(train, test, context.seed),
        }
        results = {
            name: scoring.churn_metrics(test, predicted) for name, predicted in models.items()
        }
        context.progress("training on every cutoff")
        self.classifier_ = self.train_models(examples, context.seed)
        customers = self._customers(data)
        classes = customers.group_by("class").agg(
            pl.len().alias("customers"), pl.col("p_churn").mean(), pl.col("value_at_stake").sum()
        )
        classes = classes.sort("p_churn", descending=True)
        tested = pl.DataFrame([{"model": name, **own} for name, own in results.items()])
        calibration = scoring.calibration(test, probabilities[:, CHURN])
        frames = {
            "Customers": customers,
            "Churn, tested": tested,
            "Confusion matrix": scoring.confusion(test, classes_of(probabilities)),
            "Calibration": calibration,
            "Classes today": classes,
        }
        rate = float(np.mean(test.label == CHURN))
        act = "purchase" if self.feature_spec_["has_purchases"] else "event"
        notes = [
            f"Churn is no {act} in {self.horizon:g} days: "
            f"{rate:.1%} of the {len(test.label):,} test customers.",
            how,
        ]
        if visitors := len(data.active_users) - len(customers):
            notes.append(
                f"{visitors:,} visitors never bought, so they cannot churn and are left out."
            )
        if better := [
            name for name, own in results.items() if own["auc"] > results["engagement"]["auc"]
        ]:
            notes.append(f"On this test, the AUC is higher for {' and '.join(better)}.")
        tables = {
            "Churn, tested": tested,
            "Classes today": classes,
            "The most value at stake": customers.head(REPORTED_CUSTOMERS),
        }
        chart = Chart("calibration", "Calibration", calibration, "mean p_churn", "churned")
        section = Section("Churn", notes, [chart], tables, position=30)
        return Findings(
            frames, results["engagement"] | {"base_rate": rate}, notes, "Customers", [section]
        )

    def _customers(self, data: Dataset) -> pl.DataFrame:
        buyers = buyers_of(data, self.feature_spec_["has_purchases"])
        features = data.map_users(
            partial(features_of, spec=self.feature_spec_, horizon=self.horizon), buyers
        )
        probabilities = self.predict_proba(self.classifier_, features)
        churn = probabilities[:, CHURN]
        # A steady spend of s per horizon, halved with each horizon of age, adds up to s / ln 2.
        worth = np.minimum(
            features["recent spend"].to_numpy() * np.log(2), features["spend"].to_numpy()
        )
        # The reasons are what pushed the estimate toward the side where it ended up.
        shap_values = (
            self.shap_values(self.classifier_, features) * np.where(churn > 0.5, 1, -1)[:, None]
        )
        columns = {
            "user": data.users.ids[buyers],
            "p_churn": churn.round(6),
            "class": pl.Series(CLASSES).gather(classes_of(probabilities)),
            "value_at_stake": (churn * worth).round(2),
            "reasons": reasons_of(features, shap_values),
        }
        return pl.DataFrame(columns).sort("value_at_stake", descending=True, maintain_order=True)


def classes_of(probabilities: Array) -> Array:
    """Churn where that is more likely than not, and else the likelier kind of return."""
    return np.where(probabilities[:, CHURN] > 0.5, CHURN, 1 + probabilities[:, 1:].argmax(axis=1))
