"""Finds the column that says when an event happened, and those that complete it."""

import re

import polars as pl

from recfw import Reading, RecfwError
from recfw_loaders.assignment import Assignment
from recfw_loaders.contents import MIN_ROWS, Column, is_attribute_of
from recfw_loaders.names import CLEAR, EXACT, SURE, USABLE
from recfw_loaders.numbers import share_true
from recfw_loaders.times import parse_times

# Small numbers are times only under these names. Under others, as in `watch_time`, they are spans.
COUNTED = r"((order|basket|event) )?(timestamp|date|day|week)( number| id)?|(event )?time|when"
OWN_CLOCK = r"((order|basket|event|sales|created) )?(time|timestamp)( of day)?"


def find_time(found: Assignment) -> None:
    if "timestamp" not in found.sources:
        _choose(found)
    if (time := found.get("timestamp")) is None:
        return
    named = {column.phrase: column for column in found.free}
    if time.phrase == "day" and {"month", "year"} <= named.keys() and time.time_kind == "count":
        found.set("month", named["month"])
        found.set("year", named["year"])
    elif time.time_kind == "count" and (unit := re.search(r"\b(day|week)\b", time.phrase)):
        found.time_unit = f"{unit[0]}s"
    if time.time_kind != "epoch" or time.share(r"\d{5}(\.\d+)?"):
        clocks = [
            column
            for column in found.free
            if (re.fullmatch(OWN_CLOCK, column.phrase) or not found.sheet.named)
            and column.time_kind == "clock"
        ]
        if clocks and "time_of_day" not in found.sources:
            found.set("time_of_day", clocks[0])
        found.choose("timezone", lambda column: column.few)


def _choose(found: Assignment) -> None:
    scores = {column: score for column in found.free if (score := _score(found, column))}
    if not scores:
        return
    ranked = sorted(scores, key=lambda column: -scores[column])
    tied = [column for column in ranked if scores[column] == scores[ranked[0]]]
    best = tied[0]
    if scores[best] < CLEAR:  # an order is placed before it is paid or sent
        best = next(
            (c for c in tied if all(_comes_first(c, other) for other in tied if other is not c)),
            best,
        )
    same = [c for c in ranked if c is best or (scores[c] >= USABLE + 1 and _same_days(best, c))]
    if rivals := [
        c for c in tied if c not in same and not (scores[best] < CLEAR and _comes_first(best, c))
    ]:
        raise found.tie("timestamp", [best, *rivals])
    # Of the columns that tell the same moment, a clock time is better than a date.
    finer = [
        c
        for c in same
        if _has_clock(c)
        and scores[c] >= min(scores[best], CLEAR)
        and c.text.count() >= best.text.count()
    ]
    found.set("timestamp", best if _has_clock(best) or not finer else finer[0])
    found.explained.update(column.name for column in same)


def _score(found: Assignment, column: Column) -> int:
    """The name's score, as far as the contents bear it out."""
    score, kind = column.score("timestamp"), column.time_kind
    if kind == "clock" or "never" in column.phrase:
        return 0
    if kind == "count":
        return _count_score(column)
    if kind is None:  # a plain name over unreadable cells must give an error, and no silence
        return USABLE - 1 if score >= SURE and (column.few or score > EXACT) else 0
    if score >= CLEAR:
        return score
    could_be_id = kind == "epoch" or (column.is_whole and column.phrase.endswith(("id", "number")))
    # An item's or a user's own date says nothing about the event.
    owners = ("item",) if score > USABLE else ("item", "user")
    if (could_be_id and not score) or any(
        is_attribute_of(column, found.get(o), MIN_ROWS) for o in owners
    ):
        return 0
    return score or USABLE + 1


def _count_score(column: Column) -> int:
    """Below that of any date, and lowest for the coarsest unit."""
    is_weekday = column.phrase == "day" and column.n_distinct <= 7 and len(column.cells) >= MIN_ROWS
    if is_weekday or not re.fullmatch(COUNTED, column.phrase):
        return 0
    return 10 if "week" in column.phrase else column.score("timestamp") // 2


def _has_clock(column: Column) -> bool:
    return column.time_kind == "epoch" or column.share(r".*\d:\d\d(?<!00:00).*") > 0.5


def _same_days(first: Column, second: Column) -> bool:
    """Whether two columns tell the same moment, by their names or to within a day."""
    one, other = (column.phrase.rpartition(" ") for column in (first, second))
    if one[0] and one[0] == other[0] and (one[2] == "date") != (other[2] == "date"):
        return True
    return share_true(_hours_between(first, second).abs() <= 24) >= 0.98


def _comes_first(column: Column, other: Column) -> bool:
    is_as_full = column.text.count() >= other.text.count()
    return is_as_full and share_true(_hours_between(column, other) >= 0) >= 0.98


def _hours_between(first: Column, second: Column) -> pl.Series:
    """On some rows from all over the sample. It is empty if either column cannot be read."""
    step = len(first.cells) // 200 + 1
    either_order = Reading(date_format="month-first", inherits=True)
    try:
        start, end = (
            parse_times(c.text.gather_every(step), either_order, "") for c in (first, second)
        )
    except RecfwError:
        return pl.Series(dtype=pl.Int64)
    return (end.values - start.values).dt.total_hours()
