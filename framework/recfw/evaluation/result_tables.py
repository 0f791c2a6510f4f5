"""Lists and rating estimates as tables with the original ids, from a file or from any model."""

import re
import warnings
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import polars as pl

from recfw.data.arrays import Array
from recfw.data.dataset import Dataset
from recfw.errors import RecfwError, RecfwWarning, first_few
from recfw.evaluation.outputs import FixedOutputs
from recfw.evaluation.testset import TestUsers
from recfw.ingest.sources import read_rows
from recfw.model.model import Model
from recfw.roles.evaluator import Lists, Predictions
from recfw.roles.loader import Reading
from recfw.roles.splitter import Split
from recfw.scoring.selection import TopK

# A loader finds and parses only canonical columns, so these travel under the names of others.
CARRIERS = {"quantity": "rank", "rating": "score", "price": "prediction"}
TREC_LINE = rb"\s*\S+\s+(Q0|0)\s+\S+\s+\d+\s+\S+\s+\S+\s*"


class ResultTables(NamedTuple):
    """`lists` has user and item, best first, and maybe source. `estimates` has prediction too."""

    lists: pl.DataFrame | None
    estimates: pl.DataFrame | None


@dataclass(frozen=True)
class TableOutputs:
    """The `Outputs` that some tables hold. `train` must know all of their items."""

    tables: ResultTables
    train: Dataset

    def lists(self, users: TestUsers, k: int) -> tuple[Lists, Array] | None:
        if (table := self.tables.lists) is None:
            return None
        rows = (
            users.ids.to_frame("user")
            .with_row_index("row")
            .join(table, "user", maintain_order="right")
        )
        rows = rows.with_columns(place=pl.int_range(pl.len()).over("row")).filter(
            pl.col("place") < k
        )
        top, cells = TopK.empty(len(users), k), (rows["row"].to_numpy(), rows["place"].to_numpy())
        top.column[cells] = self.train.items.index(rows["item"])
        top.scored[cells] = (rows["source"] != "fallback").to_numpy() if "source" in rows else True
        return FixedOutputs(self.train, top).lists(users, k)

    def predictions(self, users: TestUsers) -> tuple[Predictions, Array] | None:
        if (table := self.tables.estimates) is None:
            return None
        asked = pl.DataFrame({"user": users.ids[users.pairs.query], "item": users.pairs.item})
        table = table.with_columns(item=self.train.items.index(table["item"])).filter(
            pl.col("item") >= 0
        )
        found = asked.join(table, ["user", "item"], "left", maintain_order="left")
        return FixedOutputs(self.train, estimates=found["prediction"].to_numpy()).predictions(users)


def read_results(source: Any, train: Dataset) -> ResultTables:
    """From a TREC run, or from any table of users and items that `load` reads."""
    rows = _read_trec(Path(source)) if _is_trec(source) else _read_table(source)
    rows = rows.with_columns(
        user=train.users.normalize_ids(rows["user"]), item=train.items.normalize_ids(rows["item"])
    ).drop_nulls(["user", "item"])
    if "prediction" in rows:
        if not rows["prediction"].count():
            raise RecfwError(f"{source} has no value in its column prediction; check the export.")
        return ResultTables(
            None, rows.select("user", "item", "prediction").unique(["user", "item"], keep="last")
        )
    if "rank" in rows or "score" in rows:
        rows = rows.sort(
            "rank" if "rank" in rows else -pl.col("score"), maintain_order=True, nulls_last=True
        )
    return ResultTables(rows.select("user", "item").unique(maintain_order=True), None)


def model_results(model: Model, part: Split, k: int) -> ResultTables:
    """A model's lists for the test users, and its estimates of the test ratings."""
    history, test = None if part.history is None else part.history.frame(), part.test.frame()
    with warnings.catch_warnings(action="ignore", category=RecfwWarning):  # of unknown users
        lists = model.recommend(test["user"], k, history=history).select("user", "item", "source")
        estimates = model.predict(test, history=history) if model.can_predict else None
    return ResultTables(lists, None if estimates is None else estimates.unique(["user", "item"]))


def with_items(train: Dataset, tables: ResultTables) -> Dataset:
    """The training set with the tables' items in its catalog."""
    ids = pl.concat(table["item"] for table in tables if table is not None).unique()
    return train.with_catalog(train.items.with_ids(ids))


def _read_table(source: Any) -> pl.DataFrame:
    rows = read_rows(source, Reading(CARRIERS, preset="none", table_kind="results", inherits=True))
    if "reason" in rows and len(bad := rows.drop_nulls("reason")):
        reasons = bad["reason"].cast(pl.String).str.replace_many(CARRIERS)
        places = [f" on line {line}" for line in bad["line"]] if "line" in bad else [""] * len(bad)
        named = first_few(reason + place for reason, place in zip(reasons, places, strict=True))
        raise RecfwError(f"{source} has rows that cannot be read ({named}); repair them.")
    return rows.rename(CARRIERS, strict=False)


def _is_trec(source: Any) -> bool:
    if not isinstance(source, str | PathLike) or not Path(source).is_file():
        return False
    with Path(source).open("rb") as file:
        return bool(re.fullmatch(TREC_LINE, (file.read(10_000).splitlines() or [b""])[0]))


def _read_trec(path: Path) -> pl.DataFrame:
    """As in trec_eval, the score decides the order and the rank is ignored."""
    try:
        lines = [line.split() for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
        rows = [
            (unquote(user), unquote(item), float(score)) for user, _, item, _, score, _ in lines
        ]
    except ValueError as error:
        raise RecfwError(
            f"{path} starts as a TREC run, but has a line that is not `user Q0 item rank score "
            "name` in UTF-8; repair it."
        ) from error
    return pl.DataFrame(rows, ["user", "item", "score"], orient="row")
