"""Joins a server's log of what was shown with what its users did next."""

from datetime import timedelta
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from recfw.data.dataset import Dataset
from recfw.data.sales import Sales
from recfw.data.wording import wording_of
from recfw.errors import RecfwError
from recfw.evaluation.significance import LEVEL, Estimate, estimate, holm
from recfw.ingest.loading import load
from recfw.keywords import check_keywords
from recfw.roles.analysis import Findings

LOG_COLUMNS: dict[str, Any] = {
    "time": pl.Float64,
    "user": pl.String,
    "visitor": pl.String,
    "model": pl.String,
    "control": pl.String,
    "share": pl.Float64,
    "items": pl.List(pl.String),
}
SPLIT_LEVEL = 0.001  # of the test for a sample ratio mismatch
EXPORT_LAG = timedelta(days=1)  # a shop may go this long without an order
time, since = pl.col("timestamp"), pl.col("since")


@check_keywords()
def analyze_experiment(
    log: str | PathLike[str], data: Any, *, control: str | None = None
) -> Findings:
    """Clicks, purchases and revenue per user for each model that was served, with 95% intervals.

    A user counts under the model that they first saw, and from that moment on. A click is any event
    but a purchase on an item that they had been shown. Every order counts, net of returns.

    Args:
        log: The file that `recfw serve --log` wrote.
        data: The events, as a data set or anything that `load` reads.
        control: The model to compare the others with. By default, the one that `serve` named first.
    """
    events = load(data)
    events.require(["timestamp"], "An experiment")
    shown = _read_log(log, events)
    users = shown.group_by("user", maintain_order=True).agg(
        pl.first("model", "share", "since"), models=pl.col("model").n_unique()
    )
    outcomes = _outcomes(users, shown, events)
    arms = (
        users.group_by("model")
        .agg(pl.last("share"), users=pl.len())
        .sort(-pl.col("share"), "model")
    )
    names = arms["model"].to_list()
    named_first = shown["control"][-1]
    control = control or (named_first if named_first in names else names[0])
    if control not in names:
        raise RecfwError(f"The log has no model {control!r}; it has {', '.join(names)}.")
    metrics = [name for name in outcomes.columns if name not in users.columns]
    if not outcomes.select(metrics).to_numpy().any():
        raise RecfwError(
            f"No click or order in the data follows these lists, which start on "
            f"{shown['since'][0]:%Y-%m-%d}; import the orders since then, or give the stored set "
            "that has the server's events, which for a model from a file is `live`."
        )
    means = {
        (name, metric): estimate(outcomes.filter(model=name)[metric].to_numpy()[None, None])
        for name in names
        for metric in metrics
    }
    sizes = dict(arms["model", "users"].rows())
    per_user = pl.DataFrame(
        [
            (name, sizes[name], metric, own.mean, *own.interval)
            for (name, metric), own in means.items()
        ],
        ["model", "users", "metric", "per user", "low", "high"],
        orient="row",
    )
    frames, notes, p_split = {"Per user": per_user}, [], _split_check(arms)
    if p_split < SPLIT_LEVEL:
        notes.append(
            f"The users are not split as planned (p = {p_split:.1g}), so do not trust these "
            "results: look for lost log lines, bots, or a change of --split."
        )
    elif len(names) > 1:
        notes.append("The users are split as planned.")
    notes += _gaps(outcomes, events)
    if crossed := (users["models"] > 1).sum():
        notes.append(f"{crossed:,} users saw several models, and count under their first.")
    if len(names) > 1:
        observed = {key: own for key, own in means.items() if (outcomes[key[1]] != 0).any()}
        frames[f"Against {control}"] = tests = _tests(observed, control)
        notes += _verdicts(tests, control)
    values = {f"{name}.{metric}": own.mean for (name, metric), own in means.items()}
    return Findings(frames, values | {"split_p": p_split}, notes)


