"""What the report says. A section that the data cannot support is left out."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

import recfw
from recfw import Comparison, Dataset, Findings, Model, Progress, RecfwError
from recfw.toolkit import embed_rows
from recfw_cli import terminal
from recfw_cli.report import charts
from recfw_cli.views import data_lines, sample_users

MAP_POINTS, TOP_CUSTOMERS = 3_000, 10
SHOWN_METRICS = (
    "pipeline",
    "low",
    "high",
    "ndcg",
    "precision",
    "recall",
    "coverage",
    "rmse",
    "fit s",
)


@dataclass
class Section:
    title: str
    lines: list[str] = field(default_factory=list)
    figures: list[charts.Figure] = field(default_factory=list)
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)


@dataclass
class Sections:
    data: Dataset
    compare: Callable[[], Comparison]
    horizon: float
    seed: int
    progress: Progress

    def build(self) -> list[Section]:
        self._model: Model | None = None
        self._findings: Findings | None = None
        sections = []
        for make in (
            self._data,
            self._models,
            self._segments,
            self._migration,
            self._churn,
            self._trends,
            self._lists,
        ):
            try:
                sections.append(make())
            except RecfwError as error:
                terminal.note(f"The report leaves out {make.__name__.strip('_')}: {error}")
        return [section for section in sections if section]

    def _data(self) -> Section:
        tables = recfw.profile(self.data)
        figures = [
            charts.bars(tables.pop(title), x, "events", title)
            for title, x in (("Over time", "from"), ("Ratings", "rating"), ("Event types", "event"))
            if title in tables
        ]
        return Section("Data", data_lines(self.data), figures, tables)

    def _models(self) -> Section:
        comparison = self.compare()
        first, results = comparison.runs[0], comparison.tables["Results"]
        self._model = next(iter(first.models.values()))
        lines = [
            f"Split: {first.protocol['split']}.",
            *self._model.metadata["notes"],
            *first.baseline_wins(),
        ]
        shown = results.select(
            name for name in results.columns if name.partition("@")[0] in SHOWN_METRICS
        )
        tables = {"Results": shown, "Paired tests": comparison.tables["Paired tests"]}
        return Section("Models", lines, [charts.intervals(results)], tables)

    def _segments(self) -> Section:
        timed = "timestamp" in self.data.events
        self._findings = self._analyze(
            "segments", {"plugins": "rfm,kmeans" if timed else "svd,kmeans"}
        )
        frames = self._findings.frames
        points, order = frames["Customers"], frames["Segments"]["segment"].to_list()
        if not timed:
            axes = embed_rows(self.data.seen[self.data.active_users], 3, self.seed)
            points = points.with_columns(x=axes[:, -1], y=axes[:, axes.shape[1] // 2])
        points = points.sample(min(len(points), MAP_POINTS), seed=self.seed)
        if timed:
            titles = {
                "xaxis_title": "days since the last purchase",
                "yaxis_type": "log",
                "yaxis_dtick": 1,
            }
            figure = charts.scatter(
                points.with_columns(pl.col("spend").clip(1)), order, "recency", "spend", **titles
            )
        else:
            figure = charts.scatter(
                points, order, "x", "y", xaxis_title="one taste", yaxis_title="another"
            )
        tables = {
            title: frame
            for title, frame in frames.items()
            if title.startswith(("Segments", "Profiles"))
        }
        return Section("Segments", [], [figure], tables)

    def _migration(self) -> Section | None:
        for title, matrix in self._findings.frames.items() if self._findings else ():
            if self._findings and title.startswith("Migration"):
                order = self._findings.frames["Segments"]["segment"].to_list()
                return Section(
                    "Migration",
                    self._findings.notes,
                    [charts.flows(matrix, order, title)],
                    {title: matrix},
                )
        return None

    def _churn(self) -> Section:
        findings = self._analyze("engagement", {"horizon": self.horizon})
        frames = findings.frames
        tables = {title: frames[title] for title in ("Churn, tested", "Classes today")}
        tables["The most value at stake"] = frames["Customers"].head(TOP_CUSTOMERS)
        return Section("Churn", findings.notes, [charts.calibration(frames["Calibration"])], tables)

    def _trends(self) -> Section | None:
        if not self._findings or "By month" not in (frames := self._findings.frames):
            return None
        measure = "revenue" if "price" in self.data.events else "orders"
        figures = [
            charts.bars(frames[title], frames[title].columns[0], measure, title)
            for title in ("By month", "By weekday", "By hour (UTC)")
        ]
        tables = {
            title: frames[title].head(TOP_CUSTOMERS)
            for title in ("By category", "Long tail and repeat buying")
        }
        return Section("Trends", [], figures, tables)

    def _lists(self) -> Section | None:
        if self._model is None:
            return None
        data = self._model.data
        lists = self._model.recommend(
            data.users.ids[np.sort(sample_users(data, self.seed))], 5, reasons=True
        )
        shown = lists.select(
            name for name in ("user", "rank", "item", "title", "reason") if name in lists
        )
        return Section(
            "Sample lists",
            [f"From {self._model.metadata['plugins']}, as it was tested."],
            [],
            {"": shown},
        )

    def _analyze(self, name: str, options: dict[str, object]) -> Findings:
        return recfw.analyze(name, self.data, options, seed=self.seed, progress=self.progress)
