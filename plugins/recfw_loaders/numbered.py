"""Reads a table without a header by its contents, or offers the ways in which it could be read."""

from itertools import permutations

from recfw.errors import first_few
from recfw_loaders.assignment import Assignment
from recfw_loaders.contents import NEARLY_ALL, Column
from recfw_loaders.numbers import share_true
from recfw_loaders.questions import Choice, Question, naming

# Ids that tell their role: addresses and Amazon's reviewers; ASINs and ISBNs.
ID_PATTERNS = {"user": r"[^@\s]+@[^@\s]+\.\w+|A[0-9A-Z]{11,27}", "item": r"B[0-9A-Z]{9}|\d{9}[\dX]"}


def name_by_contents(found: Assignment) -> None:
    """Settles the user and the item, unless that has been done."""
    if "user" in found.sources or "item" in found.sources:
        return
    columns = [c for c in found.free if c.n_distinct > 1 or (c.few and len(c.cells) < 20)]
    roles = _time_and_event(columns)
    columns = [column for column in columns if column not in roles.values()]
    ids = [column for column in columns if column.could_be_id][:2]
    values = _values([column for column in columns if column not in ids])
    for user, item in permutations(ids) if len(columns) <= 3 and len(ids) == 2 else ():
        if (
            _is(user, "user")
            and not _is(item, "user")
            or _is(item, "item")
            and item.share(r"\d+") < 1
        ):
            if len(values) == 1:
                for role, column in {"user": user, "item": item, **values[0], **roles}.items():
                    found.set(role, column, by_contents=True)
                return

    readings = [
        {"user": user, "item": item, **value, **roles}
        for user, item in (permutations(ids) if len(ids) == 2 else ())
        for value in values
    ]
    choices = [_choice(reading) for reading in readings]
    if ids and "timestamp" in roles:
        for money in _values(rest := [column for column in columns if column is not ids[0]]):
            if "amount" in money and len(money) == len(rest):
                choices.insert(0, _choice({"user": ids[0], "item": None, **money, **roles}))
    shapes = _other_shapes(list(found.columns.values()))
    sheet = found.sheet
    hint = " and its --separator" if sheet.cells.width == 1 else ""
    raise Question(
        f"{sheet.name} has no header (it starts {first_few(sheet.cells.row(0), 6)}), so say what "
        f"its columns are{hint}.",
        [*shapes, *choices] if len(columns) > 4 else [*choices, *shapes],
    )


def _is(column: Column, role: str) -> bool:
    return column.share(ID_PATTERNS[role]) >= NEARLY_ALL and column.share(str.isalpha) == 0


def _time_and_event(columns: list[Column]) -> dict[str, Column]:
    dates = [column for column in columns if column.time_kind == "date"]
    epochs = [column for column in columns[1:] if column.time_kind == "epoch"]
    events = [column for column in columns if column.holds_event_types]
    found = {"timestamp": dates[:1] or epochs[-1:], "event": events[:1]}
    return {role: some[0] for role, some in found.items() if some}


def _values(columns: list[Column]) -> list[dict[str, Column]]:
    """The roles that the columns of numbers could have together, the likeliest first."""
    numeric = [c for c in columns if c.numbers is not None]
    positive = [
        c for c in numeric if c.numbers is not None and share_true(c.numbers >= 0) > NEARLY_ALL
    ]
    counts, sums = ([c for c in positive if c.is_whole == whole] for whole in (True, False))
    if len(numeric) == 2 and counts and sums:
        return [{"quantity": counts[0], role: sums[0]} for role in ("amount", "price")]
    if scales := [column for column in numeric if column.is_scale]:
        return [{"rating": scales[0]}]
    if len(numeric) == 1 and numeric[0].is_flag and numeric[0].n_distinct > 1:
        return [{"label": numeric[0]}, {}]
    if len(numeric) == 1 and positive:
        return [{"weight": positive[0]}, *([{"amount": sums[0]}] if sums else []), {}]
    return [{}]


def _other_shapes(columns: list[Column]) -> list[Choice]:
    """Lines of one length may still be lists, if their columns hold the same things."""
    if len(columns) < 3:
        return []
    if all(column.is_scale or column.is_flag or column.has_fractions for column in columns[1:]):
        return [{"shape": "users-by-items"}] * (len(columns) > 4)
    earlier, last = columns[-2].text, columns[-1].text.drop_nulls()
    if not columns[-1].is_scale and columns[0].is_unique and columns[-1].could_be_id:
        return [{"shape": "user-then-items"}, {"shape": "baskets"}][
            : 1 + last.is_in(earlier.implode()).any()
        ]
    is_shared = not columns[-1].is_scale and share_true(last.is_in(earlier.implode())) > 0.5
    return [{"shape": "baskets"}] * is_shared


def _choice(reading: dict[str, Column] | dict[str, Column | None]) -> Choice:
    return naming(**{role: column.name if column else "none" for role, column in reading.items()})
