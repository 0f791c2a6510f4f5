"""Erases people from a data set, and knows them again without keeping their ids."""

import hashlib
import re
import secrets
from bisect import bisect
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any, Self, cast

import polars as pl

from recfw.data.blocks import Blocks
from recfw.data.dataset import Dataset
from recfw.data.info import DatasetInfo
from recfw.data.ledger import FORGOTTEN
from recfw.errors import RecfwError
from recfw.ingest.revisions import EDITED
from recfw.ingest.spelling import padded_width
from recfw.ingest.tables import load_user_ids


@dataclass(frozen=True)
class SuppressionList:
    """The people who were forgotten, as salted hashes of their ids.

    Attributes:
        digests: For each salt, the SHA-256 digests that were made with it.
    """

    digests: Mapping[str, list[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, data: Dataset | DatasetInfo) -> Self:
        """The list that a data set carries along, into models and their updates too.

        Args:
            data: Any data set, or a model's `info`.
        """
        return cls(data.settings.get(FORGOTTEN, {}))

    def with_users(self, users: Any) -> Self:
        """A copy with more people.

        Args:
            users: An id, a list of ids, a `Path` or a frame with ids, or another such list.
        """
        if isinstance(users, SuppressionList):
            added = users.digests
        else:
            if isinstance(users, PathLike) or hasattr(users, "columns"):
                users = load_user_ids(users)
            ids = [users] if isinstance(users, str | int) else users
            salt = next(iter(self.digests), None) or secrets.token_hex(16)
            added = {salt: [_digest(salt, str(one)) for one in ids]}
        merged = {
            salt: sorted({*self.digests.get(salt, ()), *added.get(salt, ())})
            for salt in {**self.digests, **added}
        }
        return replace(self, digests={salt: found for salt, found in merged.items() if found})

    def __len__(self) -> int:
        return sum(map(len, self.digests.values()))

    def __contains__(self, user: str) -> bool:
        """Like `among` for one id, in a time that hardly depends on the list's length."""
        for salt, digests in self.digests.items():  # which are sorted
            for digest in (_digest(salt, text) for text in {user, user.lstrip("0")}):
                if digests[bisect(digests, digest) - 1] == digest:
                    return True
        return False

    def among(self, ids: pl.Series) -> pl.Series:
        """The distinct ids that are on the list, as text.

        Args:
            ids: Ids of users.
        """
        known = {salt: set(digests) for salt, digests in self.digests.items()}
        texts = (ids if known else ids.clear()).drop_nulls().unique().cast(pl.String)
        is_padded = padded_width(texts)  # then a spreadsheet may have dropped the request's zeros

        def is_listed(one: str) -> bool:
            spellings = {one, one.lstrip("0")} if is_padded else {one}
            return any(_digest(salt, text) in known[salt] for salt in known for text in spellings)

        return pl.Series(ids.name, list(filter(is_listed, texts)), pl.String)

    def carried_by(self, settings: dict[str, Any]) -> dict[str, Any]:
        """A data set's settings with this list in them.

        Args:
            settings: The settings, which are left unchanged.
        """
        return settings | {FORGOTTEN: self.digests} if self else settings

    def erase[Data: Dataset | Blocks](self, data: Data) -> Data:
        """A data set without these people, which carries the list. Its ledger only counts their
        rows.

        Args:
            data: The data set, which is left unchanged.
        """
        if not self:
            return data
        if isinstance(data, Blocks):
            blocks = data.then(self.erase_from_block, self._carried_by(data.meta))
            return cast(Data, blocks)
        return cast(Data, self._erased(self._carried_by(data)))

    def _carried_by(self, data: Dataset) -> Dataset:
        return replace(data, settings=self.of(data).with_users(self).carried_by(data.settings))

    def _erased(self, data: Dataset) -> Dataset:
        others = (
            table["user"]
            for table in (data.ledger.rejects, data.returns, data.hidden)
            if len(table)
        )
        # Where users follow users, a person is an item too.
        keys = ["user", "item"] if data.settings.get("exclude_self") else ["user"]
        items = [data.items.ids.alias("user")] if "item" in keys else []
        people = self.among(pl.concat([data.users.ids, *others, *items]))
        return _without(data, people, keys) if len(people) else data

    def erase_from_block(self, block: Dataset) -> Dataset:
        """Like `erase`, for a block of users, which may be left empty.

        Args:
            block: The block, which is left unchanged.
        """
        if not self:
            return block
        tables = (table["user"] for table in (block.returns, block.hidden) if len(table))
        people = self.among(pl.concat([block.users.ids, *tables])).implode()
        gone = block.users.ids.is_in(people).to_numpy()
        kept = block.filter_side_tables(~pl.col("user").is_in(people).fill_null(False))
        users = replace(block.users, listed=block.users.listed & ~gone)
        kept = replace(kept.take(~gone[block.user]), users=users)
        if block.settings.get("exclude_self"):
            followed = block.items.ids.is_in(self.among(block.items.ids).implode())
            kept = kept.with_catalog(block.items.take(~followed.to_numpy()))
        return kept.compact()


def blanked(rows: pl.DataFrame, is_theirs: pl.Expr) -> pl.DataFrame:
    """The rows, with nothing left of some but their place and the reason why."""
    reason = pl.col("reason") if "reason" in rows else None
    return rows.with_columns(
        pl.when(~is_theirs).then(pl.exclude("file", "line", "reason")),
        reason=pl.when(is_theirs).then(pl.lit(FORGOTTEN)).otherwise(reason),
    )


def _without(data: Dataset, people: pl.Series, keys: list[str]) -> Dataset:
    is_theirs = pl.any_horizontal(pl.col(keys).is_in(people.implode())).fill_null(False)
    users, items = (
        side.ids.is_in(people.implode()).to_numpy() & (side.ids.name in keys)
        for side in (data.users, data.items)
    )
    gone = users[data.user] | items[data.item]
    if gone.all():
        raise RecfwError("No event would be left without these people; remove the data as a whole.")
    ledger, was_theirs = data.ledger, is_theirs
    # An order's earlier version may have an address that they had before.
    if "order" in data.events and "order" in ledger.rejects:
        theirs = data.events.filter(gone).select("order").to_series().implode()
        was_theirs |= pl.col("order").is_in(theirs).fill_null(False) & (pl.col("reason") == EDITED)
    # A number within a date names nobody.
    mention = re.compile(rf"(?<!\w)(?<!\d-)({'|'.join(map(re.escape, people))})(?!\w|-\d)", re.I)
    named = list(filter(mention.search, ledger.rejects["file"].drop_nulls().unique()))
    ledger = replace(
        ledger,
        rejects=blanked(ledger.rejects, was_theirs).with_columns(
            pl.when(~pl.col("file").is_in(named)).then("file")
        ),
        origins=None if ledger.origins is None else ledger.origins.filter(~gone),
        notes=tuple(text for text in ledger.notes if not mention.search(text)),
        warnings=tuple(text for text in ledger.warnings if not mention.search(text)),
    ).with_rejects(pl.DataFrame({"reason": [FORGOTTEN] * int(gone.sum())}, {"reason": pl.String}))
    return replace(
        data.filter_side_tables(~is_theirs).take(~gone),
        users=replace(data.users, listed=data.users.listed & ~users),
        items=replace(data.items, listed=data.items.listed & ~items),
        ledger=ledger,
    ).compact()


def _digest(salt: str, user: str) -> str:
    """An address counts in any case, and a number with or without ".0"."""
    text = user.strip()
    text = text.lower() if "@" in text else re.sub(r"^(\d+)\.0$", r"\1", text)
    return hashlib.sha256(f"{salt}{text}".encode()).hexdigest()
