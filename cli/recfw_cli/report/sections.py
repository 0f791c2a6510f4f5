"""The report's sections on the data and on sample lists, and those of the analyses."""

import numpy as np
import polars as pl

import recfw
from recfw import Chart, Dataset, Findings, Model, Section
from recfw.toolkit import counted, sample_words, wording_of
from recfw_cli.views import sample_users
from recfw_storage.ledgers import Overview

SHOWN_TABLES = ("Totals", "Most popular items")


def scope_of(data: Dataset) -> str:
    words, overview = wording_of(data), Overview.of(whole := data.population)
    parts = [counted(whole.n_active_users, "user" if not data.bought.all() else words.person)]
    parts += [counted(len(whole.active_items), "item")] * data.has_items
    if overview.period:
        parts.append(" to ".join(f"{day.day} {day:%B %Y}" for day in overview.period))
    return " · ".join(parts)


def data_section(data: Dataset) -> Section:
    summary, tables = data.population.summary(), recfw.profile(data)
    others = {"merged with another": summary["merged"], **summary["dropped"]}
    set_aside = ", ".join(f"{reason} ({count:,})" for reason, count in others.items() if count)
    finding = f"Of {summary['read']:,} rows, {summary['kept']:,} are events to learn from."
    if set_aside:
        finding += f" The others, by reason: {set_aside}."
    finding += f" The tables are of {sample_words(data)}." * data.is_sample
    charts = [
        Chart("bars", title, table, table.columns[0], "events")
        for title in ("Ratings", "Event types")
        if (table := tables.get(title)) is not None
    ]
    shown = {title: tables[title] for title in SHOWN_TABLES if title in tables}
    shown["Totals"] = shown["Totals"].filter(
        ~pl.col("figure").str.contains("pair|density|without events")
    )
    shown = {title: table for title, table in shown.items() if len(table)}
    return Section("Data", data.ledger.warnings, charts, shown, 200, finding)


def lists_section(model: Model, seed: int) -> Section:
    users = model.data.users.ids[np.sort(sample_users(model.data, seed))]
    lists, person = model.recommend(users, 5, reasons=True), wording_of(model.data).person
    name = pl.coalesce("title", "item") if "title" in lists else pl.col("item")
    tables = {
        f"For {person} {user}": own.select(name.alias("item"), "reason")
        for (user,), own in lists.group_by("user", maintain_order=True)
    }
    finding = f"This is what the model that was tested would show {counted(len(tables), person)}."
    plugins = model.metadata["choices"].get("plugins") or model.metadata["plugins"]
    notes = [f"Its plugins: {plugins.replace(',', ', ')}."]
    return Section("Sample lists", notes, [], tables, 50, finding)


def analysis_sections(name: str, found: Findings) -> list[Section]:
    """An analysis that lays out no sections gets one, with its notes and tables."""
    return found.sections or [Section(name, found.notes, [], found.summary_tables)]
