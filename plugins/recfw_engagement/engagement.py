from dataclasses import dataclass, fields
from functools import partial
from typing import Any, ClassVar

import numpy as np

from recfw import Array, Context, Dataset, Findings, Queries, option
from recfw.toolkit import rename_keys
from recfw_customers.backtest import OURS, ChurnTest
from recfw_customers.findings import Churn, customer_findings
from recfw_customers.forecaster import HORIZON, horizon_option
from recfw_customers.lifecycle import CHURN, CLASSES, ENGAGED_DAYS
from recfw_customers.today import until_last_order
from recfw_engagement.classifier import Classifier
from recfw_engagement.examples import Examples, examples_of, train_and_test
from recfw_engagement.features import feature_spec, features_of


@dataclass
class Engagement(Classifier):
    """Tells who will buy nothing within the horizon, who will return, and who will return often.

    As an analysis, it forecasts each customer's churn, purchases and spend by a corrected
    Pareto/NBD model. As a segmenter, it gives the classes of the paper's classifier, whose features
    end at a cutoff and whose labels begin there, at many cutoffs.
    """

    horizon: float | None = horizon_option()
    engaged: int = option(
        ENGAGED_DAYS, "Purchase days within the horizon that are high engagement", least=2
    )
    classifier: bool = option(
        False,
        "Take the analysis's p_churn from the classifier, as changing any of its options does",
    )

    needs: ClassVar = ("timestamp",)
    segment_names: ClassVar = CLASSES
    in_report: ClassVar = True
    state_version: ClassVar = 2

    @staticmethod
    def migrate(version: int, options: dict[str, Any], state: dict[str, Any]) -> None:
        rename_keys(state, known_="feature_spec_", state_="classifier_")
        rename_keys(state["feature_spec_"], paying="has_purchases", tastes="components")
        rename_keys(state["classifier_"], spread="std")

    @property
    def learns_in_blocks(self) -> bool:
        """As an analysis it covers everyone. The segmenter's classifier has only the sample."""
        return not hasattr(self, "classifier_")

    def fit(self, data: Dataset, context: Context) -> None:
        self.classifier_ = self.train_models(self.examples(data, context), context.seed)

    def assign(self, queries: Queries) -> Array:
        probabilities = self.predict_proba(
            self.classifier_, features_of(queries, self.feature_spec_, self._days)
        )
        counted = queries.bought if self.feature_spec_["has_purchases"] else None
        return np.where(
            np.bincount(queries.row, counted, len(queries)) > 0, classes_of(probabilities), -1
        )

    def examples(self, data: Dataset, context: Context) -> Examples:
        context.progress("describing customers at each cutoff")
        self.feature_spec_ = feature_spec(data, self._days, context.seed)
        return examples_of(data, self.feature_spec_, self._days, self.engaged, context.seed)

    def run(self, data: Dataset, context: Context) -> Findings:
        data = until_last_order(data)
        is_tuned = any(getattr(self, one.name) != one.default for one in fields(Classifier))
        churn = partial(self._classified, data, context) if self.classifier or is_tuned else None
        return customer_findings(data, context, self.horizon, self.engaged, churn)

    @property
    def _days(self) -> float:
        return self.horizon or HORIZON

    def _classified(self, data: Dataset, context: Context) -> tuple[Churn, ChurnTest]:
        from recfw_engagement.scoring import baselines

        examples = self.examples(data, context)
        train, test, method = train_and_test(examples, self._days, context.seed)
        context.progress("training for the test")
        tested = self.predict_proba(self.train_models(train, context.seed), test.features)
        models = {OURS: tested[:, CHURN], **baselines(train, test, context.seed)}
        context.progress("training on every cutoff")
        describe = partial(features_of, spec=self.feature_spec_, horizon=self._days)
        trained = self.train_models(examples, context.seed)

        def churn(block: Dataset, users: Array) -> Array:
            return self.predict_proba(trained, block.map_users(describe, users))[:, CHURN]

        return churn, ChurnTest(test.label, classes_of(tested), models, method)


def classes_of(probabilities: Array) -> Array:
    """Churn where that is more likely than not, and else the likelier kind of return."""
    return np.where(probabilities[:, CHURN] > 0.5, CHURN, 1 + probabilities[:, 1:].argmax(axis=1))
