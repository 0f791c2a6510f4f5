"""The report's charts. Plotly reads tags in labels, so users' text is escaped on the way in."""

from html import escape
from typing import Any

import plotly.graph_objects as go
import polars as pl
from plotly.colors import hex_to_rgb

from recfw import Chart

COLORS = ["#2a6f97", "#e07a1f", "#4c9a5f", "#9467bd", "#c8443c", "#7f7f7f", "#b79a17", "#17a2b8"]
Figure = Any


def _color(number: int, opacity: float = 1) -> str:
    return "rgba({}, {}, {}, {})".format(*hex_to_rgb(COLORS[number % len(COLORS)]), opacity)


def _figure(traces: list[Any], title: str, x: str = "", y: str = "", **layout: Any) -> Figure:
    figure = go.Figure(traces)
    margin = {"l": 10, "r": 10, "t": 45, "b": 10}
    figure.update_layout(
        template="simple_white", title=_text(title), margin=margin, height=360, colorway=COLORS
    )
    return figure.update_layout(xaxis_title=_text(x), yaxis_title=_text(y)).update_layout(**layout)


def draw(chart: Chart) -> Figure:
    return {"bars": _bars, "points": _points, "calibration": _calibration, "flows": _flows}[
        chart.kind
    ](chart)


def intervals(results: pl.DataFrame) -> Figure:
    metric = results.columns[1]
    known = results.drop_nulls("low").reverse()
    errors = {
        "array": (known["high"] - known[metric]).to_list(),
        "arrayminus": (known[metric] - known["low"]).to_list(),
    }
    names = [_text(name) for name in known["pipeline"]]
    bar = go.Bar(x=known[metric].to_list(), y=names, error_x=errors, orientation="h")
    return _figure([bar], f"{metric}, with 95% intervals", height=130 + 40 * len(known))


def _bars(chart: Chart) -> Figure:
    bar = go.Bar(
        x=[_text(label) for label in chart.table[chart.x]], y=chart.table[chart.y].to_list()
    )
    return _figure([bar], chart.title, y=chart.y, xaxis_type="category", **_y_scale(chart))


def _points(chart: Chart) -> Figure:
    table = chart.table
    color = table[chart.color] if chart.color else pl.repeat("", len(table), eager=True)
    traces = [
        go.Scatter(
            x=own[chart.x].to_list(),
            y=own[chart.y].to_list(),
            name=_text(label),
            mode="markers",
            marker={"size": 5, "color": _color(number, 0.6)},
        )
        for number, label in enumerate(_labels(chart, color))
        if len(own := table.filter(color.eq_missing(label)))
    ]
    return _figure(
        traces,
        chart.title,
        chart.x,
        chart.y,
        height=440,
        legend_itemsizing="constant",
        **_y_scale(chart),
    )


def _flows(chart: Chart) -> Figure:
    starts, ends = chart.table[chart.x], chart.table[chart.y]
    labels = _labels(chart, pl.concat([starts, ends]))
    source = [labels.index(label) for label in starts]
    node = {"label": [*map(_text, labels)] * 2, "color": [*map(_color, range(len(labels)))] * 2}
    link = {
        "source": source,
        "target": [len(labels) + labels.index(label) for label in ends],
        "value": chart.table[chart.size].to_list() if chart.size else [1] * len(source),
        "color": [_color(number, 0.3) for number in source],
    }
    return _figure([go.Sankey(node=node, link=link)], chart.title, height=440)


def _calibration(chart: Chart) -> Figure:
    ideal = go.Scatter(
        x=[0, 1], y=[0, 1], mode="lines", name="perfect", line={"dash": "dot", "color": "#999"}
    )
    found = go.Scatter(
        x=chart.table[chart.x].to_list(),
        y=chart.table[chart.y].to_list(),
        name="tested",
        line_color=COLORS[0],
    )
    return _figure([ideal, found], chart.title, chart.x, chart.y)


def _labels(chart: Chart, column: pl.Series) -> list[Any]:
    """The chart's own labels in their order, and then any others in the column."""
    return list(dict.fromkeys([*chart.labels, *column.unique(maintain_order=True)]))


def _y_scale(chart: Chart) -> dict[str, Any]:
    return {"yaxis_type": "log", "yaxis_dtick": 1} if chart.log_y else {}


def _text(label: object) -> str:
    return escape(str(label), quote=False)
