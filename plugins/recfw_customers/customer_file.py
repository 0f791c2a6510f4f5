"""The table with a row for each customer."""

import numpy as np
import polars as pl

from recfw import Array
from recfw.toolkit import Sales, wording_of
from recfw_customers.forecast import Forecast
from recfw_customers.history import History
from recfw_customers.lifecycle import CLASSES, NAMES, RETURNED, classes_of
from recfw_customers.reasons import reasons_of


def customer_file(
    sales: Sales, history: History, forecast: Forecast, segments: Array
) -> pl.DataFrame:
    """Without prices, it has no columns of spend."""
    ids, words = sales.data.users.ids[history.users], wording_of(sales.data)
    facts = ids.to_frame().join(sales.customers, "user", maintain_order="left")
    # A steady spend of s per horizon, halved with each horizon of age, adds up to s / ln 2.
    recent = np.log(2) * history.sums(history.value * history.weights(forecast.horizon))
    worth = np.minimum(recent, facts["spend"].to_numpy().clip(0))
    columns = {
        "user": ids,
        "p_churn": forecast.p_churn,
        "class": pl.Series(CLASSES).gather(classes_of(segments)),
        "value_at_stake": (forecast.p_churn * worth).round(2),
        "reasons": reasons_of(history, facts, words, forecast.horizon),
        "segment": pl.Series(NAMES).gather(segments).set(facts["orders"] == 0, RETURNED),
        **_estimates("purchases", forecast.purchases, forecast.purchases_interval(), 6),
    }
    if words.has_money:
        columns |= _estimates("spend", forecast.spend, forecast.spend_interval(), 2)
    following = pl.Series(history.today + forecast.wait(), nan_to_null=True)
    return pl.DataFrame(columns).with_columns(next_order=following.cast(pl.Int32).cast(pl.Date))


def _estimates(
    name: str, mean: Array, interval: tuple[Array, Array], places: int
) -> dict[str, Array]:
    names = f"expected_{name}", f"{name}_low", f"{name}_high"
    return {key: one.round(places) for key, one in zip(names, (mean, *interval), strict=True)}
