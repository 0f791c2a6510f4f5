"""The report's charts. Plotly reads tags in labels, so users' text is escaped on the way in."""

from html import escape
from typing import Any

import plotly.graph_objects as go
import polars as pl
from plotly.colors import hex_to_rgb

COLORS = ["#2a6f97", "#e07a1f", "#4c9a5f", "#9467bd", "#c8443c", "#7f7f7f", "#b79a17", "#17a2b8"]
Figure = Any


def _color(number: int, opacity: float = 1) -> str:
    return "rgba({}, {}, {}, {})".format(*hex_to_rgb(COLORS[number % len(COLORS)]), opacity)


def _figure(traces: list[Any], title: str, x: str = "", y: str = "", **layout: Any) -> Figure:
    figure = go.Figure(traces)
    margin = {"l": 10, "r": 10, "t": 45, "b": 10}
    figure.update_layout(
        template="simple_white", title=title, margin=margin, height=360, colorway=COLORS
    )
    return figure.update_layout(xaxis_title=x, yaxis_title=y).update_layout(**layout)


def bars(table: pl.DataFrame, x: str, y: str, title: str) -> Figure:
    labels = [escape(str(label), quote=False) for label in table[x]]
    return _figure([go.Bar(x=labels, y=table[y].to_list())], title, y=y, xaxis_type="category")


def intervals(results: pl.DataFrame) -> Figure:
    metric = results.columns[1]
    known = results.drop_nulls("low").reverse()
    errors = {
        "array": (known["high"] - known[metric]).to_list(),
        "arrayminus": (known[metric] - known["low"]).to_list(),
    }
    names = [escape(name, quote=False) for name in known["pipeline"]]
    bar = go.Bar(x=known[metric].to_list(), y=names, error_x=errors, orientation="h")
    return _figure([bar], f"{metric}, with 95% intervals", height=130 + 40 * len(known))


def scatter(points: pl.DataFrame, order: list[str], x: str, y: str, **layout: Any) -> Figure:
    traces = [
        go.Scatter(
            x=own[x].to_list(),
            y=own[y].to_list(),
            name=escape(name, quote=False),
            mode="markers",
            marker={"size": 5, "color": _color(number, 0.6)},
        )
        for number, name in enumerate(order)
        if len(own := points.filter(segment=name))
    ]
    return _figure(
        traces, "A map of the customers", x, y, height=440, legend_itemsizing="constant", **layout
    )


def flows(matrix: pl.DataFrame, order: list[str], title: str) -> Figure:
    names = [name for name in order if name in matrix.columns[2:]]
    links = [
        (names.index(row["from"]), len(names) + target, round(row[name] * row["customers"]))
        for row in matrix.to_dicts()
        for target, name in enumerate(names)
        if row["from"] in names and row[name]
    ]
    source, target, value = zip(*links, strict=True)
    colors = [order.index(name) for name in names]
    node = {
        "label": [escape(name, quote=False) for name in names] * 2,
        "color": [*map(_color, colors)] * 2,
    }
    link = {
        "source": source,
        "target": target,
        "value": value,
        "color": [_color(colors[at], 0.3) for at in source],
    }
    return _figure([go.Sankey(node=node, link=link)], title, height=440)


def calibration(table: pl.DataFrame) -> Figure:
    ideal = go.Scatter(
        x=[0, 1], y=[0, 1], mode="lines", name="perfect", line={"dash": "dot", "color": "#999"}
    )
    found = go.Scatter(
        x=table["mean p_churn"].to_list(),
        y=table["churned"].to_list(),
        name="tested",
        line_color=COLORS[0],
    )
    return _figure([ideal, found], "Calibration", "estimated chance of churn", "share who churned")
