"""lifetimes' models of purchases, each with its gamma-gamma model of their value."""

from contextlib import suppress

import lifetimes
import numpy as np
import pandas as pd
from lifetimes.utils import ConvergenceError, summary_data_from_transaction_data
from runner import main


def converged(model, facts):
    """With the least penalty under which it converges."""
    for penalty in (0, 0.001, 0.01, 0.1):
        with suppress(ConvergenceError):
            return model(penalizer_coef=penalty).fit(*facts)
    raise ConvergenceError(model.__name__)


def forecast(folder, model, days):
    orders = pd.read_parquet(folder / "train.parquet").eval("spend = quantity * price")

    def work():
        np.random.seed(0)  # its Pareto/NBD starts at random
        table = summary_data_from_transaction_data(orders, "user", "timestamp", "spend")
        facts = table["frequency"], table["recency"], table["T"]
        fitted = converged(getattr(lifetimes, model), facts)
        purchases = fitted.conditional_expected_number_of_purchases_up_to_time(days, *facts).fillna(
            0
        )
        repeaters = table.query("frequency > 0 and monetary_value > 0")
        values = lifetimes.GammaGammaFitter().fit(
            repeaters["frequency"], repeaters["monetary_value"]
        )
        spend = purchases * values.conditional_expected_average_profit(
            table["frequency"], table["monetary_value"]
        )
        return pd.DataFrame(
            {"expected_purchases": purchases, "expected_spend": spend}
        ).reset_index()

    return work


if __name__ == "__main__":
    main({"forecast": forecast})
