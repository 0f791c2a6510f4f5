"""The analysis behind `recfw segments`."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
import polars as pl

import recfw
from recfw import (
    Array,
    Capabilities,
    Context,
    Dataset,
    Findings,
    RecfwError,
    Section,
    Sparse,
    option,
)
from recfw.toolkit import Sales, counted, wording_of
from recfw_customers.forecaster import forecaster_for, horizon_option
from recfw_customers.today import until_last_order
from recfw_retail import BY_HABITS, migration, profiles
from recfw_retail.assignment import Assignment, only_buyers, recent_events
from recfw_retail.segment_sections import migration_section, segments_section
from recfw_retail.summary import Summary, category_members, sums_of
from recfw_retail.trend_section import trends_section
from recfw_retail.trends import trend_tables

QUARTERS_FROM_DAYS = 300


@dataclass
class Segments:
    """Each customer's segment, each segment's profile, migration between them, and trends.

    By default the segments are those of `engagement`, which follow from facts and a forecast. On
    data without timestamps, it gives clusters and their typical items alone.
    """

    plugins: str | None = option(
        None, "A segmenter, after a reducer or alone; none to suit the data"
    )
    period: Literal["month", "quarter"] | None = option(
        None, "For migration; none to suit the data"
    )
    horizon: float | None = horizon_option()
    memory: float | None = option(
        None, "Days of history that decide a cluster; none for all", least=1
    )
    options: dict[str, Any] = field(default_factory=dict)
    names: tuple[str, ...] = option(
        (), "The kinds of customer to name clusters after; none for all"
    )

    in_report: ClassVar = True
    learns_in_blocks: ClassVar = True

    def run(self, data: Dataset, context: Context) -> Findings:
        sales = Sales.of(data := until_last_order(data))
        assignment = self._assignment(sales, context)
        context.progress("describing the customers")
        period = self.period or ("quarter" if data.days >= QUARTERS_FROM_DAYS else "month")
        ends = migration.period_ends(data, period) if "timestamp" in data.events else None
        work = partial(_describe, assignment, ends, category_members(data))
        described, files, by_item, moves, sums = zip(*sales.by_block(work), strict=True)
        del sales, work
        customers, summary = pl.concat(described), Summary.joined(data, sums)
        counts = sum(by_item[1:], by_item[0]).toarray()
        sizes = profiles.sizes(summary, customers, counts, assignment)
        frames = {"Customers": pl.concat(files), "Segments": sizes}
        notes = list(context.notes)
        if visitors := (frames["Customers"]["segment"] == profiles.NEVER_BOUGHT).sum():
            notes.append(f"{visitors:,} visitors never bought, and are in none of the tables.")
        if "timestamp" not in data.events:
            section = segments_section(summary, customers, sizes, None, notes, context.seed)
            missing = Section(
                "Trends", finding="Trends need times, and the data has none.", position=40
            )
            return Findings(frames, {}, notes, "Customers", [section, missing])
        typical, trends = profiles.profiles(data, customers, counts), trend_tables(summary)
        ranks = assignment.ranks or dict(typical["segment", "recency"].rows())
        moved = _migration(data, migration.joined(moves), period, assignment, ranks)
        sections = [
            segments_section(summary, customers, sizes, typical, notes, context.seed),
            *moved.sections,
            trends_section(summary, trends),
        ]
        frames |= (
            {"Profiles (medians; recency and tenure in days)": typical} | moved.frames | trends
        )
        return Findings(frames, moved.metrics, notes + moved.notes, "Customers", sections)

    def _assignment(self, sales: Sales, context: Context) -> Assignment:
        data = sales.data
        if self.memory is not None:
            data.require(["timestamp"], "segments.memory")
        plugins = self.plugins or recfw.registry().hook.recfw_default_segmenter(data=data)
        if plugins == BY_HABITS and not (self.plugins or self.options or self.memory or self.names):
            context.progress("forecasting")
            try:
                history, forecaster = forecaster_for(sales, self.horizon, context.seed)
            except RecfwError as error:
                context.notes.append(f"These segments are clusters, without a forecast. {error}")
            else:
                return Assignment.by_lifecycle(
                    data, history.for_blocks(sales, context.seed), forecaster
                )
        context.progress(f"fitting {plugins}")
        buyers = only_buyers(data)
        recent = recent_events(buyers, buyers.end, self.memory)
        segmenter = recfw.fit_segmenter(plugins, self.options, recent, context)
        found, labels = Assignment.by_segmenter(data, segmenter, self.memory)
        customers = profiles.customer_facts(sales, labels).filter(pl.col("orders") > 0)
        if (
            "timestamp" not in data.events
            or Capabilities(segmenter).segment_names
            or customers.is_empty()
        ):
            return found
        return found.named_after_archetypes(customers, self.names)


def _describe(
    assignment: Assignment, ends: Array | None, categories: Sparse | None, sales: Sales
) -> tuple[Any, ...]:
    """A block's customers, its rows of the file, its items by segment, its moves and its sums."""
    labels_at = assignment.labeler(sales)
    customers = profiles.with_segments(profiles.customer_facts(sales, labels_at(None)), assignment)
    return (
        customers.drop("index", "seasonal", strict=False),
        profiles.customer_file(sales, customers),
        profiles.item_counts(sales.data, customers),
        None if ends is None else migration.moves(labels_at, ends),
        sums_of(sales, categories),
    )


def _migration(
    data: Dataset,
    counts: pl.DataFrame,
    period: str,
    assignment: Assignment,
    ranks: dict[str, float],
) -> Findings:
    words = wording_of(data)
    if counts.is_empty():
        note = f"Migration needs two whole {period}s, and the data is shorter."
        return Findings(
            {}, notes=[note], sections=[Section("Migration", finding=note, position=35)]
        )
    by_label = {label: ranks.get(name, np.inf) for label, name in assignment.names.items()}
    shares = migration.directions(counts, by_label)
    finding = (
        f"From one {period} to the next, {shares['stay']:.0%} of {words.person}s stay in their "
        f"segment, {shares['rise']:.0%} rise to a more active one, "
        f"and {shares['slide']:.0%} slide."
    )
    note = (
        f"That counts the moves of {counted(counts['end'].n_unique(), period)} together, from "
        f"{counts['start'][0]} to {counts['end'][-1]}."
    )
    title, matrix = f"Migration by {period}", migration.matrix(counts, assignment.names)
    section = migration_section(counts, assignment.names, words, finding, note)
    return Findings({title: matrix}, shares, [finding, note], sections=[section])
