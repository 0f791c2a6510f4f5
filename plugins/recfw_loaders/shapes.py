"""Tells from a table's first rows whether it has an event on each, lists of items, or a matrix."""

import re
from collections import Counter

from recfw import Reading
from recfw_loaders.dates import LOOKS_LIKE_DATE
from recfw_loaders.header import VALUE, header_row, preset_by_cells, trimmed
from recfw_loaders.names import CLEAR, USABLE, is_known_name, name_scores, phrase_of
from recfw_loaders.questions import Question
from recfw_loaders.sheet import Head, Sheet, Table

NUMBER = r"(?i)[+-]?\d*[.,]?\d+|true|false|t|f|y|n|yes|no|\?|na|nan|"
MAX_LEVELS = 25


def names_its_items(table: Table, reading: Reading) -> bool:
    """Whether a header or a preset shows which column holds the items."""
    if isinstance(table, Sheet) and table.named:
        header, head = table.cells.columns, []
    else:
        head = table.head
        if (at := header_row(table.name, head, reading)) is None:
            return preset_by_cells(head, reading) is not None
        header = head[at]
    if _numbered(header[1:]) > 0.5:  # as in "Items, Item 1, Item 2"
        return False
    scores = [name_scores(name) for name in header if is_known_name(name) or len(header) < 100]
    has_item = any(score.get("item", 0) >= CLEAR for score in scores[1:] or scores)
    has_owner = any(
        s.get(role, 0) >= USABLE for s in scores for role in ("user", "session", "order")
    )
    return (
        (has_item or name_scores(header[0]).get("item", 0) >= CLEAR) and has_owner
        if header
        else False
    )


def shape_of(table: Table, reading: Reading) -> str:
    """One of the shapes of `Reading`. Raises a `Question` if the lines could be lists of two
    kinds."""
    is_given = reading.shape and not reading.inherits
    if not is_given and names_its_items(table, reading):
        return "rows"
    if reading.shape:
        return reading.shape
    head = table.head
    at = 0 if isinstance(table, Sheet) and table.named else header_row(table.name, head, reading)
    rows = [trimmed(row) for row in head[0 if at is None else at + 1 :] if any(row)]
    if not rows:
        return "rows"
    if at is None:
        return _shape_of_lists(table.name, rows) if _is_ragged(rows, reading) else "rows"
    if "item" in reading.columns and not reading.inherits:
        return "rows"
    return _shape_under_header(trimmed(head[at]), rows)


def _shape_under_header(header: list[str], rows: Head) -> str:
    first, names = name_scores(header[0]), header[1:]
    is_user = max(first.get(role, 0) for role in ("user", "session", "order")) >= USABLE
    cells = [cell for row in rows for cell in row[1:]]
    values = {cell for cell in cells if cell}
    if len(header) <= 2 < max(map(len, rows)) and is_user and len({len(row) for row in rows}) > 2:
        return "user-then-items"
    if len(names) < 2 or sum(map(is_known_name, names)) > 0.2 * len(names):
        return "rows"
    is_numbered = _numbered(names) >= 0.8
    if not all(re.fullmatch(NUMBER, value) for value in values):
        if (
            not is_numbered
            or any(re.match(r"(?!item \d)\D+ \d", phrase_of(n)) for n in names)
            or not all(all(row) for row in rows)
        ):
            return "rows"
        return "user-then-items" if is_user else "baskets"
    has_gaps = len(cells) < 0.8 * len(rows) * len(names) or cells.count("") > 0.2 * len(cells)
    is_scale = (
        len(values) <= MAX_LEVELS
        and (len(names) > 3 or has_gaps)
        and all(len(v) <= 5 for v in values)
    )
    is_item_names = is_numbered and all(
        re.fullmatch(r"(item |user )?\d+", phrase_of(n)) for n in names
    )
    is_unique = len({row[0] for row in rows}) == len(rows)
    if is_unique and (is_scale or is_item_names):
        if is_user:
            return "users-by-items"
        if first.get("item", 0) >= USABLE:
            return "items-by-users"
    # Without a column of ids, a table of yes and no has a basket on each row.
    flags = {cell for row in rows for cell in row if cell}
    return "users-by-items" if len(flags) <= 2 and len(names) > 2 and not is_unique else "rows"


def _numbered(names: list[str]) -> float:
    """The share of the names that are one word with a number after it."""
    stems = Counter(m[1] for name in names if (m := re.fullmatch(r"(\D*)\d+", name)))
    return max(stems.values(), default=0) / len(names) if len(names) > 1 else 0


def _is_ragged(rows: Head, reading: Reading) -> bool:
    """A last column that is sometimes left out gives two lengths, and lists give more."""
    lengths = Counter(map(len, rows))
    if (
        sum(
            bool(re.fullmatch(LOOKS_LIKE_DATE, cell, re.I))
            for row in rows
            for cell in row[:9]
            if not cell.isdigit()
        )
        > len(rows) / 2
    ):
        return False
    if sum(not all(row) for row in rows) > len(rows) / 4:
        return False  # a list has no gaps
    is_varied = max(lengths.values()) < 0.95 * len(rows)
    return is_varied and len(lengths) > (2 if "item" in reading.columns or min(lengths) > 1 else 1)


def _shape_of_lists(name: str, rows: Head) -> str:
    rows = without_titles(rows)
    firsts = [row[0].rstrip(":") for row in rows]
    others, is_unique = {cell for row in rows for cell in row[1:]}, len(set(firsts)) == len(firsts)
    if all(first.isdecimal() for first in firsts):
        numbers = list(map(int, firsts))
        if numbers == list(range(numbers[0], numbers[0] + len(rows))):
            return "user-then-items"
        if numbers == [len(row) - 1 for row in rows]:  # each line starts with its length
            return "baskets"
    elif not is_unique and sum(first in others for first in firsts) >= len(rows) / 2:
        return "baskets"
    shapes = ["user-then-items", "baskets"]
    raise Question(
        f"The lines of {name} differ in length, so each may be a user and then their items, or a "
        "basket.",
        [{"shape": shape} for shape in (shapes if is_unique else shapes[::-1])],
    )


def without_titles(rows: Head) -> Head:
    """Lists without the lines of words that stand above lines of numbers."""
    is_numeric = [all(re.fullmatch(VALUE, cell) for cell in row) and any(row) for row in rows]
    start = is_numeric.index(True) if any(is_numeric) else 0
    below = [
        numeric for numeric, row in zip(is_numeric[start:], rows[start:], strict=True) if any(row)
    ]
    return rows[start:] if all(below) and len(below) > 1 else rows
