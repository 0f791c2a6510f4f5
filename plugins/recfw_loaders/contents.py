"""What the cells of a sample say about a column, and about its relation to others."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import polars as pl

from recfw.toolkit import EVENT_PATTERNS, event_kind
from recfw_loaders.dates import LOOKS_LIKE_DATE
from recfw_loaders.names import name_scores, phrase_of
from recfw_loaders.numbers import (
    BLANKS,
    FALSE,
    TRUE,
    parse_numbers,
    proven_mark,
    quantile,
    share_true,
)
from recfw_loaders.times import CLOCK, SPREADSHEET_DAYS

FEW_CELLS = 60  # enough to tell what kind of value a column holds
MARK_ROWS = 1_000
NEARLY_ALL = 0.9
MIN_EVIDENCE = 3  # rows, before the contents may overrule a name
MIN_ROWS = 20  # with fewer, counts and shares say little
MAX_LEVELS = 21  # of a rating scale, from -10 to 10
EPOCH = r"(?:[6-9]\d{8}|[12]\d{9})(?:\d{3}){0,3}(?:\.\d+)?"  # from 1989 on, in any unit
NUMBER = r"[a-z]{0,3}\W*\d[\W\d]*[a-zł]{0,3}\.?|[\d.]+e[+-]?\d+|[\d.]+ (?:out of \d+ ?)?(?:stars?)?"
EMAIL = r"[^@\s]+@[^@\s]+\.\w+"
TimeKind = Literal["date", "epoch", "clock", "count"]


@dataclass(frozen=True, eq=False)
class Column:
    """One column of a sample, with the decimal `mark` of its table if that is known."""

    cells: pl.Series
    mark: str | None = None

    @property
    def name(self) -> str:
        return self.cells.name

    @property
    def phrase(self) -> str:
        return phrase_of(self.name)

    @property
    def scores(self) -> Mapping[str, int]:
        return name_scores(self.name)

    def score(self, role: str) -> int:
        return self.scores.get(role, 0)

    @cached_property
    def text(self) -> pl.Series:
        """The cells as trimmed text, null where blank or nested."""
        if self.cells.dtype.is_nested() or self.cells.dtype in (pl.Object, pl.Binary, pl.Duration):
            return pl.repeat(None, len(self.cells), dtype=pl.String, eager=True).alias(self.name)
        text = self.cells.cast(pl.String).str.strip_chars()
        return text.set(
            text.str.to_lowercase().is_in([*BLANKS, "(not set)"]).fill_null(False), None
        )

    @cached_property
    def few(self) -> list[str]:
        """Some of the filled cells, from all over the sample."""
        filled = self.text.drop_nulls()
        return filled.gather_every(len(filled) // FEW_CELLS + 1).to_list()

    def share(self, test: str | Callable[[str], object]) -> float:
        """The share of the filled cells that pass a test, or wholly match a pattern."""
        passes = re.compile(test, re.IGNORECASE).fullmatch if isinstance(test, str) else test
        return sum(map(bool, map(passes, self.few))) / max(len(self.few), 1)

    @cached_property
    def n_distinct(self) -> int:
        return self.text.drop_nulls().n_unique()

    @property
    def is_unique(self) -> bool:
        """Whether nearly every row has a value of its own."""
        return self.n_distinct >= 0.99 * self.text.count() > 0

    @cached_property
    def numbers(self) -> pl.Series | None:
        """The cells as numbers, unless many are something else."""
        if self.share(NUMBER) < NEARLY_ALL:
            return None
        is_plain = not self.text.str.contains("[.,]").any()
        numbers = parse_numbers(
            self.text, "." if is_plain else proven_mark(self.text.unique()) or self.mark or "."
        )
        return numbers if numbers.count() >= NEARLY_ALL * self.text.count() else None

    @property
    def values(self) -> pl.Series:
        """`numbers`, or nulls if the column holds something else."""
        return (
            self.text.clear(len(self.text)).cast(pl.Float64)
            if self.numbers is None
            else self.numbers
        )

    @property
    def is_whole(self) -> bool:
        return self.numbers is not None and bool((self.numbers % 1 == 0).all())

    @property
    def has_fractions(self) -> bool:
        """Whether it holds measures. A few ids in an analytics tool only look like them."""
        return self.numbers is not None and not self.is_whole and self.share(r"\d+\.\d{10}") < 0.5

    @property
    def is_flag(self) -> bool:
        """Whether it holds nothing but yes and no, in any spelling."""
        return bool(self.few) and self.text.str.to_lowercase().is_in([*TRUE, *FALSE]).all()

    @property
    def is_scale(self) -> bool:
        """Whether it holds a few small numbers, as ratings are."""
        if self.numbers is None or self.is_flag:
            return False
        levels = self.n_distinct if self.is_whole else self.n_distinct / 5
        return levels <= MAX_LEVELS and quantile(self.numbers.abs(), 0.98) <= 10

    @property
    def holds_emails(self) -> bool:
        return self.share(EMAIL) >= NEARLY_ALL

    @property
    def has_currency_signs(self) -> bool:
        return self.numbers is not None and self.share(".*[$€£¥₹].*") > 0.5

    @property
    def holds_event_types(self) -> bool:
        """Whether most cells name a usual type of event."""
        is_known = self.share(lambda cell: len(cell) < 30 and event_kind(cell) in EVENT_PATTERNS)
        return is_known >= 0.5 and self.n_distinct <= MAX_LEVELS

    @cached_property
    def time_kind(self) -> TimeKind | None:
        """Whether it holds written dates, Unix times, times of day, or other numbers."""
        if self.share(CLOCK + ".*") >= NEARLY_ALL:
            return "clock"
        if self.share(LOOKS_LIKE_DATE) >= 0.8:
            return "date"
        if self.share(EPOCH) >= 0.7:
            return "epoch"
        if self.numbers is None:
            return None
        is_day_number = self.score("timestamp") and self.numbers.is_between(*SPREADSHEET_DAYS).all()
        return "epoch" if is_day_number else "count"

    @property
    def could_be_id(self) -> bool:
        is_time = self.time_kind in ("date", "clock") and self.share(r"\d+") < NEARLY_ALL
        is_flag = self.is_flag and (len(self.cells) > 5 or self.share("true|false"))
        return bool(self.few) and not (is_time or self.has_fractions or is_flag)


def agreement(key: pl.Series, values: pl.Series) -> tuple[float, int]:
    """How far the key determines the values: of the rows that repeat a key, the share that repeat
    its first value too (1 if there are none), and their number."""
    rows = pl.DataFrame({"key": key, "value": values}).drop_nulls()
    same = (pl.col("value") == pl.col("value").first().over("key")).filter(
        ~pl.col("key").is_first_distinct()
    )
    share, count = rows.select(share=same.mean(), count=same.len()).row(0)
    return 1.0 if share is None else share, count


def determines(key: Column, other: Column) -> bool:
    """Whether nothing speaks against each key's having one value, as an order has one customer."""
    return agreement(key.text, other.text)[0] >= NEARLY_ALL


