"""What one list costs: as the catalog grows, and for a request's history beside a stored user's."""

from functools import partial

import polars as pl

import recfw
from harness import best_of
from tasks import task

USERS, EVENTS, CATALOGS = 20_000, 30, (2_000, 200_000)
COMBINED = [
    "item-knn,rp3beta",
    "ials,popular",
    "item-knn,ials,trending",
    "item-knn,rp3beta,rerank",
    "item-knn,ials,trending,rerank",
    "ease,ials,transitions,rerank(learner=network)",
]
SINGLE = [
    "popular",
    "item-knn",
    "ease",
    "ials",
    "bpr",
    "hdbscan,rsvd,pearson",
    "ease,ials,trending,rerank",
]
CALLS = 100


def by_catalog(plugins):
    row, times = {"Plugins": f"`{plugins}`"}, []
    for items in CATALOGS:
        sizes = {"users": USERS, "items": items, "events": EVENTS, "kind": "purchases"}
        data = recfw.load("synthetic", options={f"synthetic.{k}": v for k, v in sizes.items()})
        times.append(best_of(3, recfw.Pipeline(plugins).fit(data).recommend)[0] / USERS)
        row[f"µs per user, {items:,} items"] = round(times[-1] * 1e6)
    yield row | {"Ratio": round(times[1] / times[0], 2)}


def with_reasons(name):
    model = recfw.Pipeline("auto", {"auto.effort": "quick"}).fit(task(name) / "train.parquet")
    plain, explained = (best_of(2, partial(model.recommend, reasons=r))[0] for r in (False, True))
    yield {
        "Task": name,
        "Lists, seconds": round(plain, 2),
        "With reasons": round(explained, 2),
        "Ratio": round(explained / plain, 2),
    }


def by_history(plugins):
    model = recfw.Pipeline(plugins).fit(task("retail-new") / "train.parquet")
    # The stored user has three events too, so the two differ only in where the history comes from.
    events = model.data.frame().filter(pl.len().over("user") == 3).sort("user").head(3)
    requests = {
        "Stored user": {"users": events["user"][0]},
        "List of ids": {"history": events["item"].to_list()},
        "Frame with times": {"history": events.select("item", "timestamp", user=pl.lit("new"))},
    }
    times = {
        f"{name}, ms": round(best_of(5, partial(repeat, model, request))[0] / CALLS * 1e3, 2)
        for name, request in requests.items()
    }
    stored, *given = times.values()
    yield {"Plugins": f"`{plugins}`", **times, "Ratio": round(max(given) / stored, 2)}


def repeat(model, request):
    for _ in range(CALLS):
        model.recommend(**request)


def catalog_jobs():
    return {plugins: partial(by_catalog, plugins) for plugins in COMBINED}


def history_jobs():
    return {plugins: partial(by_history, plugins) for plugins in SINGLE}


def reason_jobs():
    return {name: partial(with_reasons, name) for name in ("retail-new", "gowalla-top")}
