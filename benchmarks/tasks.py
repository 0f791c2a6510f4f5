"""The tasks: what a model is given, and the answers that it is scored on.

A task's tables are `train`, `answers`, and where it has them `history` (of the users who are asked
about, in the place of their training events), `pairs` (to estimate), `items` and `users`.
"""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

import sources
from scoring import score_estimates, score_lists
from sources import ROOT, table

FOLDER = ROOT / "build" / "tasks"
RETAIL_END, CDNOW_END = datetime(2011, 9, 9), datetime(1997, 10, 1)
LISTS_OF_20 = ("gowalla-top", "amazon-cds-top", "diginetica-next", "tmall-next")
Tables = dict[str, pl.DataFrame]


def task(name: str) -> Path:
    """The folder with a task's tables, which are written on first use.

    `NAME/validation` is the same kind of task, cut from the training events of `NAME`.
    """
    folder = FOLDER / name
    if not (folder / "answers.parquet").exists():
        whole, _, part = name.partition("/")
        tables = _validation(whole) if part else TASKS[name]()
        folder.mkdir(parents=True, exist_ok=True)
        for kind in sorted(tables, key=lambda kind: kind == "answers"):
            tables[kind].write_parquet(folder / f"{kind}.parquet")
    return folder


def goal_of(name: str) -> str:
    kind = name.partition("/")[0].rpartition("-")[2]
    return {"rating": "rating", "next": "next", "basket": "next"}.get(kind, "top")


def cutoff_of(name: str) -> int:
    return 20 if name.startswith(LISTS_OF_20) else 10


def score(name: str, result: pl.DataFrame | Path, users: pl.Series | None = None) -> dict:
    """The figures of lists (user, item, rank) or estimates, for all users or for these."""
    answers = pl.read_parquet(task(name) / "answers.parquet")
    if users is not None:
        answers = answers.filter(pl.col("user").is_in(users.implode()))
    result = pl.read_parquet(result) if isinstance(result, Path) else result
    result = result.cast({key: pl.String for key in ("user", "item") if key in result})
    if "rank" in result:
        figures = score_lists(answers, result, cutoff_of(name))
    else:
        figures = score_estimates(answers, result)
    return {metric: round(value, 4) for metric, value in figures.items()}


def _validation(name: str) -> Tables:
    train = pl.read_parquet(task(name) / "train.parquet")
    if goal_of(name) == "next":
        return _last_item(train)
    parts = _at_random(train, 0.12, seed=1)
    return _ratings(*parts) if goal_of(name) == "rating" else _lists(*parts)


def _at_random(events: pl.DataFrame, share: float, seed: int = 0) -> list[pl.DataFrame]:
    # NumPy promises that this generator's numbers never change.
    draws = np.random.RandomState(seed).random_sample(len(events))
    return [events.filter(draws >= share), events.filter(draws < share)]


def _ratings(train: pl.DataFrame, test: pl.DataFrame) -> Tables:
    return {"train": train, "pairs": test.drop("rating"), "answers": test}


def _lists(train: pl.DataFrame, test: pl.DataFrame) -> Tables:
    return {"train": train, "answers": test.select("user", "item").unique(maintain_order=True)}


def _last_item(events: pl.DataFrame) -> Tables:
    """The rows are in the order of time."""
    is_last = events["user"].is_last_distinct()
    return _lists(events.filter(~is_last), events.filter(is_last))


def _in_time(events: pl.DataFrame) -> pl.DataFrame:
    """Ties stay in the file's order."""
    events = events.select("user", "item", pl.col("timestamp").cast(pl.Int64))
    return events.sort("timestamp", maintain_order=True)


def _published(archive: str) -> list[pl.DataFrame]:
    return [table(archive, "train.csv"), table(archive, "test.csv")]


def _sessions(train: pl.DataFrame, test: pl.DataFrame) -> Tables:
    """The test's sessions are new ones, and each ends with its answer."""
    train, test = (
        part.select((prefix + pl.col("session")).alias("user"), "item")
        for prefix, part in (("s", train), ("q", test))
    )
    asked = _last_item(test)
    return asked | {"train": train, "history": asked["train"]}


