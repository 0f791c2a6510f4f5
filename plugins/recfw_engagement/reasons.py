"""Why a customer got their churn estimate, in words."""

import re

import numpy as np
import polars as pl

from recfw import Array

REASONS = 2


def _whole(name: str) -> pl.Expr:
    return pl.col(name).round().cast(pl.Int64)


# Related features tell one story, so they are added up. The first pattern that fits a name counts.
THEMES = {
    r"since the last|overdue": pl.format(
        "last bought {} days ago", _whole("days since the last purchase")
    ),
    r"spend": pl.format("spent {} in all", _whole("spend")),
    r"purchase days|orders|active|first purchase|^visits": pl.format(
        "bought on {} of the last {} days",
        _whole("purchase days"),
        _whole("days since the first purchase") + 1,
    ),
    r"between|pause": pl.when(pl.col("purchase days") > 1)
    .then(pl.format("buys about every {} days", _whole("days between purchases")))
    .otherwise(pl.lit("has not come back so far")),
    r"items|quantity|price": pl.format("has bought {} different items", _whole("different items")),
    r"events|bounce|weekend": pl.lit("how and when they visit"),
    r"^is ": pl.lit("their own attributes"),
    r"": pl.lit("the kinds of item they buy"),
}


def reasons_of(features: pl.DataFrame, shap_values: Array) -> pl.Series:
    """The themes whose features push each customer's estimate the most."""
    theme = [
        next(number for number, pattern in enumerate(THEMES) if re.search(pattern, _own(name)))
        for name in features.columns
    ]
    strongest = np.argsort(-(shap_values @ np.eye(len(THEMES))[theme]), axis=1, kind="stable")
    sentences = features.select(pl.concat_list(THEMES.values()).alias("all"))["all"]
    chosen = [sentences.list.get(pl.Series(strongest[:, place])) for place in range(REASONS)]
    return pl.select(pl.concat_str(chosen, separator="; ")).to_series()


def _own(name: str) -> str:
    """A feature's name without the part that came from the data."""
    return name.partition(":")[0] + " "
