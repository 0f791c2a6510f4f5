"""Forecasts beside lifetimes' models, and `due` beside each customer's most frequent items."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

import recfw
from environments import run_peer
from harness import best_of
from sources import path_of
from tasks import score, task

HORIZONS = {"cdnow-value": 273, "retail-value": 90}
DUE_DAYS = 14


def forecasts(name):
    """Our time is for the whole analysis, with its test, intervals and reasons."""
    data, days = recfw.load(task(name) / "train.parquet"), HORIZONS[name]
    seconds, found = best_of(
        3, lambda: recfw.analyze("engagement", replace(data), {"horizon": days})
    )
    results = {"`engagement`": (seconds, score(name, found.frames["Customers"]))}
    for model in ("ParetoNBDFitter", "BetaGeoFitter", "ModifiedBetaGeoFitter"):
        seconds, result = run_peer("lifetimes", "forecast", name, model=model, days=days)
        results[f"lifetimes' {model}"] = seconds, score(name, result)
    for model, (seconds, figures) in results.items():
        yield {
            "Task and model": f"{name}, {model}",
            "RMSE, purchases": figures["rmse_purchases"],
            "RMSE, spend": figures["rmse_spend"],
            "Total over true, purchases": round(figures["total_purchases"], 2),
            "Seconds": float(f"{seconds:.2g}"),
        }


def due(file):
    """The last two weeks are held out. Everyone who bought in them and before is judged."""
    data = recfw.load(path_of(file))
    cutoff = (data.end.astype("M8[D]") - np.timedelta64(DUE_DAYS - 1, "D")).astype("M8[us]")
    past, products = data.before(cutoff), ~pl.col("item").is_in(data.items.ids[data.fees].implode())
    earlier, later = past.frame().filter(products), data.frame().slice(len(past)).filter(products)
    truth = later.select("user", "item").unique().join(earlier, "user", "semi")
    counts = earlier.group_by("user", "item").agg(
        days=pl.col("timestamp").dt.date().n_unique(), last=pl.max("timestamp")
    )
    frequent = counts.sort("days", "last", "item", descending=True).group_by("user").head(10)
    row = {"Data": file.partition(".")[0], "Customers": truth["user"].n_unique()}
    for title, lists in (
        ("`due`", recfw.analyze("due", past).frames["Due"]),
        ("Most frequent", frequent),
    ):
        hits = truth.join(lists.select("user", "item", hit=1), ["user", "item"], "left").fill_null(
            0
        )
        users = hits.group_by("user").agg(precision=pl.sum("hit") / 10, recall=pl.mean("hit"))
        row |= {f"{title}, {name}": users[name].mean() for name in ("precision", "recall")}
    yield row


def forecast_jobs():
    return {name: partial(forecasts, name) for name in HORIZONS}


def due_jobs():
    return {file: partial(due, file) for file in ("coop100.parquet", "online-retail.csv.gz")}
