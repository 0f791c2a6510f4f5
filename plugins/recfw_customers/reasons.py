"""The facts about a customer that stand behind their forecast, in words."""

import polars as pl

from recfw.toolkit import Wording
from recfw_customers.history import History


def reasons_of(
    history: History, customers: pl.DataFrame, words: Wording, horizon: int
) -> pl.Series:
    """Their rhythm, total and trend. `customers` are their rows of `Sales.customers`."""
    today, users = history.today, history.users
    now, before = (
        history.between(users, today - n * horizon, today - (n - 1) * horizon) for n in (1, 2)
    )
    facts = customers.with_columns(
        recency=history.recency,
        tenure=history.tenure,
        gap=pl.Series(history.gap, nan_to_null=True),
        lines=history.sums(history.lines),
        now=now[words.has_money],
        before=before[words.has_money],
    )
    recency, days, gap = pl.col("recency"), pl.col("days"), pl.col("gap").round()
    ago = recency.replace_strict(
        {0: "today", 1: "yesterday"}, default=_counted(recency, "day") + " ago"
    )
    pause = pl.when(days == 2).then(pl.lit("after a")).otherwise(pl.lit("against a usual"))
    rhythm = (
        pl.when(days == 0).then("last ordered " + ago + ", and returned everything")
        .when(days == 1).then(f"{words.did} on one day only, " + ago)
        .otherwise(f"last {words.did} " + ago + ", " + pause + " gap of " + _counted(gap, "day"))
    )  # fmt: skip
    total = (
        _counted(pl.col("orders"), "order")
        if words.is_shop
        else _counted(pl.col("lines"), words.act)
    )
    if words.has_money:
        total = pl.format("{}, and {} spent in all", total, _whole(pl.col("spend")))
    amounts = [_whole(pl.col(name)) for name in ("now", "before")]
    trend = pl.format(
        f"spent {{}} in the last {horizon} days, after {{}} in the {horizon} before"
        if words.has_money
        else f"{words.did} on {{}} of the last {horizon} days, after {{}} of the {horizon} before",
        *amounts,
    )
    has_trend = (days > 1) & (pl.col("before") > 0) & (pl.col("tenure") >= horizon) & (horizon > 1)
    parts = rhythm, pl.when(days > 0).then(total), pl.when(has_trend).then(trend)
    return facts.select(pl.concat_str(parts, separator="; ", ignore_nulls=True)).to_series()


def _whole(number: pl.Expr) -> pl.Expr:
    """With commas between the thousands."""
    digits = number.round().cast(pl.Int64).cast(pl.String).str.reverse()
    return digits.str.replace_all(r"(\d{3})\B", "$1,").str.reverse()


def _counted(number: pl.Expr, noun: str) -> pl.Expr:
    return _whole(number) + pl.when(number == 1).then(pl.lit(f" {noun}")).otherwise(
        pl.lit(f" {noun}s")
    )
