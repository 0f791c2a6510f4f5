"""Turns a log into a data set, and enters every row that does not become an event in the ledger."""

from collections.abc import Iterator
from dataclasses import asdict

import polars as pl

from recfw.data.coding import encode, vocabulary
from recfw.data.dataset import Dataset
from recfw.data.events import COLUMNS
from recfw.data.ledger import MERGED, Ledger
from recfw.data.meanings import names_meaning, require_event, weights_of
from recfw.data.reading import ITEM_FACTS, USER_FACTS, Log, Reading
from recfw.data.vocabulary import text_ids
from recfw.errors import RecfwError

RETURN = "return"
INHERITED = ("columns", "decimal", "date_format", "timezone", "year", "weights")


def clean(log: Log, reading: Reading) -> Dataset:
    users, user = encode(log.rows["user"], "user" in log.caseless)
    items, item = encode(log.rows["item"], "item" in log.caseless)
    rows, notes = _weighed(_typed(log.rows.with_columns(user=user, item=item)), reading)

    rejects = []
    for reason, rule in _rules(rows):
        rows = _reject(rows, rows.select(rule).to_series().fill_null(False), reason, rejects)
    if "rating" in rows and not reading.follows and rows["rating"].min() == rows["rating"].max():
        rows = rows.drop("rating")
        notes.append("The ratings do not vary, so the events count as implicit.")
    if "timestamp" in rows and not rows["timestamp"].is_sorted():
        rows = rows.sort("timestamp", maintain_order=True)
    if "rating" in rows:
        rows = _reject(rows, _superseded(rows), pl.lit(f"{MERGED}: rated again later"), rejects)

    columns = [column for column in COLUMNS if column in rows]
    rejected = pl.concat([rows.clear().with_columns(reason=pl.lit("")), *rejects], how="diagonal")
    rejected = rejected.with_columns(user=_ids(users, rejected["user"]), item=_ids(items, rejected["item"]))
    ledger = Ledger(len(log.rows), notes=(*log.notes, *notes))
    ledger = ledger.rejecting(rejected.sort(c for c in ("file", "line") if c in rejected) if "line" in rejected else rejected)
    if rows.is_empty() and not reading.follows:
        causes = ", ".join(f"{count:,} {reason}" for reason, count in ledger.dropped.items())
        raise RecfwError(f"The data has no usable events ({causes or 'no rows'}); check the source.")

    all_users = vocabulary(users, _facts(rows, users, USER_FACTS), log.users, "user" in log.caseless)
    all_items = vocabulary(items, _facts(rows, items, ITEM_FACTS), log.items, "item" in log.caseless)
    events = rows.select(columns)
    for key, ids, wider in (("user", users, all_users), ("item", items, all_items)):
        if len(wider) > len(ids):
            events = events.with_columns(pl.Series(key, wider.index(ids)[events[key].to_numpy()]))
    settings = {name: value for name, value in asdict(reading).items() if name in INHERITED and value}
    returns = rejected.filter(reason=RETURN).select(columns)
    return Dataset(events, all_users, all_items, returns, ledger, {**log.settled, **settings}).compact()


def _typed(rows: pl.DataFrame) -> pl.DataFrame:
    types = {column: kind for column, kind in COLUMNS.items() if column in rows and column not in ("user", "item")}
    rows = rows.with_columns(text_ids(rows[column], column == "event") for column, kind in types.items() if kind == pl.String)
    return rows.with_columns(pl.col(column).cast(kind) for column, kind in types.items())


def _weighed(rows: pl.DataFrame, reading: Reading) -> tuple[pl.DataFrame, list[str]]:
    if reading.weights and not reading.follows:
        if "event" not in rows:
            raise RecfwError("Weights need an event column; name one with --column event=NAME.")
        for name in reading.weights:
            require_event(rows["event"], name)
    if "event" not in rows or ("weight" in rows and not reading.weights):
        return rows, []
    weights = weights_of(rows["event"], reading.weights)
    weight = pl.col("event").replace_strict(weights, default=1.0, return_dtype=pl.Float64)
    returns = names_meaning(rows["event"], RETURN)
    shown = [f"{name} {value:g}" for name, value in weights.items() if name not in returns]
    return rows.with_columns(weight=weight), [f"Event weights: {', '.join(shown[:12])}."]


def _rules(rows: pl.DataFrame) -> Iterator[tuple[pl.Expr, pl.Expr]]:
    """Reasons to drop a row, each with its test. A row is entered under the first that holds."""
    if "reason" in rows:
        yield pl.col("reason").cast(pl.String), pl.col("reason").is_not_null()
    rules = {
        "anonymous": pl.col("user") < 0,
        "no item": pl.col("item") < 0,
        "no time": pl.col("timestamp").is_null(),
        RETURN: pl.col("quantity") < 0,
        "zero quantity": pl.col("quantity") == 0,
        "negative price": pl.col("price") < 0,
        "no weight": pl.col("weight") <= 0,
    }
    if "event" in rows:
        returned = pl.col("event").is_in(names_meaning(rows["event"], RETURN))
        rules[RETURN] = (returned | rules[RETURN]) if "quantity" in rows else returned
    for reason, rule in rules.items():
        if set(rule.meta.root_names()) <= set(rows.columns):
            yield pl.lit(reason), rule


def _reject(
    rows: pl.DataFrame, mask: pl.Series, reason: pl.Expr, rejects: list[pl.DataFrame]
) -> pl.DataFrame:
    if mask.any():
        rejects.append(rows.filter(mask).with_columns(reason=reason))
        rows = rows.filter(~mask)
    return rows.drop("reason") if "reason" in rows and not reason.meta.is_literal() else rows


def _superseded(rows: pl.DataFrame) -> pl.Series:
    """The ratings of a pair that is rated again later."""
    pair = pl.col("user").cast(pl.Int64) * 2**31 + pl.col("item")
    rated = pl.col("rating").is_not_null()
    return rows.select(rated & ~pl.when(rated).then(pair).is_last_distinct()).to_series()


def _ids(ids: pl.Series, codes: pl.Series) -> pl.Series:
    return ids.extend_constant(None, 1).gather(codes)  # -1 picks the null at the end


def _facts(rows: pl.DataFrame, ids: pl.Series, names: tuple[str, ...]) -> pl.DataFrame | None:
    """The latest value that the log gives for each fact about each id."""
    if not (facts := [name for name in names if name in rows]):
        return None
    latest = rows.group_by(ids.name).agg(pl.col(facts).last(ignore_nulls=True))
    trimmed = pl.col(facts).cast(pl.String).str.strip_chars()
    return latest.with_columns(trimmed, ids.gather(latest[ids.name]))
