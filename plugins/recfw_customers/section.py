"""The report's section on churn and value."""

import numpy as np
import polars as pl

from recfw import Chart, Section
from recfw.toolkit import Wording, counted
from recfw_customers.backtest import LAST_PERIOD, OURS, Backtest, ChurnTest
from recfw_customers.forecast import COVERAGE
from recfw_customers.history import History
from recfw_customers.lifecycle import CHURN, CLASSES, SEGMENTS

SHOWN, MIN_TESTED, YEAR = 10, 20, 365
RISK = "churn risk"


def churn_section(
    customers: pl.DataFrame,
    words: Wording,
    history: History,
    horizon: int,
    test: ChurnTest | None,
    backtest: Backtest | None,
) -> Section:
    people = f"{words.person}s"
    at_risk = customers.filter(segment=RISK)
    shown = {
        "user": words.person,
        "p_churn": "chance of churn",
        **({"value_at_stake": "value at stake"} if words.has_money else {}),
        "reasons": "why",
    }
    tables, charts = {}, []
    if len(at_risk):
        tables[f"The first {people} to win back"] = at_risk.head(SHOWN).select(*shown).rename(shown)
    notes = [_outlook(customers, words, horizon, history), *_accuracy(backtest, words)]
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
    finding = f"{_who(customers, words, horizon)} {_trust(test)}"
    question = "Who is worth saving?" if words.is_shop else "Who is drifting away?"
    return Section("Churn", notes, charts, tables, 30, finding, question, terms)


def _who(customers: pl.DataFrame, words: Wording, horizon: int) -> str:
    churning, at_risk = (
        customers.filter(pl.col("class") == CLASSES[CHURN]),
        customers.filter(segment=RISK),
    )
    if churning.is_empty():
        return f"No {words.person} is likely to churn in the next {horizon} days."
    stake = f", with {at_risk['value_at_stake'].sum():,.0f} at stake" if words.has_money else ""
    names = [one.name for one in SEGMENTS if one.kind == CHURN and one.name != RISK]
    others = [f"{n:,} {name}" for name in names if (n := (churning["segment"] == name).sum())]
    if returned := len(churning.filter(~pl.col("segment").is_in([RISK, *names]))):
        others.append(f"{returned:,} who returned everything")
    first = (
        f"The {counted(len(at_risk), words.person)} in the segment “{RISK}” "
        f"came back before and will probably stay away for the next {horizon} days{stake}."
        if len(at_risk)
        else f"No recent repeat {words.person} is likely to churn."
    )
    if not others:
        return first
    return (
        f"{first} With the others ({', '.join(others)}), {len(churning):,} of "
        f"{counted(len(customers), words.person)} are likely to churn."
    )


def _trust(test: ChurnTest | None) -> str:
    if test is None:
        return "The history is too short to test this, so take it as a guess."
    called = test.classes == CHURN
    if min(called.sum(), (~called).sum()) < MIN_TESTED:
        return (
            f"A test on the past had too few of one kind to tell how far to trust this; "
            f"{np.mean(test.churned == called):.0%} of its calls were right."
        )
    auc = test.metrics()[OURS]["auc"]
    verdict = (
        "It is a reliable guide" if auc >= 0.8
        else "It is a useful guide, and no certainty" if auc >= 0.68
        else "It is a weak guide" if auc >= 0.57
        else "Do not rely on it"
    )  # fmt: skip
    return (
        f"{verdict}: in a test on the past, {test.churned[called].mean():.0%} of those called "
        f"likely to churn did, against {test.churned[~called].mean():.0%} of the rest."
    )


def _outlook(customers: pl.DataFrame, words: Wording, horizon: int, history: History) -> str:
    back = counted(float((1 - customers["p_churn"]).sum()), words.person)
    spend = (
        f", and to spend {_rough(float(customers['expected_spend'].sum()))}"
        if words.has_money
        else ""
    )
    start, season = history.today - YEAR, "."
    if words.has_money and history.span >= YEAR >= horizon:
        then = history.between(history.users, start, start + horizon)[1].sum()
        season = f": a year earlier, those days brought {_rough(then)} from all customers."
    return (
        f"About {back} are expected back within {horizon} days{spend}. That leaves out newcomers, "
        f"and it does not know the season{season}"
    )


def _accuracy(backtest: Backtest | None, words: Wording) -> list[str]:
    if backtest is None:
        return []
    measure, noun = ("spend", "spend") if words.has_money else ("purchases", "active days")
    rows = backtest.values().rows_by_key("model", named=True, unique=True)
    total, ours, plain = (
        rows[OURS][f"total_{measure}"],
        *(rows[m][f"rmse_{measure}"] for m in (OURS, LAST_PERIOD)),
    )
    if not plain or np.isnan(total):
        return []
    return [
        f"Tested on the last {backtest.forecast.horizon} days, the forecast of total {noun} was "
        f"{abs(total - 1):.0%} too {'high' if total > 1 else 'low'}. For one {words.person}, its "
        f"error was {abs(ours / plain - 1):.0%} {'smaller' if ours < plain else 'larger'} than "
        f"that of assuming {LAST_PERIOD}. The intervals, which claim at least {COVERAGE:.0%}, held "
        f"{backtest.coverage()[f'coverage_{measure}']:.0%} of the outcomes."
    ]


def _rough(amount: float) -> str:
    return f"{float(f'{amount:.3g}'):,.0f}"
