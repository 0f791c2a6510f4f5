"""Tables as Markdown and LaTeX."""

import re

import polars as pl

from recfw_cli.terminal import cells_of, printable

LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
}
LATEX |= {mark: f"\\{mark}" for mark in "&%$#_{}"}


def escape_markdown(text: str) -> str:
    return re.sub(r"([\\|`*_<>\[\]&])", r"\\\1", printable(text))


def escape_latex(text: str) -> str:
    return printable(text).translate(str.maketrans(LATEX))


def markdown(frame: pl.DataFrame) -> str:
    rows = [[escape_markdown(cell) for cell in row] for row in _rows(frame)]
    rule = ["---:" if kind.is_numeric() else "---" for kind in frame.dtypes]
    return markdown_rows([rows[0], rule, *rows[1:]])


def markdown_rows(rows: list[list[str]]) -> str:
    """From cells that are escaped already."""
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def latex(frame: pl.DataFrame) -> str:
    header, *rows = (" & ".join(map(escape_latex, row)) + r" \\" for row in _rows(frame))
    columns = "".join("r" if kind.is_numeric() else "l" for kind in frame.dtypes)
    lines = [rf"\begin{{tabular}}{{{columns}}}", header, r"\hline", *rows, r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def _rows(frame: pl.DataFrame) -> list[list[str]]:
    return [frame.columns, *map(list, zip(*map(cells_of, frame), strict=True))]
