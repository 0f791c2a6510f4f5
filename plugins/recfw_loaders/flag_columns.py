"""Finds the columns of yes and no, and what a "no" in each means."""

import re

import polars as pl

from recfw.toolkit import EVENT_PATTERNS, event_kind
from recfw_loaders.ambiguity import Ambiguity, column_choice
from recfw_loaders.assignment import Assignment
from recfw_loaders.contents import Column
from recfw_loaders.lexicon import normalize_name, words_of
from recfw_loaders.numbers import is_true, share_true
from recfw_loaders.roles import MONEY

# Without "is", "was" or "flag". A "no" is no event under the first, and a dislike under the second.
LABEL = r"click(ed)?|label|target|y|interaction|response|watched|viewed|played"
OPINION = r"recommend(ed|s)?|vote|votedup|thumbs?up"


def find_flags(found: Assignment) -> None:
    """Settles `label`, and turns the other flags into event types."""
    if not found.has("quantity", "order", "rating", "event", *MONEY):
        _choose(found, [column for column in found.free if column.is_flag])
    event, opinion, dislike = map(found.get, ("event", "opinion", "dislike"))
    if event and event.is_flag and (kind := _kind(event)) in EVENT_PATTERNS:
        found.sources["event"] = pl.when(_yes(event)).then(pl.lit(kind)).otherwise(pl.lit("view"))
    elif opinion:
        liked = pl.when(_yes(opinion)).then(pl.lit("like"))
        found.sources["event"] = liked.when(_cells(opinion).is_not_null()).then(pl.lit("dislike"))
    elif dislike:
        found.sources["event"] = pl.when(_yes(dislike)).then(pl.lit("dislike"))


def _choose(found: Assignment, flags: list[Column]) -> None:
    labels = [column for column in flags if re.fullmatch(LABEL, _bare(column))]
    stronger = [column for column in flags if _kind(column) in ("purchase", "favorite")]
    opinions = [column for column in flags if re.fullmatch(OPINION, _bare(column))]
    if "dislike" not in found.sources:
        found.set("dislike", next((c for c in flags if _kind(c) == "dislike"), None))
    if found.sources.keys() & {"label", "opinion", "event"}:
        return
    if labels:
        found.sources["label"] = [c.name for c in (*labels, *stronger, found.get("dislike")) if c]
    elif opinions:
        found.set("opinion", opinions[0])
    elif stronger and not found.has("dislike"):
        flag = stronger[0]
        # Most things that people give their opinion on, they like. Few that they see, they mark.
        is_like = _kind(flag) == "favorite" and _bare(flag).startswith("like")
        if is_like and share_true(is_true(flag.text)) >= 0.5:
            found.set("opinion", flag, by_contents=True)
        elif _kind(flag) == "favorite" and not is_like:
            found.set("event", flag, by_contents=True)
        else:
            raise Ambiguity(
                f"In {found.sheet.name}, a row that is not {flag.name!r} could be a view"
                f"{', a dislike' if is_like else ''} or no event at all.",
                [
                    column_choice(**{role: flag.name})
                    for role in ("event", "label", "opinion")[: 2 + is_like]
                ],
            )


def _bare(column: Column) -> str:
    return "".join(
        word for word in words_of(column.name) if word not in ("is", "was", "has", "flag")
    )


def _kind(column: Column) -> str:
    """The type of event that a name such as `is_purchased` stands for."""
    bare = _bare(column)
    return event_kind(bare) if re.fullmatch(r"[a-z]{3,9}|thumbsdown", bare) else "other"


def _cells(column: Column) -> pl.Expr:
    return pl.col(normalize_name(column.name))


def _yes(column: Column) -> pl.Expr:
    return is_true(_cells(column))
