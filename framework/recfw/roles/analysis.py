"""The analysis role: plugins that turn a data set into tables, and into sections of the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

import polars as pl

from recfw.data.dataset import Dataset
from recfw.roles.context import Context


@dataclass(frozen=True)
class Chart:
    """A chart of a table's columns. The report draws it, so a plugin needs no plotting library.

    Attributes:
        kind: "bars" or "points" of `y` against `x`; "rows", which are bars on their side;
            "calibration", a line beside the diagonal; or "flows", from the labels in `x` to those
            in `y`.
        title: The chart's title.
        table: One row for each bar, point or flow.
        x: A column name, which is also the axis title.
        y: A column name, which is also the axis title.
        color: For bars, rows and points, the column of labels to color by.
        size: For flows, the column of widths.
        labels: The labels in the order in which they get their colors.
        log_y: Whether the y axis is logarithmic.
        partial: For bars, a column that is true where one stands for part of a period.
    """

    kind: Literal["bars", "rows", "points", "calibration", "flows"]
    title: str
    table: pl.DataFrame
    x: str
    y: str
    color: str | None = None
    size: str | None = None
    labels: Sequence[str] = ()
    log_y: bool = False
    partial: str | None = None


@dataclass(frozen=True)
class Section:
    """A section of the report.

    Attributes:
        title: Its heading.
        notes: Sentences to show after the finding.
        charts: The charts to show next.
        tables: The tables to show last, by title. A column with "share" or "chance" in its name
            is shown in percent.
        position: Sections are shown in increasing order of this. The built-in ones run to 50.
        finding: Its result in a sentence or two, which opens it.
        question: The question that the finding answers. With one, both are in the summary too.
        terms: The meanings of the words that a reader may not know.
    """

    title: str
    notes: Sequence[str] = ()
    charts: Sequence[Chart] = ()
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    position: int = 100
    finding: str = ""
    question: str = ""
    terms: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Findings:
    """The result of an analysis.

    Attributes:
        frames: Tables by title. The first is the one that `--out` writes.
        metrics: Numbers to track, by name.
        notes: Sentences to show.
        per_user: The title of the table with a row for each user, which is written but neither
            shown nor tracked.
        sections: How to show it in the report. Without any, the report shows the notes and tables.
    """

    frames: dict[str, pl.DataFrame]
    metrics: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    per_user: str | None = None
    sections: list[Section] = field(default_factory=list)

    @property
    def summary_tables(self) -> dict[str, pl.DataFrame]:
        """The tables other than `per_user`."""
        return {title: frame for title, frame in self.frames.items() if title != self.per_user}


class Analysis(Protocol):
    """Turns a data set into tables, for `recfw analyze NAME` and the report.

    If it has an option named `options`, that receives the `--set` values of the plugins it runs.
    """

    def run(self, data: Dataset, context: Context) -> Findings:
        """Analyze the data.

        Args:
            data: The whole data set.
            context: The seed, the device and the progress callback.
        """
