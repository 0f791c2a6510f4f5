from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
import polars as pl

from recfw import Array, Context, Dataset, Findings, Queries, option
from recfw_engagement.classifier import Classifier
from recfw_engagement.examples import CHURN, CLASSES, Examples, examples_of, train_and_test
from recfw_engagement.features import features_of, vocabulary_of
from recfw_engagement.reasons import reasons_of
from recfw_retail.customers import buyers_of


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
    names: ClassVar = CLASSES

    def fit(self, data: Dataset, context: Context) -> None:
        self.state_ = self.learn(self.examples(data, context), context.seed)

    def assign(self, queries: Queries) -> Array:
        chances = self.chances(self.state_, features_of(queries, self.known_, self.horizon))
        counted = queries.bought if self.known_["paying"] else None
        return np.where(
            np.bincount(queries.row, counted, len(queries)) > 0, classes_of(chances), -1
        )

    def examples(self, data: Dataset, context: Context) -> Examples:
        context.progress("describing customers at each cutoff")
        self.known_ = vocabulary_of(data, self.horizon, context.seed)
        return examples_of(data, self.known_, self.horizon, self.engaged, context.seed)

    def run(self, data: Dataset, context: Context) -> Findings:
        from recfw_engagement import scoring

        examples = self.examples(data, context)
        train, test, how = train_and_test(examples, self.horizon, context.seed)
        context.progress("training for the test")
        chances = self.chances(self.learn(train, context.seed), test.features)
        models = {"engagement": chances[:, CHURN], **scoring.baselines(train, test, context.seed)}
        figures = {name: scoring.figures(test, said) for name, said in models.items()}
        context.progress("training on every cutoff")
        self.state_ = self.learn(examples, context.seed)
        customers = self._customers(data)
        classes = customers.group_by("class").agg(
            pl.len().alias("customers"), pl.col("p_churn").mean(), pl.col("value_at_stake").sum()
        )
        frames = {
            "Customers": customers,
            "Churn, tested": pl.DataFrame(
                [{"model": name, **own} for name, own in figures.items()]
            ),
            "Confusion matrix": scoring.confusion(test, classes_of(chances)),
            "Calibration": scoring.calibration(test, chances[:, CHURN]),
            "Classes today": classes.sort("p_churn", descending=True),
        }
        rate = float(np.mean(test.label == CHURN))
        act = "purchase" if self.known_["paying"] else "event"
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
            name for name, own in figures.items() if own["auc"] > figures["engagement"]["auc"]
        ]:
            notes.append(f"On this test, the AUC is higher for {' and '.join(better)}.")
        return Findings(frames, figures["engagement"] | {"base_rate": rate}, notes, "Customers")

    def _customers(self, data: Dataset) -> pl.DataFrame:
        buyers = buyers_of(data, self.known_["paying"])
        features = data.map_users(
            partial(features_of, known=self.known_, horizon=self.horizon), buyers
        )
        chances = self.chances(self.state_, features)
        churn = chances[:, CHURN]
        # A steady spend of s per horizon, halved with each horizon of age, adds up to s / ln 2.
        worth = np.minimum(
            features["recent spend"].to_numpy() * np.log(2), features["spend"].to_numpy()
        )
        # The reasons are what pushed the estimate toward the side where it ended up.
        pushes = self.pushes(self.state_, features) * np.where(churn > 0.5, 1, -1)[:, None]
        columns = {
            "user": data.users.ids[buyers],
            "p_churn": churn.round(6),
            "class": pl.Series(CLASSES).gather(classes_of(chances)),
            "value_at_stake": (churn * worth).round(2),
            "reasons": reasons_of(features, pushes),
        }
        return pl.DataFrame(columns).sort("value_at_stake", descending=True, maintain_order=True)


def classes_of(chances: Array) -> Array:
    """Churn where that is more likely than not, and else the likelier kind of return."""
    return np.where(chances[:, CHURN] > 0.5, CHURN, 1 + chances[:, 1:].argmax(axis=1))
