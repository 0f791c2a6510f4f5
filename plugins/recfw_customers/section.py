"""The report's section on churn and value."""

import numpy as np
import polars as pl

from recfw import Chart, Section
from recfw.toolkit import Wording, counted
from recfw_customers.backtest import LAST_PERIOD, OURS, Backtest, ChurnTest
from recfw_customers.forecast import COVERAGE
from recfw_customers.lifecycle import CHURN, CLASSES

SHOWN, MIN_TESTED = 10, 20
WORTH_SAVING = "churn risk", "one-time"


def churn_section(
    customers: pl.DataFrame,
    words: Wording,
    last_year: float | None,
    horizon: int,
    test: ChurnTest | None,
    backtest: Backtest | None,
) -> Section:
    people = f"{words.person}s"
    at_risk = customers.filter(pl.col("segment").is_in(WORTH_SAVING))
    shown = {
        "user": words.person,
        "segment": "segment",
        "p_churn": "chance of churn",
        **({"value_at_stake": "value at stake"} if words.has_money else {}),
        "reasons": "why",
    }
    tables, charts = {}, []
    if len(at_risk):
        tables[f"The first {people} to win back"] = at_risk.head(SHOWN).select(*shown).rename(shown)
    notes = [*_outlook(customers, words, horizon, last_year), *_accuracy(backtest, words)]
    if test:
        table = test.calibration().rename(
            {"mean p_churn": "forecast chance", "churned": "share that churned"}
        )
        title = "In the test, did they churn as often as forecast?"
        charts.append(Chart("calibration", title, table, "forecast chance", "share that churned"))
    terms = {
        "Churn": f"No {words.act} in the next {horizon} days. Some will still come back later.",
        "Likely to churn": "A chance of churn above one half.",
    }
    if words.has_money:
        terms["Value at stake"] = (
            f"The chance of churn times what the customer has lately spent in {horizon} days."
        )
    at_stake, reliability = (
        _who_is_at_risk(customers, words, horizon),
        _reliability(test, horizon, backtest),
    )
    # A warning must come before the figures that it is about.
    finding = (
        f"{reliability} {at_stake}" if test and test.is_chance else f"{at_stake} {reliability}"
    )
    question = "Who is worth saving?" if words.is_shop else "Who is drifting away?"
    return Section("Churn", notes, charts, tables, 30, finding, question, terms)


def _who_is_at_risk(customers: pl.DataFrame, words: Wording, horizon: int) -> str:
    count = (customers["class"] == CLASSES[CHURN]).sum()
    text = (
        f"Of {counted(len(customers), words.person)}, {count:,} will probably stay away for the "
        f"next {horizon} days."
    )
    groups = [
        f"the {len(own):,} in “{name}”"
        + f" ({own['value_at_stake'].sum():,.0f} at stake)" * words.has_money
        for name in WORTH_SAVING
        if len(own := customers.filter(segment=name))
    ]
    if not groups:
        return text
    return f"{text} Those who are still within reach are {' and '.join(groups)}."


def _reliability(test: ChurnTest | None, horizon: int, backtest: Backtest | None) -> str:
    if test is None:
        return "The history is too short to test this, so take it as a guess."
    if test.is_chance:
        return (
            "Do not rely on this: in a test on the past, it told who leaves no better than chance."
        )
    days, called = backtest.forecast.horizon if backtest else horizon, test.classes == CHURN
    past = "a test on the past" + f", which could cover only {days} days" * (days < horizon)
    if min(called.sum(), (~called).sum()) < MIN_TESTED:
        return (
            f"In {past}, nearly everyone got the same call, and "
            f"{np.mean(test.churned == called):.0%} of the calls were right."
        )
    auc = test.metrics()[OURS]["auc"]
    verdict = (
        "reliable guide"
        if auc >= 0.8
        else "useful guide, but no certainty"
        if auc >= 0.68
        else "weak guide"
    )
    return (
        f"It is a {verdict}: in {past}, {test.churned[called].mean():.0%} of those called likely "
        f"to churn did, against {test.churned[~called].mean():.0%} of the rest."
    )


def _outlook(
    customers: pl.DataFrame, words: Wording, horizon: int, last_year: float | None
) -> list[str]:
    if not words.has_money:
        return []
    total = float(customers["expected_spend"].sum())
    text = (
        f"If the coming {horizon} days are like the recent ones, today's customers will spend "
        f"about {_rough(total)} in them."
    )
    if last_year is None:
        return [f"{text} The forecast does not know the season."]
    return [
        f"{text} The same days a year earlier brought {_rough(last_year)}; if the difference is "
        "the season's, which the forecast does not know, expect nearer that."
    ]


def _accuracy(backtest: Backtest | None, words: Wording) -> list[str]:
    if backtest is None:
        return []
    measure, noun = ("spend", "spend") if words.has_money else ("purchases", "active days")
    rows = backtest.values().rows_by_key("model", named=True, unique=True)
    total = rows[OURS][f"total_{measure}"]
    ours, plain = (rows[model][f"rmse_{measure}"] for model in (OURS, LAST_PERIOD))
    if not plain or np.isnan(total):
        return []
    return [
        f"Tested on the last {backtest.forecast.horizon} days, the forecast of total {noun} was "
        f"{abs(total - 1):.0%} too {'high' if total > 1 else 'low'}. For one {words.person}, its "
        f"error was {abs(ours / plain - 1):.0%} {'smaller' if ours < plain else 'larger'} than "
        f"that of assuming {LAST_PERIOD}. The full list's {COVERAGE:.0%} intervals held "
        f"{backtest.coverage()[f'coverage_{measure}']:.0%} of the outcomes."
    ]


def _rough(amount: float) -> str:
    return f"{float(f'{amount:.3g}'):,.0f}"
