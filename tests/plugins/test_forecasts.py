import re
import weakref
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from scipy.integrate import quad
from scipy.special import gamma
from sklearn import metrics

import recfw
from recfw import RecfwError
from recfw.toolkit import Sales
from recfw_customers.backtest import churn_metrics
from recfw_customers.forecaster import forecaster_for
from recfw_customers.history import History
from recfw_customers.probabilistic import BgNbd, ParetoNbd
from samples import START, cli, events, shop_log, shoppers, synthetic


def history_of(rows):
    return History.of(Sales.of(recfw.load(rows)))


def simulated(leaves, count=6_000, days=600):
    """Customers who arrive on day 0, buy at gamma(2, 100) rates, and stop on the day that
    `leaves(random, their purchase times)` gives."""
    random = np.random.default_rng(0)
    times = random.exponential(1 / random.gamma(2, 1 / 100, (count, 1)), (count, 120)).cumsum(
        axis=1
    )
    times = np.c_[np.zeros(count), times]
    user, place = np.nonzero((times <= leaves(random, times)[:, None]) & (times < days))
    user, day = np.unique([user, np.ceil(times[user, place])], axis=1).astype(int)
    return History(user, day, *np.ones((3, len(day))), days)


LEAVING = {
    ParetoNbd: lambda random, times: random.exponential(1 / random.gamma(1.5, 1 / 600, len(times))),
    BgNbd: lambda random, times: times[
        np.arange(len(times)), random.geometric(random.beta(1, 5, len(times))).clip(max=120)
    ],
}


@pytest.mark.parametrize("model", LEAVING)
def test_each_model_forecasts_the_process_that_it_assumes(model):
    whole = simulated(LEAVING[model])
    past = whole.until(300)
    fitted, bought = model.fit(past), whole.between(past.users, 300, 600)[0]
    returns, expected = fitted.forecast(past, 300)
    assert fitted.r / fitted.alpha == pytest.approx(0.02, rel=0.06)
    for group in (past.recency < 60, past.recency >= 60):
        assert expected[group].mean() == pytest.approx(bought[group].mean(), rel=0.1)
        assert returns[group].mean() == pytest.approx((bought[group] > 0).mean(), abs=0.03)


@pytest.mark.parametrize(("x", "t", "T"), [(0, 0, 200), (3, 40, 270), (40, 250, 260)])
def test_the_pareto_nbd_likelihood_is_its_integral(x, t, T):
    r, alpha, s, beta = model = ParetoNbd(0.55, 74, 0.6, 82)

    def term(day, power):
        return ((alpha + t) / (alpha + day)) ** (r + x) * (beta + day) ** -power

    inner = term(T, s) + s * quad(term, t, T, (s + 1,), epsabs=0)[0]
    plain = np.log(gamma(r + x) / gamma(r) * alpha**r * beta**s * inner) - (r + x) * np.log(
        alpha + t
    )
    assert model.log_likelihood(*np.array([[x], [t], [T]]))[0] == pytest.approx(plain, abs=1e-3)


def test_the_churn_metrics_are_scikit_learns():
    random = np.random.default_rng(0)
    chances = random.random(300).round(1)
    churned = random.random(300) < chances
    found = churn_metrics(churned, chances)
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(churned, chances))
    assert found["f1"] == pytest.approx(metrics.f1_score(churned, chances > 0.5))


