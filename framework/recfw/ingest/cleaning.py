"""Turns a log into a data set, and enters every row that does not become an event in the ledger."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from datetime import timedelta

import polars as pl

from recfw.data.arrays import stable_order
from recfw.data.dataset import Dataset
from recfw.data.event_types import event_weights, is_return, names_of_kind, require_event
from recfw.data.events import COLUMNS
from recfw.data.ledger import MERGED, Ledger
from recfw.data.vocabulary import ids_as_text
from recfw.errors import RecfwError, warn
from recfw.ingest.encoding import ALWAYS_BLANK, encode, vocabulary, without_guests
from recfw.ingest.overlap import repeated_rows
from recfw.roles.loader import ITEM_FACTS, USER_FACTS, Log, Reading

RETURN = "return"
WITHDRAWN = ("cancelled", "refunded")
INHERITED = ("columns", "decimal", "date_format", "timezone", "year", "weights")


def clean(log: Log, reading: Reading) -> Dataset:
    with ThreadPoolExecutor() as pool:
        coded = pool.map(lambda key: encode(log.rows[key], key in log.caseless), ("user", "item"))
    (users, user), (items, item) = coded
    if "order" in log.rows or "price" in log.rows:
        user = without_guests(users, user)
    rows, notes = _weighed(_typed(log.rows.with_columns(user=user, item=item)), reading)
    if "rating" in rows and not reading.follows and rows["rating"].min() == rows["rating"].max():
        rows = rows.drop("rating")
        notes.append("The ratings do not vary, so the events count as implicit.")
    rows, rejects = _sift(rows)
    rejects = rejects.with_columns(
        user=_ids(users, rejects["user"]), item=_ids(items, rejects["item"])
    )

    origins = rows.select("file", "line") if {"file", "line"} <= set(rows.columns) else None
    ledger = Ledger(len(log.rows), notes=(*log.notes, *notes), origins=origins).rejecting(rejects)
    if rows.is_empty() and not reading.follows:
        causes = ", ".join(f"{count:,} {reason}" for reason, count in ledger.dropped.items())
        raise RecfwError(
            f"The data has no usable events ({causes or 'no rows'}); check the source."
        )

    if "timestamp" in rows and len(rows) > 100:
        first, usual, last = rows["timestamp"].gather([0, len(rows) * 995 // 1000 - 1, -1])
        if last - usual > max(usual - first, timedelta(90)):
            warn(
                f"Nearly all events end by {usual:%Y-%m-%d}, but a few run to {last:%Y-%m-%d}, "
                "which counts as today; if those are mistyped, see --until."
            )

    columns = [column for column in COLUMNS if column in rows]
    events, sides = rows.select(columns), []
    for ids, facts, table in ((users, USER_FACTS, log.users), (items, ITEM_FACTS, log.items)):
        side = vocabulary(ids, _facts(rows, ids, facts), table, ids.name in log.caseless)
        if len(side) > len(ids):
            events = events.with_columns(
                pl.Series(ids.name, side.index(ids)).gather(rows[ids.name])
            )
        sides.append(side)
    given = {name: value for name, value in asdict(reading).items() if name in INHERITED and value}
    returns = rejects.filter(reason=RETURN).select(columns)
    return Dataset(events, sides[0], sides[1], returns, ledger, {**log.settled, **given}).compact()


def _sift(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The events in time order, and the other rows, each under the first reason that holds."""
    rejects = [rows.clear().with_columns(reason=pl.lit(""))]
    if "reason" in rows:
        rows = _withdrawn(rows)
        rejects.append(rows.drop_nulls("reason"))
        rows = rows.filter(pl.col("reason").is_null()).drop("reason")

    def reject(reason: str, rule: pl.Expr | pl.Series) -> pl.DataFrame:
        if isinstance(rule, pl.Expr) and not set(rule.meta.root_names()) <= set(rows.columns):
            return rows
        mask = rows.select(rule).to_series().fill_null(False)
        if not mask.any():
            return rows
        rejects.append(rows.filter(mask).with_columns(reason=pl.lit(reason)))
        return rows.filter(~mask)

    rows = reject("anonymous", pl.col("user") < 0)
    rows = reject("no item", pl.col("item") < 0)
    rows = reject("no time", pl.col("timestamp").is_null())
    rows = reject(f"{MERGED}: in an earlier export", repeated_rows(rows))
    rows = reject(RETURN, is_return(rows))
    rows = reject("zero quantity", pl.col("quantity") == 0)
    rows = reject("negative price", pl.col("price") < 0)
    rows = reject("no weight", pl.col("weight") <= 0)
    if "timestamp" in rows and not rows["timestamp"].is_sorted():
        rows = rows[stable_order(rows["timestamp"].to_physical().to_numpy())]
    if "rating" in rows:
        rows = reject(f"{MERGED}: rated again later", _superseded(rows))
    return rows, pl.concat(rejects, how="diagonal_relaxed")


