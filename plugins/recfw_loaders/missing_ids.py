"""Where no name says which column is the user or the item: a substitute, or else an error."""

import re
from itertools import product

import polars as pl

from recfw import RecfwError
from recfw.errors import first_few
from recfw_loaders.ambiguity import Ambiguity, Choice, column_choice
from recfw_loaders.assignment import Assignment
from recfw_loaders.contents import MIN_ROWS, Column, determines, is_attribute_of
from recfw_loaders.names import is_attribute_name
from recfw_loaders.roles import ITEM_FACTS

ONE_PERSON = "me"  # the user of a personal export
MAX_CANDIDATES = 4
MIN_USERS = 8  # a column with fewer values and no likely name holds some kind or category


def settle_missing_ids(found: Assignment) -> None:
    """Afterwards the user has a source, and so has the item unless the rows are whole orders."""
    if not found.has("user") and found.has("session"):
        found.sources["user"] = found.sources["session"]
    missing = {
        role: _candidates(found, role) for role in ("user", "item") if role not in found.sources
    }
    if missing and not (len(missing) == 1 and _settle(found, *next(iter(missing.items())))):
        raise _ambiguity(found, missing)
    if not found.has("user"):
        found.sources["user"] = found.sources["order"] if found.has("order") else pl.lit(ONE_PERSON)
        if found.has("order"):
            found.notes.append("No customers are named, so each order counts as one.")
    if not found.has("item"):
        if found.reading.table_kind != "events":
            raise RecfwError(
                f"{found.sheet.name} has no item column; name it with --column item=NAME."
            )
        found.notes.append("No items are named, which is enough for segments and churn.")
        found.sources |= {fact: [] for fact in ITEM_FACTS}


def _settle(found: Assignment, role: str, candidates: list[Column]) -> bool:
    """Orders may lack a role if nothing could fill it. Other logs may have just one likely id."""
    ids = [c for c in candidates if c.phrase.endswith(" id") and c in found.free]
    named = [column for column in ids if column.score(role)]
    if _can_lack(found, role):
        if not candidates and found.sheet.named:
            found.sources[role] = []
    elif role == "user" and len(named) == 1 and found.has("rating"):
        found.set(role, named[0], by_contents=True)
    elif len(ids) == 1 == sum(c in found.free for c in candidates) and not found.has_money:
        found.set(role, ids[0], by_contents=True)
    return role in found.sources


def _can_lack(found: Assignment, role: str) -> bool:
    if role == "user":
        return found.has("order")
    return found.has("timestamp") and (found.has_money or found.has("order"))


def _candidates(found: Assignment, role: str) -> list[Column]:
    """The columns that could fill a role, the likeliest first."""
    spare = [found.get(fact) for fact in ("title", "category", "brand", "event") if role == "item"]
    unnamed = [c for c in found.free if not c.scores and not is_attribute_name(c.name)]
    columns = [*found.ranked(role, 1), *filter(None, spare), *unnamed]
    columns = [c for c in columns if c.could_be_id and _fits(found, role, c)]
    return sorted(
        columns,
        key=lambda c: (
            role == "user" and not c.holds_emails,
            -c.score(role),
            not c.phrase.endswith("id"),
            c.is_scale,
            -c.n_distinct,
        ),
    )[:MAX_CANDIDATES]


def _fits(found: Assignment, role: str, column: Column) -> bool:
    """An order has one customer. A user is no property of an item, nor the reverse."""
    order, other = found.get("order"), found.get("item" if role == "user" else "user")
    if role == "user" and order is not None and not determines(order, column):
        return False
    if len(column.cells) < MIN_ROWS:
        return True
    # Something that never comes twice is of no use to a recommender, and mostly numbers the rows.
    is_new_each_time = (
        column.is_unique and column.text.count() >= MIN_ROWS and not column.score(role)
    )
    if role == "item" and column.is_unique and _can_lack(found, role):
        return False
    if (
        role == "user"
        and column.n_distinct < MIN_USERS
        and not column.score(role)
        and not column.phrase.endswith("id")
    ):
        return False
    is_property = is_attribute_of(column, other, MIN_ROWS) or (
        column is found.get("event") and column.holds_event_types
    )
    return (
        column.n_distinct > 2
        and not (column.is_scale and not column.phrase.endswith("id"))
        and not is_new_each_time
        and not is_property
    )


def _ambiguity(found: Assignment, missing: dict[str, list[Column]]) -> Ambiguity:
    sheet, names = found.sheet, {role: [c.name for c in some] for role, some in missing.items()}
    # Without users, a file may be one person's own history.
    if "user" in missing and (
        found.has("order") or not any(c.score("user") for c in missing["user"])
    ):
        names["user"].append("none")
    if "user" in missing:  # a wholesaler's customers are stores
        stores = (
            c for c in found.free if re.fullmatch("(store|shop|branch) (id|number)", c.phrase)
        )
        names["user"][:0] = [
            c.name for c in stores if c.n_distinct >= MIN_ROWS and c.name not in names["user"]
        ]
    if "item" in missing and (
        _can_lack(found, "item") or (found.has("timestamp") and not found.has("rating"))
    ):
        likely = [c for c in missing["item"] if c.score("item") or not _can_lack(found, "item")]
        names["item"].insert(len(likely), "none")
    choices: list[Choice] = [
        column_choice(**dict(zip(missing, chosen, strict=True)))
        for chosen in product(*names.values())
        if len(set(chosen)) == len(chosen)
    ]
    values = list(found.columns.values())[1:]
    if (
        "item" in missing
        and len(values) > 1
        and all(c.is_scale or c.is_flag or not c.few for c in values)
    ):
        shapes = ("users-by-items", "items-by-users")[: len(missing)]
        choices = [*({"shape": shape} for shape in shapes), *choices]
    role = next(iter(missing))
    omitted = f" Not read, since its keys are data: {first_few(sheet.omitted)}."
    return Ambiguity(
        f"{sheet.name} has no {role} column among {first_few(sheet.cells.columns, 12)}; "
        f"name it with --column {role}=NAME.{omitted if sheet.omitted else ''}",
        choices,
    )
