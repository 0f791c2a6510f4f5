"""The analysis behind `recfw segments`."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import polars as pl

import recfw
from recfw import Array, Context, Dataset, Findings, option
from recfw.toolkit import titles_of, typical_items
from recfw_retail import migration
from recfw_retail.categories import OTHER, categories_of
from recfw_retail.customers import NEVER_BOUGHT, buyers_of, describe, purchases
from recfw_retail.naming import ARCHETYPES, names_of
from recfw_retail.trends import season, trend_tables

QUARTERS_FROM_DAYS = 300


@dataclass
class Segments:
    """Each customer's segment, each segment's profile, migration between them, and trends.

    On data without timestamps, it gives the segments and their typical items alone.
    """

    plugins: str = option("rfm,kmeans", "A segmenter, after a reducer or alone")
    period: Literal["month", "quarter"] | None = option(
        None, "For migration; none to suit the data"
    )
    memory: float | None = option(
        None, "Days of history that decide a segment; none for all", least=1
    )
    options: dict[str, Any] = field(default_factory=dict)

    def run(self, data: Dataset, context: Context) -> Findings:
        buyers = buyers_of(data, data.has_purchases)
        visitors = data.users.ids[np.setdiff1d(data.active_users, buyers)]
        if visitors.is_empty():
            return self._findings(data, context)
        findings = self._findings(data.of_users(buyers), context)
        others = visitors.to_frame().with_columns(segment=pl.lit(NEVER_BOUGHT))
        findings.frames["Customers"] = pl.concat(
            [findings.frames["Customers"], others], how="diagonal"
        )
        findings.notes.append(
            f"{len(visitors):,} visitors never bought, and are in none of the tables."
        )
        return findings

    def _findings(self, data: Dataset, context: Context) -> Findings:
        if self.memory is not None:
            data.require(["timestamp"], "segments.memory")
        recent = migration.remembered(data, data.end, self.memory)
        context.progress(f"fitting {self.plugins}")
        segmenter = recfw.fit_segmenter(self.plugins, self.options, recent, context)
        labels = segmenter.assign(recent.queries(data.active_users))
        users = data.users.ids[data.active_users]
        own_names = getattr(segmenter, "names", None)
        if "timestamp" not in data.events:
            names = {label: f"segment {label + 1}" for label in np.unique(labels).tolist()} | {
                -1: "unassigned"
            }
            customers = pl.DataFrame({"user": users, "segment": [names[label] for label in labels]})
            sizes = _sizes(customers, labels, data)
            return Findings(
                {"Customers": customers, "Segments": sizes},
                notes=context.notes,
                per_user="Customers",
            )

        queries = data.queries()
        lines = purchases(queries, data.has_purchases)
        lines = lines.with_columns(categories_of(data).gather(lines["item"]))
        customers = describe(queries, lines, data.refunds())
        named = names_of(customers, labels, _seasonal(lines, len(customers)))
        if own_names:
            named |= {label: (name, "") for label, name in enumerate(own_names)}
        order = [kind.name for kind in ARCHETYPES]
        ranked = sorted(
            named, key=lambda label: (label < 0, [*order, named[label][0]].index(named[label][0]))
        )
        names = {label: named[label][0] for label in ranked}
        customers = customers.select(
            "user", pl.Series("segment", labels).replace_strict(names), pl.exclude("user")
        )
        profiles = _profiles(customers, lines, list(names.values()))
        advice = pl.col("segment").replace_strict(dict(named.values())).alias("what to do")
        sizes = profiles.select("segment", "revenue share").join(
            _sizes(customers, labels, data), "segment", maintain_order="left"
        )
        frames = {
            "Customers": customers.with_columns(pl.col(pl.Float64).round(2)),
            "Segments": sizes.select(
                "segment", "customers", "share", "revenue share", advice, "typical items"
            ),
            "Profiles (medians; recency and tenure in days)": profiles.drop("revenue share"),
        }

        context.progress("following migration")
        period = self.period or ("quarter" if data.days >= QUARTERS_FROM_DAYS else "month")
        counts, notes, metrics = (
            migration.moves(data, segmenter, period, self.memory),
            context.notes,
            {},
        )
        if len(counts):
            frames[f"Migration by {period}"] = migration.matrix(counts, names)
            spend = dict(profiles.select("segment", "spend").iter_rows())
            metrics = migration.directions(
                counts, {label: spend.get(name, 0.0) for label, name in names.items()}
            )
            notes.append(
                f"From one {period} to the next, {metrics['stay']:.0%} of customers stay, "
                f"{metrics['rise']:.0%} rise to a segment that spends more, "
                f"and {metrics['slide']:.0%} slide."
            )
        else:
            notes.append(f"Migration needs two whole {period}s, and the data is shorter.")
        if "price" not in data.events:
            notes.append("The data has no prices, so spend and revenue count units.")
        return Findings(frames | trend_tables(lines), metrics, notes, per_user="Customers")


def _sizes(customers: pl.DataFrame, labels: Array, data: Dataset) -> pl.DataFrame:
    rows = []
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        typical = titles_of(data, typical_items(data, data.active_users[members]))
        rows.append(
            (
                customers["segment"][int(members[0])],
                len(members),
                len(members) / len(labels),
                "; ".join(typical),
            )
        )
    return pl.DataFrame(rows, ["segment", "customers", "share", "typical items"], orient="row")


def _seasonal(lines: pl.DataFrame, count: int) -> Array:
    span = pl.col("age").max() - pl.col("age").min()
    marked = lines.group_by("row").agg(seasonal=(season.n_unique() == 1) & (span > 270))
    return np.isin(np.arange(count), marked.filter("seasonal")["row"].to_numpy())


def _profiles(customers: pl.DataFrame, lines: pl.DataFrame, order: list[str]) -> pl.DataFrame:
    profiles = customers.group_by("segment").agg(
        pl.col("recency", "tenure", "orders", "spend", "basket").median().round(1),
        pl.col("peak_hour").drop_nulls().mode().min().alias("peak hour"),
        pl.col("weekend").mean().round(2).alias("weekend share"),
        (pl.col("spend").sum() / max(customers["spend"].sum(), 1e-9))
        .round(4)
        .alias("revenue share"),
    )
    bought = lines.with_columns(customers["segment"].gather(lines["row"])).filter(
        pl.col("category") != OTHER
    )
    # The category that stands out: the largest in every segment would be the same one.
    counts, size = bought.group_by("segment", "category").len(), pl.col("len")
    excess = size / size.sum().over("segment") - 0.9 * size.sum().over("category") / size.sum()
    favorite = counts.sort(excess, "category").unique("segment", keep="last")
    favorite = favorite.select("segment", pl.col("category").alias("top category"))
    return profiles.join(favorite, "segment", "left").sort(pl.col("segment").cast(pl.Enum(order)))
