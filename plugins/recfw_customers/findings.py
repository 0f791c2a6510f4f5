"""The analysis behind `recfw engagement`: the customer file, and the test of its forecasts."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import polars as pl

from recfw import Array, Context, Dataset, Findings, RecfwError
from recfw.toolkit import Sales, wording_of
from recfw_customers.backtest import OURS, Backtest, ChurnTest
from recfw_customers.customer_file import customer_file
from recfw_customers.forecast import COVERAGE
from recfw_customers.forecaster import Forecaster, forecaster_for
from recfw_customers.history import History
from recfw_customers.lifecycle import segments_of
from recfw_customers.section import churn_section

YEAR = 365
Churn = Callable[[Dataset, Array], Array]  # p_churn for some of a block's users
ChurnModel = Callable[[], tuple[Churn, ChurnTest]]  # another source of that, with its own test


def customer_findings(
    data: Dataset,
    context: Context,
    horizon: float | None,
    engaged: int,
    churn_model: ChurnModel | None,
) -> Findings:
    context.progress("forecasting")
    sales, words, notes = Sales.of(data), wording_of(data), []
    history, forecaster = forecaster_for(sales, horizon, context.seed)
    try:
        backtest = Backtest.of(history, forecaster.horizon, context.seed)
    except RecfwError:
        backtest = None
        notes.append("The first half of the history has too few repeats to test the forecasts.")
    test = backtest.churn(engaged) if backtest else None
    churn = None
    if churn_model:
        churn, test = churn_model()
    describe = partial(
        _customers, history.for_blocks(sales, context.seed), forecaster, engaged, churn
    )
    tables, spends = zip(*sales.by_block(describe), strict=True)
    customers = pl.concat(table for table in tables if table is not None)
    customers = customers.sort("value_at_stake", "user", descending=[True, False])
    frames, metrics = {"Customers": customers}, {}
    notes.append(f"Churn is no {words.act} in {forecaster.horizon} days.")
    if test:
        results = test.metrics()
        metrics = results[OURS] | {"base_rate": float(test.churned.mean())}
        frames["Churn, tested"] = pl.DataFrame([{"model": m} | own for m, own in results.items()])
        frames |= {"Confusion matrix": test.confusion(), "Calibration": test.calibration()}
        notes.append(f"{test.method} Of {len(test.churned):,}, {metrics['base_rate']:.1%} churned.")
        if test.is_chance:
            notes.append("It told who leaves no better than chance, so do not rely on the classes.")
        elif better := [name for name, own in results.items() if own["auc"] > metrics["auc"]]:
            notes.append(f"On this test, the AUC is higher for {' and '.join(better)}.")
    if backtest:
        unpriced = pl.exclude([] if words.has_money else ["^.*_spend$"])
        frames["Forecasts, tested"] = values = backtest.values().select(unpriced)
        coverage = pl.DataFrame(backtest.coverage()).select(unpriced).row(0, named=True)
        metrics |= values.drop("model").row(0, named=True) | coverage
        held = " and ".join(
            f"{v:.0%} for {k.removeprefix('coverage_')}" for k, v in coverage.items()
        )
        notes.append(
            f"The {COVERAGE:.0%} intervals held {held}. A total is the forecast over the truth."
        )
    if visitors := data.population.n_active_users - len(customers):
        notes.append(f"{visitors:,} visitors never bought, so they cannot churn and are left out.")
    sums = pl.col("^expected_.*$", "value_at_stake").sum().round(2)
    classes = customers.group_by("class").agg(
        pl.len().alias("customers"), pl.mean("p_churn").round(6), sums
    )
    frames["Classes today"] = classes.sort("p_churn", descending=True)
    last_year = sum(spends) if history.span >= YEAR >= forecaster.horizon else None
    section = churn_section(customers, words, last_year, forecaster.horizon, test, backtest)
    return Findings(frames, metrics, notes, "Customers", [section])


def _customers(
    history_of: Callable[[Sales], History],
    forecaster: Forecaster,
    engaged: int,
    churn: Churn | None,
    sales: Sales,
) -> tuple[pl.DataFrame | None, float]:
    """A block's rows of the file, and what it spent in the horizon's days a year earlier."""
    if not len(history := history_of(sales)):
        return None, 0.0
    forecast, start = forecaster.predict(history), history.today - YEAR
    if churn:
        forecast = replace(forecast, p_churn=churn(sales.data, history.users).round(6))
    table = customer_file(sales, history, forecast, segments_of(history, forecast, engaged))
    return table, history.between(history.users, start, start + forecast.horizon)[1].sum()
