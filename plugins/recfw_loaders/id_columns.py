"""Finds the columns that name things: the user, the item, the order and the session."""

from itertools import product

import polars as pl

from recfw import RecfwError
from recfw.errors import first_few
from recfw_loaders.assignment import Assignment
from recfw_loaders.contents import Column, agreement, determines
from recfw_loaders.names import CLEAR, is_attribute_name
from recfw_loaders.questions import Choice, Question, naming
from recfw_loaders.roles import FACTS, MONEY

ONE_PERSON = "me"  # the user of a personal export
MAX_CANDIDATES = 4
MAX_LINE_NUMBER = 200


def find_ids(found: Assignment) -> None:
    found.choose("order", lambda column: column.score("order") > 70 or _is_id(column))
    found.choose("session")
    found.choose("user", lambda column: column.score("user") >= CLEAR or _is_id(column))
    found.choose("item", lambda column: _is_item(found, column))
    if found.has("user"):
        found.choose("visitor")
    item = found.get("item")
    found.choose("title", lambda column: _is_title(column, item))
    for fact in FACTS[1:]:
        found.choose(fact)


def settle_missing_ids(found: Assignment) -> None:
    """Finds a stand-in for a missing user or item, or else asks which column it is."""
    if not found.has("user") and found.has("session"):
        found.sources["user"] = found.sources["session"]
    open_ = [role for role in ("user", "item") if role not in found.sources]
    candidates = {role: _candidates(found, role) for role in open_}
    has_money = any(map(found.has, ("price", *MONEY)))
    can_lack = {
        "user": found.has("order"),
        "item": found.has("timestamp") and (has_money or found.has("order")),
    }
    if len(open_) == 1:
        role, others = open_[0], candidates[open_[0]]
        if (
            len(others) == 1
            and others[0].phrase.endswith(" id")
            and not has_money
            and not can_lack[role]
        ):
            found.set(role, others[0], by_contents=True)
        elif can_lack[role] and not others and found.sheet.named:
            found.sources[role] = []
    if missing := [role for role in open_ if role not in found.sources]:
        raise _question(found, missing, candidates, can_lack)
    if not found.has("item") and found.reading.table_kind != "events":
        raise RecfwError(f"{found.sheet.name} has no item column; name it with --column item=NAME.")
    if not found.has("user"):
        found.sources["user"] = found.sources["order"] if found.has("order") else pl.lit(ONE_PERSON)
        found.notes += ["No customers are named, so each order counts as one."] * found.has("order")
    if not found.has("item"):
        found.notes.append("No items are named, which is enough for segments and churn.")
        found.sources |= {fact: [] for fact in FACTS if fact != "country"}


def _is_id(column: Column) -> bool:
    return column.could_be_id and not (column.is_flag and len(column.cells) > 5)


def _is_item(found: Assignment, column: Column) -> bool:
    if column.score("item") < CLEAR:
        return column.could_be_id
    # "Item #" may number the lines of an order, and the titles then tell.
    titles = [other for other in found.ranked("title") if other is not column]
    if not titles or not column.phrase.endswith("number") or not column.is_whole:
        return True
    numbers = column.numbers
    assert numbers is not None
    if not numbers.is_between(0, MAX_LINE_NUMBER).all() or not (numbers == 1).any():
        return True
    share, repeats = agreement(column.text, titles[0].text)
    if not repeats:
        raise found.tie("item", [column, titles[0]])
    return share > 0.9


def _is_title(column: Column, item: Column | None) -> bool:
    """An item has one title, unlike a review's. Some shops reword theirs now and then."""
    if column.score("title") < 75 and column.is_whole:
        return False
    return item is None or agreement(item.text, column.text)[0] >= 0.5 or len(item.cells) < 50


def _candidates(found: Assignment, role: str) -> list[Column]:
    """The columns that could fill a role although their names do not say so, the likeliest
    first."""
    spare = [found.get(fact) for fact in ("title", "category", "brand") if role == "item"]
    order = found.get("order")

    def is_possible(column: Column) -> bool:
        if column.score(role):
            return _is_id(column)
        if column.scores or is_attribute_name(column.name) or not _is_id(column):
            return False
        # A row's own number names neither, and nor does a column with one value.
        is_counter = column.is_whole and column.is_unique and not column.phrase.endswith(" id")
        has_rows = len(column.cells) >= 20
        return not (has_rows and (is_counter or column.n_distinct == 1))

    columns = [*filter(is_possible, found.free), *filter(None, spare)]
    if role == "user" and order is not None:  # an order has one customer
        columns = [column for column in columns if determines(order, column)]
    return sorted(columns, key=lambda c: (-c.score(role), not c.phrase.endswith("id"), c.is_scale))[
        :MAX_CANDIDATES
    ]


def _question(
    found: Assignment,
    missing: list[str],
    candidates: dict[str, list[Column]],
    can_lack: dict[str, bool],
) -> Question:
    sheet = found.sheet
    names = {role: [column.name for column in candidates[role]] for role in missing}
    for role in missing:
        # Without users, a file may be one person's own history.
        if can_lack[role] or (role == "user" and not any(c.score(role) for c in candidates[role])):
            names[role].insert(len(names[role]) if role == "user" else 0, "none")
    choices: list[Choice] = [
        naming(**dict(zip(missing, chosen, strict=True)))
        for chosen in product(*names.values())
        if len(set(chosen)) == len(chosen)
    ]
    values = list(found.columns.values())[1:]
    if len(values) > 1 and all(c.numbers is not None or c.is_flag or not c.few for c in values):
        shapes = [{"shape": "users-by-items"}, {"shape": "items-by-users"}][: len(missing)]
        is_likely = (
            "item" in missing and sum(c.is_scale or c.is_flag for c in values) > len(values) / 2
        )
        choices = [*shapes, *choices] if is_likely else choices
    left_out = (
        f" Not read, since its keys are data: {first_few(sheet.omitted)}." if sheet.omitted else ""
    )
    return Question(
        f"{sheet.name} has no {missing[0]} column among {first_few(sheet.cells.columns, 12)}; "
        f"name it with --column {missing[0]}=NAME.{left_out}",
        choices,
    )
