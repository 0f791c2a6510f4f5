"""Finds the columns that name things: the user, the item, the order and the session."""

from dataclasses import replace

from recfw_loaders.assignment import Assignment
from recfw_loaders.contents import (
    MIN_EVIDENCE,
    MIN_ROWS,
    NEARLY_ALL,
    Column,
    agreement,
    determines,
    is_attribute_of,
)
from recfw_loaders.lexicon import words_of
from recfw_loaders.names import CLEAR, SURE, USABLE, is_attribute_name
from recfw_loaders.numbers import share_true
from recfw_loaders.roles import FACTS

MAX_LINE_NUMBER = 200
MUCH_FINER = 3  # times as many distinct values


def find_ids(found: Assignment) -> None:
    found.choose("item", lambda column: _is_item(found, column))
    found.choose("user", lambda column: _is_user(found, column))
    # A till's short order numbers start again, so of two the finer one is the order.
    for role in ("order", "session"):
        fitting = (c for c in found.ranked(role) if _is_group(c, role, found.get("user")))
        found.set(role, max(fitting, key=lambda c: (c.score(role), c.n_distinct), default=None))
    if user := found.get("user"):
        found.choose("visitor")
        if "visitor" not in found.sources and user.text.has_nulls():
            aliases = (column for column in _other_users(found) if _fills_in(column, user))
            found.set("visitor", next(aliases, None), by_contents=True)
    item = found.get("item")
    found.choose("title", lambda column: _is_title(column, item))
    found.fill_items_by_title = item is not None and not _has_other_rows(found, item)
    if (
        item
        and found.fill_items_by_title
        and (title := found.get("title"))
        and item.text.has_nulls()
    ):
        found.columns[item.name] = replace(item, cells=item.text.fill_null(title.text))
    for fact in FACTS[1:]:
        found.choose(fact)


def find_unnamed_order(found: Assignment) -> None:
    """In sales, a column is the order if it groups lines that have one customer and one time."""
    user, time, item = (found.get(role) for role in ("user", "timestamp", "item"))
    if "order" in found.sources or user is None or time is None or item is None:
        return
    first = next(iter(found.columns.values()))
    for column in found.free:
        is_number = column.phrase.endswith((" id", "number")) or column is first
        if column.scores or not is_number or is_attribute_name(column.name) or column.is_unique:
            continue
        has_one = all(agreement(column.text, other.text)[0] >= 0.98 for other in (user, time))
        if has_one and column.could_be_id and column.n_distinct > max(user.n_distinct, MIN_ROWS):
            found.set("order", column, by_contents=True)
            return


def _is_user(found: Assignment, column: Column) -> bool:
    """A likely name may still stand for a ledger's account or the shop's own: one that goes with
    the item, or that has far fewer values than another column which names the same rows' people."""
    if column.score("user") < CLEAR and not column.could_be_id:
        return False
    others = [c for c in _other_users(found) if c is not column and c.few and not c.is_unique]
    if len(column.cells) < MIN_ROWS or not others:
        return True
    has_both = (other.text.filter(column.text.is_not_null()) for other in others)
    is_coarse = any(people.n_unique() > MUCH_FINER * column.n_distinct for people in has_both)
    is_property = is_attribute_of(column, found.get("item"), MIN_ROWS)
    return bool(column.few) and not is_coarse and not (is_property and column.n_distinct < MIN_ROWS)


def _is_group(column: Column, role: str, user: Column | None) -> bool:
    """Unless its name is clear, an order or a session must have one user, and come more than
    once."""
    if column.score(role) >= CLEAR:
        return True
    return (
        column.could_be_id and not column.is_unique and (user is None or determines(column, user))
    )


def _other_users(found: Assignment) -> list[Column]:
    named = (c for c in found.free if c.score("user") > USABLE and not c.score("visitor"))
    return sorted(named, key=lambda column: -column.score("user"))


def _fills_in(column: Column, user: Column) -> bool:
    """Whether it is another name for the users, which guests have too, each their own."""
    guests = column.text.filter(user.text.is_null()).drop_nulls()
    is_alias = determines(user, column) and determines(column, user)
    is_placeholder = len(guests) >= MIN_ROWS and guests.unique_counts().max() > len(guests) / 2  # type: ignore[operator]
    return bool(len(guests)) and is_alias and not is_placeholder and column.score("user") >= CLEAR


def _numbers_lines(column: Column, order: Column) -> bool:
    """Whether it goes up by one from line to line of an order, and starts again with the next."""
    steps = column.values.diff().filter(order.text == order.text.shift())
    return (
        len(steps) >= MIN_ROWS
        and share_true(steps == 1) > 0.98
        and (column.values <= 1).sum() >= 0.9 * order.n_distinct
    )


def _varies(column: Column) -> bool:
    """Unlike a row's own number, or the name of the app that wrote every row."""
    return 1 < column.n_distinct < len(column.cells)


def _has_other_rows(found: Assignment, item: Column) -> bool:
    """Whether the rows without an item are of another type, such as payments or an order's sum."""
    is_blank = item.text.is_null()
    return is_blank.sum() >= MIN_EVIDENCE and any(
        not column.text.filter(is_blank).is_in(column.text.filter(~is_blank).implode()).any()
        for column in found.free
        if column.phrase.endswith("type") and not column.text.has_nulls() and item.few
    )


def _is_item(found: Assignment, column: Column) -> bool:
    if (
        len(column.cells) >= MIN_ROWS
        and not _varies(column)
        and any(map(_varies, found.ranked("item")))
    ):
        return False
    if column.score("item") < CLEAR:  # a description that hardly repeats sums up an order
        return column.could_be_id and not (
            len(column.cells) >= MIN_ROWS
            and "description" in column.phrase
            and column.n_distinct > 0.8 * len(column.cells)
        )
    if words_of(column.name) in (("items",), ("products",)) and column.is_scale and column.is_whole:
        return False  # how many there were
    if any(_numbers_lines(column, order) for order in found.ranked("order")[:1]):
        return False
    # "Item #" may number the lines of an order, and the titles then tell.
    titles = [other for other in found.ranked("title") if other is not column]
    if not titles or not column.phrase.endswith("number") or column.numbers is None:
        return True
    if not column.numbers.is_between(0, MAX_LINE_NUMBER).all() or not (column.numbers == 1).any():
        return True
    share, repeats = agreement(column.text, titles[0].text)
    if not repeats:
        raise found.tie("item", [column, titles[0]])
    return share > NEARLY_ALL


def _is_title(column: Column, item: Column | None) -> bool:
    """An item has one title, unlike a review's. Some shops reword theirs now and then."""
    if column.score("title") < SURE and column.is_whole:
        return False
    share, repeats = (1, 0) if item is None else agreement(item.text, column.text)
    return share >= 0.5 or repeats < MIN_ROWS