def _beauty_standard() -> Tables:
    """The papers keep the item before the last for validation, so it is known but not learned."""
    asked = _last_item(table("beauty-standard.csv.gz"))
    return asked | {"train": _last_item(asked["train"])["train"], "history": asked["train"]}


def _tafeng() -> Tables:
    """`future` has everyone's last basket, which for the test's users is the answer."""
    history, future, users = (
        table("tafeng.zip", f"{name}.csv") for name in ("history", "future", "test_users")
    )
    is_asked = future["user"].is_in(users["user"].implode())
    train = pl.concat([history, future.filter(~is_asked)])
    train = train.sort(pl.col("user", "basket").cast(pl.Int64), maintain_order=True)
    order = pl.concat_str("user", "basket", separator="-")
    return _lists(train.select("user", "item", order=order), future.filter(is_asked))


def _ml_100k() -> Tables:
    parts = (sources.movielens_ratings("ml-100k", f"u1.{part}", "\t") for part in ("base", "test"))
    return _ratings(*parts) | sources.ml_100k_tables()


def _around(lines: pl.DataFrame, end: datetime, days: int) -> list[pl.DataFrame]:
    """The lines before `end`, and those of the same customers in so many days from then on."""
    past = lines.filter(pl.col("timestamp") < end)
    next_days = lines.filter(
        pl.col("timestamp") >= end, pl.col("timestamp") < end + timedelta(days)
    )
    return [past, next_days.filter(pl.col("user").is_in(past["user"].implode()))]


def _retail_lists(repeats: bool) -> Tables:
    past, future = _around(sources.online_retail(), RETAIL_END, 30)
    future = future if repeats else future.join(past, ["user", "item"], "anti")
    items = past.group_by("item").agg(pl.last("title")).sort("item")
    return _lists(past.drop("title"), future) | {"items": items}


def _value(lines: pl.DataFrame, end: datetime, days: int) -> Tables:
    """A purchase is a day with one."""
    past, future = _around(lines, end, days)
    sums = future.group_by("user").agg(
        pl.col("timestamp").dt.truncate("1d").n_unique().alias("purchases"),
        pl.col("price").dot("quantity").alias("spend"),
    )
    answers = past.select("user").unique().join(sums, "user", "left").fill_null(0)
    return {"train": past.drop("title", strict=False), "answers": answers}


def _retail_churn() -> Tables:
    tables = _value(sources.online_retail(), RETAIL_END, 90)
    return tables | {"answers": tables["answers"].select("user", churned=pl.col("purchases") == 0)}


TASKS = {
    "gowalla-top": lambda: _lists(*_published("gowalla.zip")),
    "amazon-cds-top": lambda: _lists(*_published("amazon-cds.zip")),
    "ml-1m-top": lambda: _lists(*_at_random(sources.ml_1m()["user", "item"], 0.2)),
    "retail-new": lambda: _retail_lists(repeats=False),
    "retail-all": lambda: _retail_lists(repeats=True),
    "ml-1m-next": lambda: _last_item(_in_time(sources.ml_1m())),
    "beauty-next": lambda: _last_item(_in_time(table("amazon-beauty.csv.gz"))),
    "beauty-standard-next": _beauty_standard,
    "diginetica-next": lambda: _sessions(*_published("diginetica.zip")),
    "tmall-next": lambda: _sessions(
        *(table(f"tmall-sessions-{part}.csv.gz") for part in ("train", "test"))
    ),
    "tafeng-basket": _tafeng,
    "ml-100k-rating": _ml_100k,
    "ml-1m-rating": lambda: _ratings(*_at_random(sources.ml_1m(), 0.1)),
    "goodreads-rating": lambda: _ratings(*_at_random(sources.goodreads(), 0.2)),
    "retail-churn": _retail_churn,
    "retail-value": lambda: _value(sources.online_retail(), RETAIL_END, 90),
    "cdnow-value": lambda: _value(sources.cdnow(), CDNOW_END, 273),
}
