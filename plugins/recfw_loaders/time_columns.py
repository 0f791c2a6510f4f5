"""Finds the column that says when an event happened, and those that complete it."""

import re

from recfw import Reading, RecfwError
from recfw_loaders.assignment import Assignment
from recfw_loaders.contents import Column, is_attribute_of
from recfw_loaders.names import CLEAR, USABLE
from recfw_loaders.numbers import share_true
from recfw_loaders.times import parse_times

# Small numbers are times only under these names. Under others, as in `watch_time`, they are spans.
COUNTED = r"((order|basket|event) )?(timestamp|date|day|week)( number| id)?|(event )?time|when"
OWN_CLOCK = r"((order|basket|event|sales|created) )?(time|timestamp)( of day)?"
COUNT_SCORES = {"week": USABLE + 1, "": USABLE + 2}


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
    same = [ranked[0], *(c for c in ranked[1:] if scores[c] > USABLE and _same_days(ranked[0], c))]
    if rivals := [c for c in ranked if c not in same and scores[c] == scores[ranked[0]]]:
        raise found.tie("timestamp", [ranked[0], *rivals])
    found.set(
        "timestamp",
        max(
            same,
            key=lambda column: (column.n_distinct, column.time_kind == "epoch", scores[column]),
        ),
    )
    found.explained.update(column.name for column in same)


def _score(found: Assignment, column: Column) -> int:
    """The name's score, as far as the contents bear it out."""
    score, kind = column.score("timestamp"), column.time_kind
    if kind == "clock" or "never" in column.phrase:
        return 0
    if score >= CLEAR and kind in ("date", "epoch"):
        return score
    if kind == "count":
        is_time = score and re.fullmatch(COUNTED, column.phrase)
        if (
            is_time
            and column.phrase.startswith("day")
            and column.n_distinct <= 7 < len(column.cells) / 3
        ):
            return 0  # of the week
        return (
            COUNT_SCORES["week" if "week" in column.phrase else ""] + (score > CLEAR)
            if is_time
            else 0
        )
    if kind is None:  # a plain name over unreadable cells must give an error, and no silence
        return USABLE - 1 if score >= 70 and (column.few or score == 90) else 0
    is_written = kind == "date" and (
        column.share(r"\d+") < 0.5 or not column.phrase.endswith(("id", "number"))
    )
    if not score and not is_written:
        return 0
    # An item's or a user's own date says nothing about the event.
    if any(is_attribute_of(column, found.get(role), 20) for role in ("item", "user")):
        return score if score > USABLE and not is_attribute_of(column, found.get("item"), 20) else 0
    return score or USABLE + 1


def _same_days(first: Column, second: Column) -> bool:
    """Whether two columns tell the same moment, by their names or to within a day."""
    if (
        first.phrase.endswith(" date") != second.phrase.endswith(" date")
        and "count" not in (first.time_kind, second.time_kind)
        and first.phrase.split()[:-1] == second.phrase.split()[:-1] != []
    ):
        return True
    try:
        one, other = (
            parse_times(
                c.cells.head(200), Reading(date_format="month-first", inherits=True), ""
            ).values
            for c in (first, second)
        )
    except RecfwError:
        return False
    return share_true((one - other).dt.total_hours().abs() <= 24) >= 0.98
