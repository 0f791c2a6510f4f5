"""A comparison as a table for a paper, in LaTeX that needs no package, or in Markdown."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import polars as pl

from recfw_cli.markup import escape_latex, escape_markdown, markdown_rows

# As many as fit the text width of LaTeX's article class, beside the pipelines' names.
COLUMNS, COLUMNS_WITH_DEVIATION = 6, 3
ACRONYMS = ("ndcg", "map", "mrr", "rmse", "mae", "auc")

Cell = dict[str, Any]  # a row of `Comparison.summary`


class Block(NamedTuple):
    """Some metrics on one data set, with the cells of each pipeline."""

    data: str
    metrics: list[str]
    rows: dict[str, list[Cell | None]]


def latex(summaries: Mapping[str, pl.DataFrame], against: str | None) -> str:
    """One `tabular`. Metrics that do not fit side by side continue below."""
    most = COLUMNS_WITH_DEVIATION if _has_deviation(summaries) else COLUMNS
    blocks = list(_blocks(summaries, most))
    width = max(len(block.metrics) for block in blocks) + 1

    def line(cells: list[str]) -> str:
        return " & ".join(cells + [""] * (width - len(cells))) + r" \\"

    lines = [r"{\small\renewcommand{\arraystretch}{1.15}", rf"\begin{{tabular}}{{{'l' * width}}}"]
    for block in blocks:
        titles = [escape_latex(_title(metric)) for metric in block.metrics]
        lines += [r"\hline", line([rf"\textit{{{escape_latex(block.data)}}}", *titles]), r"\hline"]
        # Without the braces, a leading [ or * would belong to the line break before it.
        lines += [
            line([f"{{{escape_latex(name)}}}", *map(_latex_cell, cells)])
            for name, cells in block.rows.items()
        ]
    lines.append(r"\hline")
    for text in _legend(summaries, against):
        text = escape_latex(text).replace("±", r"$\pm$").replace("†", r"$\dagger$")
        lines.append(rf"\multicolumn{{{width}}}{{l}}{{\footnotesize {text}}} \\")
    return "\n".join([*lines, r"\end{tabular}}", ""])


def markdown(summaries: Mapping[str, pl.DataFrame], against: str | None) -> str:
    """A table for each data set."""
    lines = []
    for block in _blocks(summaries, math.inf):
        rows = [
            [escape_markdown(text) for text in (block.data, *map(_title, block.metrics))],
            ["---"] * (len(block.metrics) + 1),
            *(
                [escape_markdown(name), *map(_markdown_cell, cells)]
                for name, cells in block.rows.items()
            ),
        ]
        lines += [markdown_rows(rows)]
    return "\n".join([*lines, escape_markdown(" ".join(_legend(summaries, against))), ""])


def _blocks(summaries: Mapping[str, pl.DataFrame], most: float) -> Iterator[Block]:
    for data, summary in summaries.items():
        cells = {(cell["pipeline"], cell["metric"]): cell for cell in summary.to_dicts()}
        names, metrics = (
            summary[key].unique(maintain_order=True).to_list() for key in ("pipeline", "metric")
        )
        size = math.ceil(len(metrics) / max(math.ceil(len(metrics) / most), 1))
        for start in range(0, len(metrics), size):
            shown = metrics[start : start + size]
            yield Block(
                data, shown, {name: [cells.get((name, m)) for m in shown] for name in names}
            )


def _title(metric: str) -> str:
    return (
        metric.upper()
        if metric.partition("@")[0] in ACRONYMS
        else metric.replace("_", " ").capitalize()
    )


def _latex_cell(cell: Cell | None) -> str:
    if cell is None:
        return "--"
    mean = rf"\mathbf{{{cell['mean']:.4f}}}" if cell["best"] else f"{cell['mean']:.4f}"
    deviation = "" if cell["sd"] is None else rf"{{\scriptstyle\,\pm{cell['sd']:.4f}}}"
    mark = {1: "^{*}", 0: "", -1: r"^{\dagger}"}[cell["significant"]]
    return f"${mean}{deviation}{mark}$"


def _markdown_cell(cell: Cell | None) -> str:
    if cell is None:
        return ""
    mean = f"**{cell['mean']:.4f}**" if cell["best"] else f"{cell['mean']:.4f}"
    deviation = "" if cell["sd"] is None else f" ± {cell['sd']:.4f}"
    return mean + deviation + {1: r" \*", 0: "", -1: " †"}[cell["significant"]]


def _has_deviation(summaries: Mapping[str, pl.DataFrame]) -> bool:
    return any(summary["sd"].count() for summary in summaries.values())


def _legend(summaries: Mapping[str, pl.DataFrame], against: str | None) -> list[str]:
    """In lines that are shorter than the table."""
    spread = "Mean ± standard deviation over folds and seeds. " * _has_deviation(summaries)
    return [
        f"{spread}Best in bold.",
        f"* Better, † worse than {against}" if against else "* Better than all others",
        "(paired t-test with Holm's correction, p < 0.05).",
    ]


FORMATS: dict[str, Callable[[Mapping[str, pl.DataFrame], str | None], str]] = {
    ".tex": latex,
    ".md": markdown,
}