def is_attribute_of(column: Column, key: Column | None, min_repeats: int = 5) -> bool:
    """Whether enough repeats of the key show that it determines a column which varies."""
    if key is None or column.n_distinct < 2:
        return False
    share, repeats = agreement(key.text, column.text)
    return share >= 0.98 and repeats >= min_repeats


def are_equivalent(first: Column, second: Column) -> bool:
    """Whether two columns name the same things."""
    filled = first.text.is_not_null() == second.text.is_not_null()
    agree = min(agreement(first.text, second.text)[0], agreement(second.text, first.text)[0])
    return first.n_distinct >= 3 and filled.all() and agree >= 0.99


def share_equal(first: pl.Series, second: pl.Series) -> float:
    """The share of the rows with both on which two amounts agree, up to rounding and sign."""
    close = (first.abs() - second.abs()).abs() <= 0.011 + 0.002 * first.abs()
    return share_true(close)


def table_mark(sample: pl.DataFrame) -> str | None:
    """The decimal mark that any amounts in a table prove. Dates, versions and lists prove
    nothing."""
    texts = [column for column in sample.head(MARK_ROWS) if column.dtype == pl.String]
    cells = pl.concat([pl.Series(dtype=pl.String), *texts])
    amounts = cells.filter(
        cells.str.contains(r"^\D{0,3}\d{1,3}(([.,]\d{3}){2}|[.,]\d{3}[.,]\d\d)$")
    )
    return proven_mark(amounts) if len(amounts) >= MIN_EVIDENCE else None