def _read_log(log: str | PathLike[str], events: Dataset) -> pl.DataFrame:
    """A visitor who signed in is that user throughout."""
    try:
        with Path(log).open("rb") as file:  # a crash may have cut a line short
            whole = b"".join(line for line in file if line.rstrip().endswith(b"]}"))
        rows = pl.read_ndjson(whole or b"{}", schema=LOG_COLUMNS).drop_nulls(
            ["time", "user", "model"]
        )
    except (pl.exceptions.PolarsError, OSError) as error:
        raise RecfwError(f"{log} is no log of `recfw serve --log`: {error}") from error
    if rows.is_empty():
        raise RecfwError(f"{log} holds no list for a named user or visitor.")
    links = rows.drop_nulls("visitor").unique("visitor", keep="last")
    rows = rows.with_columns(
        events.users.normalize_ids(rows["user"].replace(links["visitor"], links["user"]))
    )
    return rows.with_columns(
        since=(pl.col("time") * 1e6).cast(pl.Int64).cast(pl.Datetime("us"))
    ).sort(since)


def _outcomes(users: pl.DataFrame, shown: pl.DataFrame, events: Dataset) -> pl.DataFrame:
    words, ids = wording_of(events), events.users.ids
    listed = (
        shown.select("user", since, item="items")
        .explode("item")
        .group_by("user", "item")
        .agg(since.min())
    )
    others = events.frame().filter(~events.bought) if words.is_shop else events.frame()
    parts = {
        "clicks": others.join(listed, ["user", "item"])
        .filter(time >= since)
        .select("user", time, value=1.0)
    }
    if words.is_shop:
        sales = Sales.of(events)
        orders = sales.orders.filter(pl.col("lines") > 0)
        orders = orders.with_columns(ids[orders["user"]])
        parts["purchases"] = orders.select("user", time, value=1.0)
        if words.has_money:
            parts["revenue"] = orders.select("user", time, "value")
    for name, rows in parts.items():
        later = (
            rows.join(users, "user")
            .filter(time >= since)
            .group_by("user")
            .agg(pl.sum("value").alias(name))
        )
        users = users.join(later, "user", "left", maintain_order="left").with_columns(
            pl.col(name).fill_null(0)
        )
    return users


def _gaps(outcomes: pl.DataFrame, events: Dataset) -> list[str]:
    """Notes on what the data seems to lack."""
    notes = []
    if not outcomes["clicks"].sum():
        notes.append("No click follows these lists; the site can send them to /events.")
    if "purchases" in outcomes:
        last: Any = events.events["timestamp"].filter(events.bought).max()
        if late := len(outcomes.filter(since > pl.lit(last) + EXPORT_LAG)):
            notes.append(
                f"{late:,} of the {len(outcomes):,} users came over a day after the last order in "
                f"the data ({last:%Y-%m-%d}), and count as buying nothing; import the newer orders."
            )
    return notes


def _split_check(arms: pl.DataFrame) -> float:
    """The p-value of a chi-squared test of the numbers of users."""
    from scipy.stats import chi2

    counts, shares = arms["users"].to_numpy(), arms["share"].fill_null(1).to_numpy()
    expected = counts.sum() * shares / shares.sum()
    return float(chi2.sf(((counts - expected) ** 2 / expected).sum(), max(len(arms) - 1, 1)))


def _tests(means: dict[tuple[str, str], Estimate], control: str) -> pl.DataFrame:
    """Welch's tests, with Holm's correction over all of them."""
    rows = []
    for (name, metric), own in means.items():
        if name != control:
            other = means[control, metric]
            variance = own.error**2 + other.error**2
            spread = sum(side.error**4 / max(side.freedom, 1) for side in (own, other))
            freedom = variance**2 / spread if spread and own.freedom and other.freedom else 0
            gap = Estimate(own.mean - other.mean, variance**0.5, freedom)
            lift = gap.mean / other.mean if other.mean else None
            rows.append((name, metric, lift, gap.mean, *gap.interval, gap.p))
    table = pl.DataFrame(
        rows, ["model", "metric", "lift", "difference", "low", "high", "p"], orient="row"
    )
    return table.with_columns(pl.Series("p, corrected", holm(np.array(table["p"]))))


def _verdicts(tests: pl.DataFrame, control: str) -> list[str]:
    clear = tests.filter(pl.col("p, corrected") < LEVEL)
    found = [
        f"{name} has {'' if lift is None else f'{abs(lift):.1%} '}"
        f"{'higher' if gap > 0 else 'lower'} {metric} per user than {control}."
        for name, metric, lift, gap in clear["model", "metric", "lift", "difference"].rows()
    ]
    return found or [
        f"No model differs clearly from {control}; the intervals show how much may hide."
    ]
