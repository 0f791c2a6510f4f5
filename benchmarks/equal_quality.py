"""The time that two libraries need to reach the same quality, under the same rules.

1. Each side tries the same number of settings at its greatest effort, and keeps the best.
2. The bar is the worse of the two results, less a tolerance.
3. Each side takes its least effort that reaches the bar.

All that is on validation data, and is the warm-up too. Then each fits the whole training file, and
is timed and scored on the test.
"""

import sys
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import polars as pl

from environments import Worker, worker
from harness import Run, beside
from tasks import cutoff_of, goal_of, score, task

USERS = 5_000  # whose lists are scored
TOLERANCE = {"ndcg": 0.01, "rmse": 0.001}  # a share of the figure


@dataclass(frozen=True)
class Side:
    """A library's model. `grid` has the settings to try, and `effort` an option's rising values."""

    library: str
    environment: str
    job: str
    grid: Sequence[dict]
    effort: tuple[str, Sequence] | None = None


class Trials:
    """One side's runs on a task. Quality is NDCG, or minus the RMSE."""

    def __init__(self, side: Side, name: str, run: Worker) -> None:
        self.side, self.name, self.run = side, name, run
        option, values = side.effort or (None, ())
        self.efforts = [{option: value} for value in values] or [{}]
        self.quality = cache(self._quality)
        self.best = max(range(len(side.grid)), key=lambda n: self.quality(n, len(self.efforts) - 1))
        self.highest = self.quality(self.best, len(self.efforts) - 1)

    def tested(self, bar: float) -> Run:
        """The run on the test, at the least effort that reaches `bar`."""
        levels = range(len(self.efforts) - 1)
        least = bisect_left(levels, True, key=lambda level: self.quality(self.best, level) >= bar)
        seconds, quality = self._measure(self.name, 3, self.best, least)
        return Run(seconds, abs(quality), self.side.library)

    def _quality(self, setting: int, level: int) -> float:
        return self._measure(f"{self.name}/validation", 1, setting, level)[1]

    def _measure(self, name: str, runs: int, setting: int, level: int) -> tuple[float, float]:
        settings, users = self.side.grid[setting] | self.efforts[level], asked_users(name)
        seconds, result = self.run(self.side.job, name, runs, settings)
        figures = score(name, result, users)
        quality = -figures["rmse"] if "rmse" in figures else figures[f"ndcg@{cutoff_of(name)}"]
        print(f"{self.side.library} {name} {settings}: {quality} {seconds:.2f} s", file=sys.stderr)
        return seconds, quality


def compare(job: str, name: str, ours: Side, rivals: Sequence[Side], aim: float) -> Iterator[dict]:
    """The row of the rival that is hardest to beat."""
    tolerance, pairs = TOLERANCE["rmse" if goal_of(name) == "rating" else "ndcg"], []
    with worker(ours.environment) as own_run:
        own = Trials(ours, name, own_run)
        for rival in rivals:
            assert len(rival.grid) == len(ours.grid), "The budgets differ."
            with worker(rival.environment) as run:
                other = Trials(rival, name, run)
                bar = min(own.highest, other.highest)
                bar -= tolerance * abs(bar)
                pairs.append((own.tested(bar), other.tested(bar)))
    yield beside(f"{job}, {name}", pairs, aim)


@cache
def asked_users(name: str) -> pl.Series | None:
    """A fixed sample, which the jobs find in `asked.parquet`. Ratings are scored for everyone."""
    if goal_of(name) == "rating":
        return None
    answers, train = (pl.read_parquet(task(name) / f"{t}.parquet") for t in ("answers", "train"))
    users = answers.join(train, "user", "semi")["user"].unique().sort()
    users = users.sample(min(USERS, len(users)), seed=0)
    users.to_frame().write_parquet(task(name) / "asked.parquet")
    return users
