"""The report's section on trends."""

import polars as pl

from recfw import Chart, Section
from recfw.toolkit import counted, wording_of
from recfw_retail.summary import Summary
from recfw_retail.trends import BY_CATEGORY, BY_HOUR, BY_MONTH, BY_WEEKDAY, main_column, over_time

WEEKS, YEAR = 4, 364  # whole weeks, so that the weekdays match
MONTHS_FROM_DAYS, WEEKS_FROM_DAYS = 150, 35
NEARLY_WHOLE = 26  # days of a month
LEVEL = 0.05  # a smaller change is none
SHOWN_ROWS, SHOWN_MONTHS = 10, 25


def trends_section(sales: Summary, tables: dict[str, pl.DataFrame]) -> Section:
    words, days = wording_of(sales.data), sales.data.days
    main = main_column(words)
    every, period = (
        ("1mo", "month")
        if days >= MONTHS_FROM_DAYS
        else ("1w", "week")
        if days >= WEEKS_FROM_DAYS
        else ("1d", "day")
    )
    series = over_time(sales, every).with_columns(
        pl.col("from").dt.strftime("%b %Y" if period == "month" else "%-d %b").alias(period)
    )
    title = f"{main.capitalize()} per day" + f", by {period}" * (period != "day")
    charts = [Chart("bars", title, series, period, f"{main} per day", partial="partial")]
    for name, by in ((BY_WEEKDAY, "weekday"), (BY_HOUR, "hour of the day (UTC)")):
        if (table := tables.get(name)) is not None:
            short = table.with_columns(pl.first().cast(pl.String).str.head(3))
            charts.append(
                Chart("bars", f"{main.capitalize()} by {by}", short, table.columns[0], main)
            )
    months = tables[BY_MONTH].with_columns(
        month=pl.when("partial").then(pl.format("{} ({} d)", "month", "days")).otherwise("month")
    )
    months = months.drop("days", "partial", "basket size", strict=False)
    shown = {
        BY_MONTH + f", the last {SHOWN_MONTHS}" * (len(months) > SHOWN_MONTHS): months.tail(
            SHOWN_MONTHS
        )
    }
    shown |= {
        t: table.head(SHOWN_ROWS)
        for t, table in tables.items()
        if t not in (BY_MONTH, BY_WEEKDAY, BY_HOUR)
    }
    terms = {
        "Per day": "A period's total over its days in the data, so that short and partial "
        "periods compare fairly. A hatched bar, or a month with its days in brackets, is partial."
    }
    if BY_CATEGORY in tables:
        terms["Category"] = (
            "The catalog's, or else from the title. An item with several counts in each."
        )
    finding = " ".join(filter(None, [_movement(sales, main), _last_month(tables[BY_MONTH], main)]))
    question = "How are sales moving?" if words.is_shop else "How is activity moving?"
    return Section("Trends", [], charts, shown, 40, finding, question, terms)


def _movement(sales: Summary, main: str) -> str:
    """The last weeks beside those before, and beside a year earlier."""
    days = over_time(sales, "1d").filter(pl.col("from") <= sales.data.end.astype("M8[D]").item())
    length = 7 * min(WEEKS, len(days) // 14)
    if not length:
        return f"With {counted(len(days), 'day')} of data, it is too early to tell."

    def total(ago: int, column: str = main) -> float:
        return float(days[column].slice(len(days) - ago - length, length).sum())

    weeks = counted(length / 7, "week") if length > 7 else "week"
    amount = f"{total(0):z,.0f} in revenue" if main == "revenue" else counted(total(0), main[:-1])
    text = f"The last {weeks} had {amount}, {_change(total(0), total(length))} the {weeks} before"
    if len(days) >= YEAR + length:
        text += f", and {_change(total(0), total(YEAR))} a year earlier"
    if "guests add" in days and total(0, "guests add") > total(0):
        now, before = (total(ago) + total(ago, "guests add") for ago in (0, length))
        text += (
            f". With the guests, who bring more, it was {_change(now, before)} the {weeks} before"
        )
    return text + "."


def _last_month(months: pl.DataFrame, main: str) -> str:
    """A partial month looks like a fall, unless it is taken per day."""
    months = months.filter(pl.col("days") > 0)
    if len(months) < 2 or months["days"][-1] > NEARLY_WHOLE or months["partial"][-2]:
        return ""
    before, last = months[f"{main} per day"][-2:]
    names = months["month"][-2:].str.to_date("%Y-%m").dt.strftime("%B")
    return (
        f"{names[1]} has only {counted(months['days'][-1], 'day')} in the data; per day, it is "
        f"{_change(last, before)} {names[0]}."
    )


def _change(now: float, before: float) -> str:
    if before <= 0 or now < 0:
        return "above" if now > before else "below" if now < before else "level with"
    if abs(change := now / before - 1) < LEVEL:
        return "level with"
    return f"{abs(change):.0%} {'above' if change > 0 else 'below'}"
