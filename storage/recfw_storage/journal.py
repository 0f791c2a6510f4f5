"""The events that a server takes in, in an SQLite file beside the store.

DuckDB lets one process write, and only while no other reads. SQLite's write-ahead log lets a server
commit at any time, while commands read.
"""

import json
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import polars as pl

from recfw import COLUMNS, RecfwError, SuppressionList
from recfw.toolkit import copy_permissions

FIELDS = ("user", "item", "event", "timestamp", "rating", "quantity", "price", "order")
LATEST = 1_000  # of a user's events, which count in their lists
WAIT_SECONDS = 30
_NAMES = ", ".join(f'"{name}"' for name in FIELDS)
_LATEST_OF_USER = "FROM events WHERE dataset = ? AND user = ? ORDER BY number DESC LIMIT ?"
SCHEMA = f"""
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS events (number INTEGER PRIMARY KEY AUTOINCREMENT, dataset, id, {_NAMES});
CREATE UNIQUE INDEX IF NOT EXISTS by_id ON events (dataset, id) WHERE id IS NOT NULL;
CREATE INDEX IF NOT EXISTS by_user ON events (dataset, user, number);
CREATE TABLE IF NOT EXISTS forgotten (digests);
"""


class Journal:
    """The live events of every data set. It may be used from several threads and processes."""

    def __init__(self, file: Path) -> None:
        self.file, self._own = file, threading.local()
        self._cached: tuple[int, SuppressionList] | None = None

    def add(self, name: str, batches: Sequence[Sequence[Mapping[str, Any]]]) -> list[int]:
        """Commit to disk, and return how many events of each batch are new.

        An event has the `FIELDS`, and an `id` by which it counts once. Its time is by default now.
        """
        now = time.time_ns() // 1000
        insert = f"INSERT OR IGNORE INTO events VALUES (NULL{', ?' * (2 + len(FIELDS))})"
        with self._writing() as database:
            users = pl.Series(
                [event["user"] for batch in batches for event in batch], dtype=pl.String
            )
            people = self._forgotten(database)
            refused = set(people.among(users)) if people else set()
            return [
                database.executemany(
                    insert, (_row(name, e, now) for e in batch if e["user"] not in refused)
                ).rowcount
                for batch in batches
            ]

    def sign_in(self, name: str, visitor: str, user: str) -> None:
        """The visitor's events become the user's."""
        with self._writing() as database:
            if len(self._forgotten(database).among(pl.Series([user]))):
                database.execute(
                    "DELETE FROM events WHERE dataset = ? AND user = ?", (name, visitor)
                )
            move = "UPDATE events SET user = ? WHERE dataset = ? AND user = ?"
            database.execute(move, (user, name, visitor))

    def state(self, name: str, user: str) -> tuple[int, int | None]:
        """The number of the user's events, up to `LATEST`, and a sum that changes with them."""
        if self._is_unused:
            return 0, None
        query = f"SELECT count(*), sum(number) FROM (SELECT number {_LATEST_OF_USER})"
        return self._database.execute(query, (name, user, LATEST)).fetchone()

    def of_users(self, name: str, users: Iterable[str]) -> pl.DataFrame | None:
        """Their latest events, or None."""
        if self._is_unused:
            return None
        query = f"SELECT {_NAMES} {_LATEST_OF_USER}"
        read = self._database.execute
        rows = [row for user in users for row in read(query, (name, user, LATEST)).fetchall()[::-1]]
        return _frame(rows) if rows else None

    def events(self, name: str) -> pl.DataFrame | None:
        """All events of a data set as they came in, or None."""
        if self._is_unused:
            return None
        found = self._database.execute(
            f"SELECT {_NAMES} FROM events WHERE dataset = ? ORDER BY number", (name,)
        )
        parts = [_frame(rows) for rows in iter(lambda: found.fetchmany(100_000), [])]
        return pl.concat(parts, how="diagonal") if parts else None

    def names(self) -> list[str]:
        if self._is_unused:
            return []
        return [name for (name,) in self._database.execute("SELECT DISTINCT dataset FROM events")]

    def forget(self, people: SuppressionList) -> int:
        """Erase these people's events, and refuse their later ones. Returns how many had any."""
        with self._erasing() as database:
            users = [user for (user,) in database.execute("SELECT DISTINCT user FROM events")]
            found = people.among(pl.Series(users, dtype=pl.String))
            database.execute(
                "DELETE FROM events WHERE user IN (SELECT value FROM json_each(?))",
                [json.dumps(found.to_list())],
            )
            everyone = self._forgotten(database).with_users(people)
            database.execute(
                "REPLACE INTO forgotten (rowid, digests) VALUES (1, ?)",
                [json.dumps(everyone.digests)],
            )
            database.execute(f"PRAGMA user_version = {len(everyone)}")  # for `is_forgotten`
        return len(found)

    def is_forgotten(self, user: str) -> bool:
        """Quick enough for every request: the list is read again only when it has grown."""
        if self._is_unused:
            return False
        [size] = self._database.execute("PRAGMA user_version").fetchone()
        if self._cached is None or self._cached[0] != size:
            self._cached = size, self._forgotten(self._database)
        return user in self._cached[1]

    def remove(self, name: str) -> None:
        with self._erasing() as database:
            database.execute("DELETE FROM events WHERE dataset = ?", (name,))

    @property
    def _is_unused(self) -> bool:
        """Only a write makes the file, so a server that gets no events needs no writable folder."""
        return not (hasattr(self._own, "database") or self.file.exists())

    @property
    def _database(self) -> sqlite3.Connection:
        if not hasattr(self._own, "database"):
            if not self.file.exists() and (store := self.file.with_suffix("")).exists():
                self.file.touch()
                copy_permissions(store, self.file)
            with self._reporting():
                database = sqlite3.connect(self.file, timeout=WAIT_SECONDS, autocommit=True)
                database.executescript(
                    f"PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; {SCHEMA}"
                )
            self._own.database = database
        return self._own.database

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        database = self._database
        with self._reporting():
            database.execute("BEGIN IMMEDIATE")
            try:
                yield database
                database.execute("COMMIT")
            finally:
                if database.in_transaction:
                    database.execute("ROLLBACK")

    @contextmanager
    def _erasing(self) -> Iterator[sqlite3.Connection]:
        """Deleted rows are overwritten, and then the log that still has them is emptied."""
        with self._writing() as database:
            yield database
        with self._reporting():
            if database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise RecfwError(f"Another command is reading {self.file}; run this again.")

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise OSError(f"Cannot keep live events in {self.file}: {error}.") from error

    @staticmethod
    def _forgotten(database: sqlite3.Connection) -> SuppressionList:
        found = database.execute("SELECT digests FROM forgotten").fetchone()
        return SuppressionList(json.loads(found[0]) if found else {})


def _row(name: str, event: Mapping[str, Any], now: int) -> tuple[Any, ...]:
    """A time that states no zone is in UTC. One in the future comes from a wrong clock."""
    given: datetime | None = event.get("timestamp")
    moment = (
        min(round(given.replace(tzinfo=given.tzinfo or UTC).timestamp() * 1e6), now)
        if given
        else now
    )
    return (
        name,
        event.get("id"),
        *(moment if key == "timestamp" else event.get(key) for key in FIELDS),
    )


def _frame(rows: list[tuple[Any, ...]]) -> pl.DataFrame:
    """Without the columns that no event has."""
    columns = zip(FIELDS, zip(*rows, strict=True), strict=True)
    return pl.DataFrame(
        [
            pl.Series(key, values, COLUMNS[key])
            for key, values in columns
            if values.count(None) < len(values)
        ]
    )