def _withdrawn(rows: pl.DataFrame) -> pl.DataFrame:
    """An order that one export reports as cancelled or refunded goes from the others too."""
    if "order" not in rows:
        return rows
    reported = rows.filter(pl.col("reason").is_in(WITHDRAWN)).drop_nulls("order").unique("order")
    reason = pl.col("order").replace_strict(reported["order"], reported["reason"], default=None)
    return rows.with_columns(reason=pl.coalesce("reason", reason))


def _typed(rows: pl.DataFrame) -> pl.DataFrame:
    types = {
        column: kind
        for column, kind in COLUMNS.items()
        if column in rows and column not in ("user", "item")
    }
    rows = rows.with_columns(
        ids_as_text(rows[column], column == "event").replace(ALWAYS_BLANK, None)
        for column, kind in types.items()
        if kind == pl.String
    )
    return rows.with_columns(pl.col(column).cast(kind) for column, kind in types.items())


def _weighed(rows: pl.DataFrame, reading: Reading) -> tuple[pl.DataFrame, list[str]]:
    if reading.weights and not reading.follows:
        if "event" not in rows:
            raise RecfwError("Weights need an event column; name one with --column event=NAME.")
        for name in reading.weights:
            require_event(rows["event"], name)
    if "event" not in rows or ("weight" in rows and not reading.weights):
        return rows, []
    weights = event_weights(rows["event"], reading.weights)
    weight = pl.col("event").replace_strict(weights, default=1.0, return_dtype=pl.Float64)
    returns = names_of_kind(rows["event"], RETURN)
    shown = [f"{name} {value:g}" for name, value in weights.items() if name not in returns]
    return rows.with_columns(weight=weight), [f"Event weights: {', '.join(shown[:12])}."]


def _superseded(rows: pl.DataFrame) -> pl.Series:
    """The ratings of a pair that is rated again later."""
    pair = pl.col("user").cast(pl.Int64) * 2**31 + pl.col("item")
    pairs = rows.select(pl.when(pl.col("rating").is_not_null()).then(pair)).to_series()
    # Few pairs repeat, and a plain sort finds them much faster than hashing every row would.
    ordered = pairs.drop_nulls().to_numpy(writable=True)
    ordered.sort()
    twins = pairs.is_in(pl.Series(ordered[1:][ordered[1:] == ordered[:-1]]).implode()).arg_true()
    earlier = twins.filter(~pairs.gather(twins).is_last_distinct())
    return pl.repeat(False, len(rows), eager=True).scatter(earlier, True)


def _ids(ids: pl.Series, codes: pl.Series) -> pl.Series:
    return ids.extend_constant(None, 1).gather(codes)  # -1 picks the null at the end


def _facts(rows: pl.DataFrame, ids: pl.Series, names: tuple[str, ...]) -> pl.DataFrame | None:
    """The latest value that the log gives for each fact about each id."""
    if not (facts := [name for name in names if name in rows]):
        return None
    latest = rows.group_by(ids.name).agg(pl.col(facts).last(ignore_nulls=True))
    trimmed = pl.col(facts).cast(pl.String).str.strip_chars()
    return latest.with_columns(trimmed, ids.gather(latest[ids.name]))
