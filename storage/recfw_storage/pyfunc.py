"""A saved model as an MLflow pyfunc. MLflow keeps this file itself, so nothing is pickled."""

from typing import Any

from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

import recfw


class Recommender(PythonModel):  # type: ignore[misc]
    """A frame of users gives their lists, and one of users and items gives their ratings."""

    def load_context(self, context: Any) -> None:
        self.model = recfw.load_model(context.artifacts["model"])

    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]
        # MLflow would take type hints here as a schema, and check the input against them.
        if "item" in model_input and self.model.can_predict:
            return self.model.predict(model_input).to_pandas()
        return self.model.recommend(model_input["user"], (params or {}).get("k", 10)).to_pandas()


set_model(Recommender())