@pytest.mark.parametrize(("seed", "horizon"), [(0, None), (1, 30), (2, 313)])
def test_segment_class_and_forecast_agree_and_each_name_is_true(seed, horizon):
    data, days = recfw.load(shop_log(seed)), horizon or 90
    file, facts = (
        recfw.analyze(name, data, {"horizon": horizon}).frames["Customers"]
        for name in ("engagement", "segments")
    )
    table, c = file.join(facts, "user"), pl.col
    churns, today = c("p_churn") > 0.5, data.events["timestamp"][-1].date()
    rules = [
        c("segment") == c("segment_right"),
        churns == (c("class") == "likely to churn"),
        churns == c("next_order").is_null(),
        c("next_order").is_between(today + timedelta(1), today + timedelta(days)).fill_null(True),
        c("expected_purchases") >= 1 - c("p_churn") - 1e-6,
        *(
            c(f"expected_{n}").is_between(c(f"{n}_low"), c(f"{n}_high"))
            for n in ("purchases", "spend")
        ),
        (c("class") == "highly engaged") == (c("segment") == "loyal"),
        ~c("reasons").str.contains(r"\b1 (days|orders)|\b0 days"),
    ]
    gap = (c("tenure") - c("recency")) / (c("days") - 1)
    claims = {
        "loyal": (c("days") >= 3) & (c("expected_purchases") >= 3),
        "regular": (c("days") >= 3) & ~churns,
        "drifting": (c("recency") > 2 * gap) & ~churns,
        "new": (c("tenure") < days) & ~churns,
        "occasional": (c("days") <= 2) & ~churns,
        "churn risk": (c("recency") > gap) & (c("recency") <= 2 * days) & churns,
        "infrequent": ((c("recency") <= gap) | (c("recency") <= 7)) & churns,
        "one-time": (c("days") == 1) & churns,
        "inactive": (c("recency") > 2 * days) & churns,
        "returned everything": c("orders") == 0,
    }
    rules += [(c("segment") != name) | claim for name, claim in claims.items()]
    assert len(table) == len(file) == data.n_users and set(table["segment"]) <= claims.keys()
    assert [rule for rule in rules if not table.select(rule.all()).item()] == []
    assert file.filter(user="big")["segment", "value_at_stake"].row(0) == ("returned everything", 0)


def test_at_a_horizon_as_long_as_the_history_it_beats_the_last_period_and_the_intervals_hold():
    rows = shoppers(400, count=2_000).drop("item")
    rows = rows.with_columns(
        price=np.random.default_rng(0).gamma(3, 1, len(rows))
        * (5 + rows["user"].cast(int).to_numpy() % 20)
    )
    past, future = (
        rows.filter((pl.col("timestamp") < START + timedelta(200)) == side)
        for side in (True, False)
    )
    table = recfw.analyze("engagement", past, {"horizon": 200}).frames["Customers"]
    for name, total in (("purchases", pl.len()), ("spend", pl.sum("price"))):
        true, last = (
            table.join(
                part.group_by("user").agg(total.alias("x")), "user", "left", maintain_order="left"
            )["x"]
            .fill_null(0)
            .cast(float)
            for part in (future, past)
        )
        assert ((table[f"expected_{name}"] - true) ** 2).mean() < 0.85 * ((last - true) ** 2).mean()
        assert true.is_between(table[f"{name}_low"], table[f"{name}_high"]).mean() >= 0.8


def test_the_printed_test_sees_nothing_of_the_days_that_it_tests():
    from recfw_customers.backtest import Backtest

    whole = history_of(shoppers(300))
    is_kept = (whole.day <= whole.today - 60) | (whole.user % 2 == 0)
    other = whole.take(is_kept, whole.today)
    first, second = (Backtest.of(history, 60, 0) for history in (whole, other))
    assert np.array_equal(first.forecast.spend, second.forecast.spend)
    assert first.purchases.sum() > 1.5 * second.purchases.sum()


def test_reasons_are_the_customers_own_facts():
    own = [("ann", "1", START + timedelta(day), 600.0) for day in (140, 160, 298)]
    rows = pl.concat(
        [shoppers(300), pl.DataFrame(own, ["user", "item", "timestamp", "price"], orient="row")]
    )
    assert recfw.analyze("engagement", rows).frames["Customers"].filter(user="ann")["reasons"][
        0
    ] == (
        "last bought yesterday, against a usual gap of 79 days; 3 orders, and 1,800 spent in all; "
        "spent 600 in the last 90 days, after 1,200 in the 90 before"
    )


def test_a_short_export_gets_a_short_horizon_and_a_thin_one_the_reason():
    assert "in 40 days" in recfw.analyze("engagement", shoppers(40)).notes[0]
    for rows, options, reason in [
        (shoppers(3), {}, "needs 7 days of history"),
        (shoppers(90).unique("user"), {}, "came back on another day"),
        (shoppers(40), {"horizon": 365}, "lower --horizon"),
    ]:
        with pytest.raises(RecfwError, match=reason):
            recfw.analyze("engagement", rows, options)


def test_a_forecast_that_is_no_better_than_chance_says_so_first():
    found = recfw.analyze("engagement", shoppers(400, lasting=False, count=800))
    assert found.sections[0].finding.startswith("Do not rely") and "chance" in found.notes[2]


def test_those_who_fall_silent_slide():
    rows = shoppers(500, count=1500).filter(
        (pl.col("timestamp") < START + timedelta(60)) | (pl.col("user").cast(int) < 60)
    )
    moves = recfw.analyze("segments", rows).metrics
    assert moves["slide"] > 5 * moves["rise"] > 0


