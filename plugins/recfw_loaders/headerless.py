"""Reads a table without a header by its contents, or offers the ways in which it could be read."""

from recfw.errors import first_few
from recfw_loaders.ambiguity import Ambiguity, Choice, column_choice
from recfw_loaders.assignment import Assignment
from recfw_loaders.contents import (
    EMAIL,
    MIN_ROWS,
    NEARLY_ALL,
    Column,
    are_equivalent,
    is_attribute_of,
)
from recfw_loaders.item_lists import entry_pattern
from recfw_loaders.numbers import share_true

# Ids that tell their role: addresses and Amazon's reviewers; ASINs and ISBNs.
ID_PATTERNS = {"user": rf"{EMAIL}|A[0-9A-Z]{{11,27}}", "item": r"B[0-9A-Z]{9}|\d{9}[\dX]"}
Roles = dict[str, Column | None]


def assign_by_contents(found: Assignment) -> None:
    """Settles the user and the item, unless that has been done."""
    if "user" in found.sources or "item" in found.sources:
        return
    columns = [c for c in found.free if c.n_distinct > 1 or (c.few and len(c.cells) < MIN_ROWS)]
    known = _time_and_event(columns)
    columns = [column for column in columns if column not in known.values()]
    # A second name for the same things, such as a customer's number in a sample, adds nothing.
    columns = [
        c
        for at, c in enumerate(columns)
        if len(c.cells) < MIN_ROWS
        or c.is_unique
        or not any(are_equivalent(c, o) for o in columns[:at])
    ]
    readings: list[Roles] = [
        {"user": user, "item": item, **values, **known}
        for user, item in _id_pairs(columns)
        for values in _values([column for column in columns if column not in (user, item)])
    ]
    if len(columns) <= 3 and len(sure := list(filter(_is_sure, readings))) == 1:
        for role, column in sure[0].items():
            found.set(role, column, by_contents=True)
        return
    if "timestamp" in known and len(columns) in (2, 3):  # whole orders: a customer and their money
        sums = (v for v in _values(columns[1:]) if "amount" in v and len(v) == len(columns) - 1)
        readings[:0] = [{"user": columns[0], "item": None, **values, **known} for values in sums]
    choices = [
        column_choice(**{role: c.name if c else "none" for role, c in r.items()}) for r in readings
    ]
    shapes, sheet = _other_shapes(list(found.columns.values())), found.sheet
    raise Ambiguity(
        f"{sheet.name} has no header (it starts {first_few(sheet.cells.row(0), 6)}), so say what "
        f"its columns are{' and its --separator' if sheet.cells.width == 1 else ''}.",
        [*shapes, *choices] if len(columns) > 4 and not known else [*choices, *shapes],
    )


def _id_pairs(columns: list[Column]) -> list[tuple[Column, Column]]:
    """The user and the item are mostly the first two columns of ids that are not each other's
    names. Where a column has lists, those are the items."""
    ids: list[Column] = []
    for column in (c for c in columns if c.could_be_id and not entry_pattern(c)):
        if not any(is_attribute_of(column, earlier, MIN_ROWS) for earlier in ids):
            ids.append(column)
    lists = [column for column in reversed(columns) if entry_pattern(column)]
    # A column that numbers the rows is the user only if nothing else can be.
    repeating = [column for column in ids if not column.is_unique or len(column.cells) < MIN_ROWS]
    if len(unscaled := [column for column in repeating if not _is_rating(column)]) > 1:
        repeating = unscaled
    if lists and ids:
        return [((repeating or ids)[0], item) for item in lists]
    first = (repeating if len(repeating) > 1 else ids)[:2]
    pairs = [(first[0], first[1]), (first[1], first[0])] if len(first) == 2 else []
    later = [column for column in repeating[2:4] if not column.is_scale and not column.is_whole]
    return pairs + [(first[0], item) for item in later]


def _is_rating(column: Column) -> bool:
    """A few small numbers in order are ids."""
    return column.is_scale and not (len(column.cells) >= MIN_ROWS and column.values.is_sorted())


def _is_sure(roles: Roles) -> bool:
    """Whether the ids' own pattern shows which is which."""

    def looks_like(role: str, column: Column | None) -> bool:
        is_code = column is not None and column.share(r"\d+|[a-z]+") < 1
        return is_code and column is not None and column.share(ID_PATTERNS[role]) >= NEARLY_ALL

    is_user, is_item = (looks_like(role, roles[role]) for role in ("user", "item"))
    return is_item or (is_user and not looks_like("user", roles["item"]))


def _time_and_event(columns: list[Column]) -> dict[str, Column]:
    dates = [column for column in columns if column.time_kind == "date"]
    epochs = [column for column in columns[1:] if column.time_kind == "epoch"]
    events = [column for column in columns if column.holds_event_types]
    found = {"timestamp": dates[:1] or epochs[-1:], "event": events[:1]}
    return {role: some[0] for role, some in found.items() if some}


def _values(columns: list[Column]) -> list[dict[str, Column]]:
    """The roles that the columns of numbers could have together, the likeliest first."""
    is_counter = [c.is_whole and c.is_unique and c.values.is_sorted() for c in columns]
    numeric = [
        c
        for c, counts in zip(columns, is_counter, strict=True)
        if c.numbers is not None and not (counts and len(c.cells) >= MIN_ROWS)
    ]
    positive = [column for column in numeric if share_true(column.values >= 0) > NEARLY_ALL]
    counts, sums = ([c for c in positive if c.is_whole == whole] for whole in (True, False))
    if len(numeric) == 2 and counts and sums:
        return [{"quantity": counts[0], role: sums[0]} for role in ("amount", "price")]
    if scales := [column for column in numeric if _is_rating(column)]:
        return [{"rating": column} for column in sorted(scales, key=lambda c: -c.n_distinct)[:2]]
    if len(numeric) == 1 and numeric[0].is_flag and numeric[0].n_distinct > 1:
        return [{"label": numeric[0]}, {}]
    if len(numeric) == 1 and positive:
        return [{"weight": positive[0]}, *([{"amount": sums[0]}] if sums else []), {}]
    return [{}]


def _other_shapes(columns: list[Column]) -> list[Choice]:
    """Lines of one length may still be a matrix, or lists if their columns hold the same things."""
    if len(columns) < 3 or any(column.time_kind == "date" for column in columns):
        return []
    if all(column.is_flag or share_true(column.values.abs() < 100) == 1 for column in columns[1:]):
        return [{"shape": "users-by-items"}] if len(columns) > 4 else []
    first, earlier, last = columns[0], columns[-2], columns[-1]
    if last.is_scale or not last.could_be_id:
        return []
    is_shared = share_true(last.text.is_in(earlier.text.implode())) > 0.2
    shapes = {"user-then-items": first.is_unique, "baskets": is_shared}
    return [{"shape": shape} for shape, is_possible in shapes.items() if is_possible]
