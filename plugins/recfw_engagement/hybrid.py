from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import recfw
from recfw import (
    Array,
    Change,
    Context,
    Dataset,
    Holdout,
    Pairs,
    Part,
    Pipeline,
    Queries,
    Ranker,
    Sparse,
    option,
)
from recfw_engagement.text import MODEL_HELP

MIN_WEIGHT = 0.02  # so that the parts that know new items always have a say


@dataclass
class DeepHybrid:
    """The autoencoder, the LSTM, the transformer and, where items have text, `text`.

    The paper gives no rule for fusing them. We blend standardized scores, with weights chosen on
    events held out from the training data, and then train the parts again on everything.
    """

    epochs: int | None = option(None, "Most epochs for each network; none for its own", least=1)
    text_model: str | None = option(None, MODEL_HELP)

    def fit(self, data: Dataset, context: Context) -> None:
        plans = self._plans(data)
        weights = [1.0] * len(plans)
        if holdout := Holdout.of(data, context):
            context.notes.append(f"deep-hybrid's validation: {holdout.description}.")
            chosen = holdout.blend_weights([holdout.fit(plan) for plan in plans.values()])
            weights = [max(weight, MIN_WEIGHT) for weight in chosen]
        self.blend_ = recfw.blend([plan.fit(data, context) for plan in plans.values()], weights)
        shown = ", ".join(
            f"{name} {weight:.2f}" for name, weight in zip(plans, weights, strict=True)
        )
        context.notes.append(f"deep-hybrid weights: {shown}.")

    def update(self, data: Dataset, change: Change, context: Context) -> None:
        """Keeps the weights, unless the items have gained text."""
        plans = tuple(self._plans(data).values())
        if len(plans) == len(self.blend_.rankers_):
            self.blend_.update(data, change, replace(context, parts=plans))
        else:
            self.fit(data, context)

    def score(self, queries: Queries) -> Array:
        return self.blend_.score(queries)

    def routes(self, queries: Queries) -> list[tuple[Ranker, Array]]:
        return [(self.blend_, np.arange(len(queries)))]

    def explain(self, queries: Queries, pairs: Pairs) -> Sparse:
        return self.blend_.explain(queries, pairs)

    def _plans(self, data: Dataset) -> dict[str, Part]:
        epochs = {} if self.epochs is None else {"epochs": self.epochs}
        sequence = epochs | {"text_model": self.text_model}
        options: dict[str, Any] = {"autoencoder": epochs, "lstm": sequence, "transformer": sequence}
        options |= {"text": {"model": self.text_model}} if data.items.attributes else {}
        return {name: Pipeline(recfw.create(name, own)).plan for name, own in options.items()}
