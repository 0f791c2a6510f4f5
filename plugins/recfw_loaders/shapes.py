"""Tells from a table's first rows whether it has an event on each, lists of items, or a matrix."""

import re
from collections import Counter

from recfw import Reading
from recfw_loaders.ambiguity import Ambiguity
from recfw_loaders.dates import LOOKS_LIKE_DATE, MONTHS
from recfw_loaders.header import VALUE, header_row, numbered_share, preset_by_cells, trimmed
from recfw_loaders.matrices import MATRIX_CELL, TOTAL, id_column, value_columns
from recfw_loaders.names import CLEAR, SURE, USABLE, is_known_name, name_scores, phrase_of
from recfw_loaders.sheet import Head, Sheet, Table

# The columns of a report.
PERIOD = rf"(?:{'|'.join(MONTHS)})[a-z]*[-\d ]*|20\d\d([-/]\d\d?){{1,2}}|q[1-4]"
MAX_LEVELS = 25
MAX_TITLE_LINES = 5
MANY_COLUMNS = 100  # among as many titles, some will look like the name of a role


def header_of(table: Table, reading: Reading) -> tuple[list[str] | None, int]:
    """The header, if there is one, and the number of rows up to and with it."""
    if isinstance(table, Sheet) and table.named:
        return table.cells.columns, 1
    at = header_row(table.name, head := table.head, reading)
    return (None, 0) if at is None else (trimmed(head[at]), at + 1)


def is_plain(table: Table, reading: Reading) -> bool:
    """Whether a header or a preset shows that each row is an event or an order."""
    if (header := header_of(table, reading)[0]) is None:
        return preset_by_cells(table.head, reading) is not None
    if numbered_share(header[1:]) > 0.5:  # as in "Items, Item 1, Item 2"
        return False
    names = [name for name in header if len(header) < MANY_COLUMNS or is_known_name(name)]
    has_owner = any(map(_names_an_owner, names))
    # Among many columns, one called "beer" or "book" may be an item rather than hold them.
    least = {"item": CLEAR if len(header) <= 4 else SURE, "timestamp": CLEAR}
    return has_owner and any(
        name_scores(n).get(role, 0) >= score for n in names for role, score in least.items()
    )


def shape_of(table: Table, reading: Reading) -> str:
    """One of the shapes of `Reading`. Raises an `Ambiguity` if the lines could be lists of two
    kinds."""
    if (reading.inherits or not reading.shape) and is_plain(table, reading):
        return "rows"
    if reading.shape:
        return reading.shape
    header, start = header_of(table, reading)
    head = table.head
    if not (rows := [trimmed(row) for row in head[start or title_rows(head) :] if any(row)]):
        return "rows"
    if header is None:
        return _shape_of_lists(table.name, rows) if _is_ragged(rows, reading) else "rows"
    if "item" in reading.columns and not reading.inherits:
        return "rows"
    return _lists_under(header, rows) or _matrix_under(header, rows) or "rows"


def _names_an_owner(name: str) -> bool:
    return any(name_scores(name).get(role, 0) >= USABLE for role in ("user", "session", "order"))


def _lists_under(header: list[str], rows: Head) -> str | None:
    """Lists run past a short header, or fill the columns "Item 1", "Item 2" from the left."""
    is_owned = _names_an_owner(header[0]) or not header[0]  # pandas leaves its index unnamed
    if is_owned and len(header) <= 2 and len({len(row) for row in rows}) > 2:
        return "user-then-items"
    is_packed = all(all(row) and len(set(row[1:])) == len(row[1:]) for row in rows)
    cells = {cell for row in rows for cell in row[1:]}
    are_ids = any(
        not re.fullmatch(MATRIX_CELL, cell) or re.fullmatch(r"\d{3,}", cell) for cell in cells
    )
    if is_packed and are_ids and _are_numbered_items(header[1:]):
        return "user-then-items" if is_owned else "baskets"
    return None


def _matrix_under(header: list[str], rows: Head) -> str | None:
    """A matrix has numbered columns, or all of its values on one small scale."""
    rows = [row for row in rows if not re.match(TOTAL, row[0])]
    ids, columns = id_column(header, rows), value_columns(header, rows)
    names = [header[at] for at in columns]
    cells = [row[at] for row in rows for at in columns if at < len(row) and row[at]]
    has_roles = sum(map(is_known_name, names)) > max(0.2 * len(names), len(names) > 3)
    if has_roles or len(names) < max(2, 0.7 * (len(header) - 1)):
        return None
    if all(re.fullmatch(PERIOD, name, re.I) for name in names):
        return None
    if ids is None:  # each row of flags is a basket
        return "users-by-items" if len(set(cells)) <= 2 and len(names) > 3 else None
    has_gaps = len(cells) < 0.8 * len(rows) * len(names)
    is_scale = len(set(cells)) <= MAX_LEVELS and not any(
        re.fullmatch(r"\d{4,}.*", cell) for cell in set(cells)
    )
    is_unique = len({tuple(row[ids : ids + 1]) for row in rows}) == len(rows)
    if not is_unique or not (
        _are_numbered_items(names) or (is_scale and (len(names) > 3 or has_gaps))
    ):
        return None
    if _names_an_owner(header[ids]):
        return "users-by-items"
    return "items-by-users" if name_scores(header[ids]).get("item", 0) >= USABLE else None


def _are_numbered_items(names: list[str]) -> bool:
    return len(names) > 1 and all(re.fullmatch(r"(item |user )?\d+", phrase_of(n)) for n in names)


def _is_ragged(rows: Head, reading: Reading) -> bool:
    """A last column that is sometimes left out gives two lengths. Lists give more, and have no
    gaps."""
    dated = sum(
        any(re.fullmatch(LOOKS_LIKE_DATE, c, re.I) for c in row[:9] if not c.isdigit())
        for row in rows
    )
    lengths, with_gaps = Counter(map(len, rows)), sum(not all(row) for row in rows)
    if (dated > len(rows) / 2 and len(lengths) < 4) or with_gaps > len(rows) / 4:
        return False
    is_varied = max(lengths.values()) < 0.95 * len(rows)
    return is_varied and len(lengths) > (2 if "item" in reading.columns or min(lengths) > 1 else 1)


def _shape_of_lists(name: str, rows: Head) -> str:
    firsts = [row[0].rstrip(":") for row in rows]
    if all(re.fullmatch(LOOKS_LIKE_DATE, first, re.I) and not first.isdigit() for first in firsts):
        return "baskets"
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
    raise Ambiguity(
        f"The lines of {name} differ in length, so each may be a user and then their items, or a "
        "basket.",
        [{"shape": shape} for shape in (shapes if is_unique else shapes[::-1])],
    )


def title_rows(head: Head) -> int:
    """How many lines stand above some lists: words above numbers, comments, or a few lines that
    share nothing with the rest and have the only empty line below them."""
    filled = [at for at, row in enumerate(head) if any(row)]
    numeric = [at for at in filled if all(re.fullmatch(VALUE, cell) for cell in head[at])]
    if len(numeric) > 1 and numeric == filled[-len(numeric) :]:
        return numeric[0]
    start = next((at for at in filled if not re.match(r"# |sep=", head[at][0])), 0)
    empty = [at for at in range(start, filled[-1] if filled else 0) if not any(head[at])]
    if not empty or empty[-1] > start + MAX_TITLE_LINES:
        return start
    above, below = (
        {cell for row in part for cell in row if cell}
        for part in (head[: empty[-1]], head[empty[-1] :])
    )
    return empty[-1] if above.isdisjoint(below) and len(filled) > 2 * MAX_TITLE_LINES else start
