"""Who is asked about: the users of a request, and their stored or given histories."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import polars as pl

from recfw.data.info import DatasetInfo
from recfw.data.queries import Queries
from recfw.data.vocabulary import distinct, find_sorted
from recfw.errors import RecfwError, first_few, warn
from recfw.ingest.history import (
    ANONYMOUS,
    RequestHistories,
    build_histories,
    read_added,
    read_history,
    with_events,
)
from recfw.model.histories import Histories


@dataclass(frozen=True, eq=False)
class Request:
    """The distinct, normalized ids of the `users`, and where their histories come from."""

    info: DatasetInfo
    users: pl.Series
    stored: Histories
    given: RequestHistories | None
    recent: pl.DataFrame | None = None

    @classmethod
    def of(
        cls,
        info: DatasetInfo,
        stored: Histories,
        users: Any,
        history: Any,
        reading: Mapping[str, Any],
    ) -> Self:
        """From the `users` and `history` arguments of `Model.recommend`."""
        ids, owner = None, cast(str | None, ANONYMOUS)
        if users is not None:
            if hasattr(users, "columns"):
                raise RecfwError(
                    "users is a frame; give one of its columns, or pass it as history."
                )
            several = isinstance(users, Iterable) and not isinstance(users, str)
            ids = info.users.normalize_ids(users if several else [users])
            ids = ids.unique(maintain_order=True) if len(ids) > 1 else ids
            owner = ids[0] if len(ids) == 1 else None
        if history is None:
            return cls(info, known_users(info, stored) if ids is None else ids, stored, None)
        if isinstance(history, list | tuple) and not history and owner is not None:
            ids, nothing = pl.Series("user", [owner]), pl.DataFrame(schema={"user": pl.Int32})
            return cls(info, ids, stored, RequestHistories(ids, info.queries(ids, nothing)))
        given = build_histories(read_history(history, info, reading, owner), info, reading)
        if ids is not None and len(given.users) and (find_sorted(given.users, ids) < 0).all():
            warn(f"The history is that of other users ({first_few(given.users)}), and is not used.")
        return cls(info, given.users if ids is None else ids, stored, given)

    def with_recent(self, events: Any, is_everyone: bool) -> Self:
        """With events that add to the histories. If no users were named, it asks about theirs."""
        if events is None or (isinstance(events, list | tuple) and not events):
            return self
        owner = ANONYMOUS if is_everyone else self.users[0] if len(self.users) == 1 else None
        rows = read_added(events, self.info, self.info.end, owner)
        return replace(
            self, recent=rows, users=distinct(rows["user"]) if is_everyone else self.users
        )

    def queries(self, users: pl.Series) -> Queries:
        """One query for each of these ids."""
        found = (
            self.stored.get(users) if self.given is None else self.given.get(users, self.stored.get)
        )
        return found if self.recent is None else with_events(self.info, users, found, self.recent)


def known_users(info: DatasetInfo, histories: Histories) -> pl.Series:
    """The ids of the training set, and then any others that have added events."""
    if histories.added is None:
        return info.users.ids
    added = distinct(histories.added["user"])
    return pl.concat([info.users.ids, added.filter(info.users.index(added) < 0)])


def unknown_users(ids: pl.Series, queries: Queries) -> list[str]:
    """The ids that have neither a history nor a row in the user table."""
    if queries.lengths.all():
        return []
    return ids.filter(
        queries.attributes.to_series(0).is_null() & pl.Series(queries.lengths == 0)
    ).to_list()


def warn_of_unknown(unknown: list[str], n_users: int) -> None:
    if unknown and unknown != [ANONYMOUS]:
        doubt = " The ids may not match the model's." if len(unknown) == n_users else ""
        warn(
            f"{len(unknown):,} of {n_users:,} users are unknown ({first_few(unknown)}) and get the "
            f"fallback.{doubt}"
        )