@pytest.mark.parametrize("change", ["free", "all returned", "late refund"])
def test_odd_money_gives_plain_sentences(change):
    rows = shoppers(200).with_columns(quantity=1)
    late = rows.head(1).with_columns(quantity=-1, timestamp=START + timedelta(290))
    rows = {
        "free": rows.with_columns(price=0.0),
        "all returned": pl.concat([rows, rows.with_columns(quantity=-1)]),
        "late refund": pl.concat([rows, late]),
    }[change]
    text = " ".join(section.finding for section in recfw.analyze("segments", rows).sections)
    assert not re.search(r"nan|-0|October", text) and ("evenue" in text) == (change != "free")


def test_ratings_get_no_money():
    found = recfw.analyze("engagement", synthetic())
    assert not any("spend" in name for table in found.frames.values() for name in table.columns)
    assert not found.frames["Customers"]["reasons"].str.contains("bought|spent|order").any()


def test_due_knows_each_items_rhythm():
    """Everyone buys each of four items at its own interval, from a day of their own."""
    random = np.random.default_rng(0)
    rows = [
        (f"u{user}", item, START + timedelta(day), 2.0)
        for user in range(60)
        for item, gap in {"milk": 21, "tea": 30, "soap": 45, "salt": 60, "POSTAGE": 7}.items()
        for day in range(random.integers(gap), 400, gap)
    ]
    rows, cutoff = (
        pl.DataFrame(rows, ["user", "item", "timestamp", "price"], orient="row"),
        START + timedelta(370),
    )
    rows.filter(pl.col("timestamp") < cutoff).write_csv("orders.csv")
    output = cli(
        "due", "--data", "orders.csv", "-k", "1", "--horizon", "7", "--out", "due.csv", "--no-track"
    ).stdout
    due = pl.read_csv("due.csv", try_parse_dates=True)
    assert (
        due["user"].is_unique().all()
        and "POSTAGE" not in due["item"]
        and "their most frequent" in output
    )
    assert due["p_buy"].min() >= 0.1 and f"item of {len(due)} customers" in output
    likely = due.filter(pl.col("p_buy") > 0.5)
    actual = (
        rows.filter(pl.col("timestamp") >= cutoff)
        .group_by("user", "item")
        .agg(pl.min("timestamp").dt.date())
    )
    late = (
        likely.join(actual, ["user", "item"])
        .select((pl.col("due") - pl.col("timestamp")).dt.total_days())
        .to_series()
    )
    assert len(late) == len(likely) > 25 and (late.abs() <= 2).mean() > 0.9


def test_due_says_why_it_cannot_list():
    with pytest.raises(RecfwError, match="too few to learn from"):
        recfw.analyze("due", synthetic())
    with pytest.raises(RecfwError, match="name no items"):
        recfw.analyze("due", events("a,5,2024-01-01 b,7,2024-01-02", "customer,amount,date"))


def test_sales_and_their_forecaster_are_shared_only_while_they_are_held():
    data = recfw.load("synthetic", options={"synthetic.kind": "purchases", "synthetic.users": 200})
    sales = Sales.of(data)
    _, forecaster = forecaster_for(sales, 30, 0)
    assert forecaster_for(Sales.of(data), 30, 0)[1] is forecaster
    assert forecaster_for(sales, 20, 0)[1].horizon == 20
    references = weakref.ref(sales), weakref.ref(forecaster)
    del sales, forecaster
    assert [reference() for reference in references] == [None, None]


def test_segments_say_why_they_have_no_forecast():
    data = recfw.load("synthetic", options={"synthetic.kind": "purchases", "synthetic.users": 200})
    assert "lower --horizon" in " ".join(recfw.analyze("segments", data, {"horizon": 1e5}).notes)


def test_clicks_since_the_last_export_do_not_look_like_days_without_orders():
    orders = synthetic("purchases", users=100).frame().with_columns(event=pl.lit("purchase"))
    clicks = orders.tail(200).with_columns(
        pl.col("timestamp") + timedelta(10), event=pl.lit("click")
    )
    with pytest.warns(recfw.RecfwWarning, match="The orders end on"):
        found = recfw.analyze("engagement", pl.concat([orders, clicks]))
    assert found.frames[found.per_user].equals(
        recfw.analyze("engagement", orders).frames[found.per_user]
    )
