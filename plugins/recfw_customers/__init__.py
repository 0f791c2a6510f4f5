"""Forecasts for each customer: purchases, spend, churn, and the items that are due."""

from recfw import Spec, hookimpl


@hookimpl
def recfw_analyses() -> list[Spec]:
    return [
        Spec("due", "recfw_customers.due:Due", "The items that each customer will soon buy again")
    ]
