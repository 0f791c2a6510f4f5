"""The report's sections on segments and migration."""

from typing import cast

import polars as pl

from recfw import Chart, Section
from recfw.toolkit import Wording, counted, embed_rows, wording_of
from recfw_customers.lifecycle import RETURNED
from recfw_retail.profiles import share_column
from recfw_retail.summary import Summary
from recfw_retail.trends import top_customers

MAP_POINTS, TYPICAL = 3_000, "typical items"
PROFILE_WORDS = {
    "recency": "days silent",
    "tenure": "days known",
    "days": "active days",
    "basket": "items per order",
    "peak hour": "peak hour (UTC)",
}


def segments_section(
    sales: Summary,
    customers: pl.DataFrame,
    sizes: pl.DataFrame,
    profiles: pl.DataFrame | None,
    notes: list[str],
    seed: int,
) -> Section:
    words = wording_of(sales.data)
    people, part = f"{words.person}s", share_column(words)
    what = "the revenue" if words.has_money else f"the {words.act}s"
    sized = sizes.drop_nulls("customers")
    sized = sized.filter(pl.col("segment") != RETURNED) if len(sized) > 1 else sized
    finding = _revenue(sales) if words.has_money else ""
    if len(known := sized.drop_nulls(part)):
        top = known.sort(pl.col(part) - pl.col("share")).row(-1, named=True)
        finding += (
            f" The segment “{top['segment']}” has {top['share']:.0%} of the {people} "
            f"({top['customers']:,}), and brings {top[part]:.0%} of {what}. The top fifth of "
            f"{people} bring {top_customers(sales):.0%}."
        )
    bars = sized.select(
        "segment", pl.col("share").alias(people), pl.col(part).alias(what.removeprefix("the "))
    )
    bars = bars.unpivot(index="segment", variable_name="of", value_name="share")
    charts = [
        Chart(
            "rows",
            f"Each segment's share of {people} and of {what}",
            bars,
            "segment",
            "share",
            color="of",
        ),
        _map(
            sales, customers, cast(pl.Enum, customers.schema["segment"]).categories.to_list(), seed
        ),
    ]
    tables = {"The segments": sizes.rename({"customers": people}).drop(TYPICAL, strict=False)}
    if TYPICAL in sizes:
        tables["What sets each apart"] = sized.select("segment", TYPICAL)
    terms = (
        {"Typical items": f"Those that a segment has far more often than the other {people}."}
        if sales.data.has_items
        else {}
    )
    if profiles is not None:
        tables[f"The typical (median) {words.person} of each"] = profiles.rename(
            PROFILE_WORDS, strict=False
        )
    if words.has_money:
        terms["Revenue"] = (
            "What known customers paid, fees included, less returns and cancellations."
        )
    question = "Where does the revenue come from?" if words.has_money else "Who is most active?"
    return Section("Segments", notes, charts, tables, 10, finding.strip(), question, terms)


def migration_section(
    counts: pl.DataFrame, names: dict[int, str], words: Wording, finding: str, note: str
) -> Section:
    latest = counts.filter(pl.col("end") == pl.col("end").max())
    start, end = (f"{(day := latest[name][0]).day} {day:%b %Y}" for name in ("start", "end"))
    flows = latest.select(
        pl.col("from").replace_strict(names).alias(start),
        pl.col("to").replace_strict(names).alias(end),
        "customers",
    )
    count = int(flows["customers"].sum())
    title = f"The latest step: the {counted(count, words.person)} of {start}"
    chart = Chart("flows", title, flows, start, end, size="customers", labels=list(names.values()))
    return Section("Migration", [note], [chart], {}, 35, finding)


def _revenue(sales: Summary) -> str:
    totals = sales.totals
    returned = f", after {totals['returned']:,.0f} of returns" * bool(totals["returned"])
    guests = f"; guests' orders add {totals['guests']:,.0f}" * bool(totals["guests"])
    orders = counted(totals["orders"], "order")
    return f"Revenue is {totals['revenue']:,.0f} from {orders}{returned}{guests}."


def _map(sales: Summary, customers: pl.DataFrame, order: list[str], seed: int) -> Chart:
    """By recency and spend, or without times by an SVD."""
    words = wording_of(sales.data)
    if is_timed := "recency" in customers:
        x, y = f"days since the last {words.act}", "spend" if words.has_money else f"{words.act}s"
        points = customers.select(
            "segment", pl.col("recency").round().alias(x), pl.col("spend").clip(1).round().alias(y)
        )
        points = points.drop_nulls()
    else:
        x, y = "one taste", "another"
        index = sales.data.users.index(customers["user"])
        customers = customers.filter(index >= 0)  # of data in blocks, those in the sample
        axes = embed_rows(sales.data.seen[index[index >= 0]], 3, seed)
        points = customers.select(
            "segment", pl.Series(x, axes[:, -1]), pl.Series(y, axes[:, axes.shape[1] // 2])
        )
    points = points.sample(min(len(points), MAP_POINTS), seed=seed).cast({"segment": pl.String})
    title = f"A map of the {words.person}s, one dot each" + " (a sample)" * (
        len(customers) > MAP_POINTS
    )
    return Chart("points", title, points, x, y, color="segment", labels=order, log_y=is_timed)
