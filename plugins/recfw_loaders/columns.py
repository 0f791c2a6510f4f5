"""Gives each column of a sheet its role, from its name, its contents and its relation to others."""

from recfw import Reading, RecfwError
from recfw.errors import first_few, warn
from recfw_loaders.assignment import Assignment
from recfw_loaders.contents import Column, determines
from recfw_loaders.flag_columns import find_flags
from recfw_loaders.headerless import assign_by_contents
from recfw_loaders.id_columns import find_ids, find_unnamed_order
from recfw_loaders.missing_ids import settle_missing_ids
from recfw_loaders.money_columns import find_money
from recfw_loaders.names import CLEAR
from recfw_loaders.order_columns import on_first_lines
from recfw_loaders.preset import Preset
from recfw_loaders.roles import ROLES
from recfw_loaders.sheet import Sheet
from recfw_loaders.signal_columns import find_event_and_rating, find_weight
from recfw_loaders.status_columns import find_statuses
from recfw_loaders.time_columns import find_time

# The roles that matter in tables which are no event logs.
WANTED = {
    "pairs": ("user", "item", "timestamp", "time_of_day", "timezone", "month", "year"),
    "results": ("user", "item", "quantity", "rating", "price"),
}
LIKE_A_USER = 38  # the score of a holder, an author or a recipient


def assign_roles(sheet: Sheet, preset: Preset, reading: Reading) -> Assignment:
    """Raises an `Ambiguity` where the evidence fits several readings."""
    if sheet.cells.width == 0:
        raise RecfwError(f"{sheet.name} is empty; check the export.")
    found = Assignment.start(sheet, preset, reading)
    if not sheet.named:
        assign_by_contents(found)
    find_ids(found)
    if reading.table_kind != "results":
        find_time(found)
    if reading.table_kind == "events":
        find_event_and_rating(found)
        if any(found.ranked(role) or found.has(role) for role in ("quantity", "price", "amount")):
            find_unnamed_order(found)
        find_money(found)
        find_weight(found)
        if found.has("session") and not found.has("timestamp"):
            found.choose("position")
        find_flags(found)
        find_statuses(found)
    settle_missing_ids(found)
    wanted = WANTED.get(reading.table_kind, [r for r in ROLES if r not in ("opinion", "dislike")])
    found.sources = {role: found.sources[role] for role in wanted if found.has(role)}
    found.per_order = on_first_lines(found)
    return found


def describe(found: Assignment) -> str:
    """The note that says which column was read as what."""
    roles = [
        f"{role} = {' or '.join(sources)}"
        for role, sources in found.sources.items()
        if isinstance(sources, list)
    ]
    unused = first_few((column.name for column in found.free), 8)
    return f"Columns: {', '.join(roles)}." + (f" Unused: {unused}." if unused else "")


def warn_of_unused(found: Assignment) -> None:
    """Names the unused columns that might have changed the result."""
    kinds: dict[str, list[str]] = {}
    for column in found.free:
        if column.name not in found.explained and (kind := _looks_like(found, column)):
            kinds.setdefault(kind, []).append(column.name)
    if kinds:
        listed = "; ".join(f"{kind} ({first_few(names, 4)})" for kind, names in kinds.items())
        warn(
            f"{found.sheet.name} has unused columns that look like {listed}. "
            "To use one, name it with --column ROLE=NAME."
        )


def _looks_like(found: Assignment, column: Column) -> str | None:
    """None also for a kind of column that the user has turned down."""
    refused = {role for role, name in found.reading.columns.items() if name.lower() == "none"}
    kinds = {
        "a user": "user" not in refused and _is_like_a_user(found, column),
        "a time": "timestamp" not in refused and _is_like_a_time(found, column),
        "a status": "status" not in refused
        and column.score("status")
        and not column.phrase.endswith("state"),
        "money": refused.isdisjoint(["price", "amount"]) and _is_like_money(found, column),
    }
    return next((kind for kind, is_like in kinds.items() if is_like and column.few), None)


def _is_like_a_user(found: Assignment, column: Column) -> bool:
    """A user's name or address adds nothing, and something that several users share may."""
    if (
        column.score("user") < LIKE_A_USER
        or not column.could_be_id
        or not (user := found.get("user"))
    ):
        return False
    return not (determines(user, column) and determines(column, user))


def _is_like_a_time(found: Assignment, column: Column) -> bool:
    score = column.score("timestamp")
    if column.time_kind in ("date", "epoch"):
        return "never" not in column.phrase and bool(
            score or not column.phrase.endswith(("id", "number"))
        )
    return score >= CLEAR and not found.has("timestamp")


def _is_like_money(found: Assignment, column: Column) -> bool:
    is_named = any(map(column.score, ("money", "amount", "price", "discount")))
    if found.has("quantity") and not found.has_money:
        is_named |= column.has_fractions  # sales without money, and sums that have no role
    return (
        (is_named or column.has_currency_signs)
        and column.share(r".*[1-9].*") > 0
        and not column.is_flag
    )
