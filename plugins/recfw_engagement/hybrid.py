from dataclasses import dataclass
from typing import Any

import recfw
from recfw import Array, Context, Dataset, Holdout, Pipeline, Queries, option
from recfw_engagement.text import MODEL_HELP

LEAST_WEIGHT = 0.02  # so that the parts that know new items always have a say


@dataclass
class DeepHybrid:
    """The autoencoder, the LSTM, the transformer and, where items have text, `text`.

    The paper gives no rule for fusing them. We blend standardized scores, with weights chosen on
    events held out from the training data, and then train the parts again on everything.
    """

    epochs: int | None = option(None, "Most epochs for each network; none for its own", least=1)
    text_model: str | None = option(None, MODEL_HELP)

    def fit(self, data: Dataset, context: Context) -> None:
        epochs = {} if self.epochs is None else {"epochs": self.epochs}
        sequence = epochs | {"text_model": self.text_model}
        options: dict[str, Any] = {"autoencoder": epochs, "lstm": sequence, "transformer": sequence}
        options |= {"text": {"model": self.text_model}} if data.items.attributes else {}
        plans = [Pipeline(recfw.create(name, own)).plan for name, own in options.items()]
        weights = [1.0] * len(plans)
        if holdout := Holdout.of(data, context):
            trials = [holdout.answers(holdout.fit(plan)) for plan in plans]
            weights = [max(weight, LEAST_WEIGHT) for weight in holdout.best_weights(trials)]
        self.blend_ = recfw.blend([plan.fit(data, context) for plan in plans], weights)
        shown = ", ".join(
            f"{name} {weight:.2f}" for name, weight in zip(options, weights, strict=True)
        )
        context.notes.append(f"deep-hybrid weights: {shown}.")

    def score(self, queries: Queries) -> Array:
        return self.blend_.score(queries)
