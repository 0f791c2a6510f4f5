"""The report's charts. Plotly reads tags in labels, so users' text is escaped on the way in."""

from collections.abc import Iterator
from html import escape
from typing import Any

import plotly.graph_objects as go
import polars as pl
from plotly.colors import hex_to_rgb

from recfw import Chart
from recfw_cli.report.cells import is_share

COLORS = [
    "#1f6f8b",
    "#e08a2e",
    "#4c9a5f",
    "#8e6bbf",
    "#b79a17",
    "#7a4b2a",
    "#c8443c",
    "#2bb3c0",
    "#8a939b",
]
GRID = "#e7eaed"
Figure = Any


def draw(chart: Chart) -> Figure:
    """Without its title, which the page sets, so that it can wrap. No axis zooms, so that a
    swipe scrolls the page."""
    kinds = {"bars": _bars, "rows": _rows, "points": _points, "calibration": _calibration}
    figure = go.Figure(
        layout={
            "template": "none",
            "height": 300,
            "margin": {"l": 8, "r": 8, "t": 8, "b": 8},
            "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#39424b"},
            "colorway": COLORS,
            "dragmode": False,
            "showlegend": chart.color is not None,
            "legend": {"orientation": "h", "y": 1, "yanchor": "bottom", "itemsizing": "constant"},
        }
    )
    axis = {"fixedrange": True, "automargin": True, "gridcolor": GRID, "zerolinecolor": GRID}
    figure.update_xaxes(axis, tickformat=".0%" * is_share(chart.x))
    figure.update_yaxes(axis, tickformat=".0%" * is_share(chart.y))
    if chart.log_y:
        figure.update_yaxes(type="log", nticks=6, minorloglabels="complete")
    (kinds | {"flows": _flows})[chart.kind](figure, chart)
    return figure


def _bars(figure: Figure, chart: Chart) -> None:
    for _, label, own in _series(chart):
        hatching = ["/" * partial for partial in own[chart.partial]] if chart.partial else ""
        x, y = list(map(_text, own[chart.x])), own[chart.y].to_list()
        figure.add_bar(x=x, y=y, name=label, marker_pattern_shape=hatching)
    figure.update_xaxes(type="category", showgrid=False, nticks=14)


def _rows(figure: Figure, chart: Chart) -> None:
    spec = ".0%" if is_share(chart.y) else ".3r"
    for _, label, own in _series(chart):
        x, y = own[chart.y].to_list(), list(map(_text, own[chart.x]))
        figure.add_bar(x=x, y=y, name=label, orientation="h", texttemplate=f"%{{x:{spec}}}")
    figure.update_traces(textposition="outside", cliponaxis=False, constraintext="none")
    figure.update_xaxes(visible=False)
    figure.update_yaxes(type="category", autorange="reversed", showgrid=False, ticksuffix=" ")
    figure.update_layout(height=40 + (22 if chart.color else 40) * len(chart.table), margin_r=44)


def _points(figure: Figure, chart: Chart) -> None:
    for number, label, own in _series(chart):
        marker = {"size": 5, "color": _color(number, 0.6)}
        x, y = own[chart.x].to_list(), own[chart.y].to_list()
        figure.add_scatter(x=x, y=y, name=label, mode="markers", marker=marker)
    figure.update_layout(height=430, xaxis_title=_text(chart.x), yaxis_title=_text(chart.y))


def _calibration(figure: Figure, chart: Chart) -> None:
    line = {"dash": "dot", "color": "#999"}
    figure.add_scatter(x=[0, 1], y=[0, 1], mode="lines", name="a perfect forecast", line=line)
    x, y = chart.table[chart.x].to_list(), chart.table[chart.y].to_list()
    figure.add_scatter(x=x, y=y, name="the test", line_color=COLORS[0])
    figure.update_layout(showlegend=True, xaxis_title=_text(chart.x), yaxis_title=_text(chart.y))


def _flows(figure: Figure, chart: Chart) -> None:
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
    figure.add_sankey(
        node=node | {"line_width": 0}, link=link, arrangement="fixed", valueformat=","
    )
    for side, text in enumerate((f"From {chart.x}", f"To {chart.y}")):
        place = {"x": side, "y": 1, "xref": "paper", "yref": "paper", "yanchor": "bottom"}
        figure.add_annotation(place, text=f"<b>{_text(text)}</b>", showarrow=False, yshift=12)
    figure.update_layout(height=440, margin_t=40)


def _series(chart: Chart) -> Iterator[tuple[int, str, pl.DataFrame]]:
    """The number, the label and the rows of each color."""
    color = chart.table[chart.color] if chart.color else pl.repeat("", len(chart.table), eager=True)
    for number, label in enumerate(_labels(chart, color)):
        if len(own := chart.table.filter(color.eq_missing(label))):
            yield number, _text(label), own


def _labels(chart: Chart, column: pl.Series) -> list[Any]:
    """The chart's own labels in their order, and then any others in the column."""
    return list(dict.fromkeys([*chart.labels, *column.unique(maintain_order=True)]))


def _color(number: int, opacity: float = 1) -> str:
    return "rgba({}, {}, {}, {})".format(*hex_to_rgb(COLORS[number % len(COLORS)]), opacity)


def _text(label: object) -> str:
    return escape(str(label), quote=False)
