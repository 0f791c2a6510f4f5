"""Finds the columns that name things: the user, the item, the order and the session."""

from recfw_loaders.assignment import Assignment
from recfw_loaders.contents import NEARLY_ALL, Column, agreement, is_attribute_of
from recfw_loaders.names import CLEAR, is_attribute_name
from recfw_loaders.roles import FACTS

MAX_LINE_NUMBER = 200
MIN_ROWS = 20  # with fewer, counts of distinct values say little
MUCH_FINER = 3  # times as many distinct values


def find_ids(found: Assignment) -> None:
    found.choose("order", lambda column: column.score("order") > 70 or column.could_be_id)
    found.choose("session")
    found.choose("item", lambda column: _is_item(found, column))
    found.choose("user", lambda column: _is_user(found, column))
    if found.has("user"):
        found.choose("visitor")
    item = found.get("item")
    found.choose("title", lambda column: _is_title(column, item))
    for fact in FACTS[1:]:
        found.choose(fact)


def find_unnamed_order(found: Assignment) -> None:
    """In sales, a column is the order if it groups lines that have one customer and one time."""
    user, time, item = (found.get(role) for role in ("user", "timestamp", "item"))
    if "order" in found.sources or user is None or time is None or item is None:
        return
    for column in found.free:
        is_number = column.phrase.endswith((" id", "number")) or column is next(
            iter(found.columns.values())
        )
        if column.scores or not is_number or is_attribute_name(column.name) or column.is_unique:
            continue
        has_one = all(agreement(column.text, other.text)[0] >= 0.98 for other in (user, time))
        if has_one and column.could_be_id and column.n_distinct > max(user.n_distinct, MIN_ROWS):
            found.set("order", column, by_contents=True)
            return


def _is_user(found: Assignment, column: Column) -> bool:
    """A likely name may still stand for a ledger's account or the shop's own: one that goes with
    the item, or that has far fewer values than another column which names people."""
    if column.score("user") < CLEAR and not column.could_be_id:
        return False
    others = [c for c in found.ranked("user") if c is not column and not c.score("visitor")]
    if len(column.cells) < MIN_ROWS or not others:
        return True
    is_coarse = any(
        c.n_distinct > MUCH_FINER * column.n_distinct
        and c.text.count() <= column.text.count() / NEARLY_ALL
        for c in others
    )
    is_empty = not column.few and any(c.few for c in others)
    return not (
        is_coarse
        or is_empty
        or (column.n_distinct < MIN_ROWS and is_attribute_of(column, found.get("item"), MIN_ROWS))
    )


def _is_item(found: Assignment, column: Column) -> bool:
    if column.score("item") < CLEAR:
        return column.could_be_id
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
    if column.score("title") < 75 and column.is_whole:
        return False
    share, repeats = (1, 0) if item is None else agreement(item.text, column.text)
    return share >= 0.5 or repeats < MIN_ROWS
