"""Named data sets in one DuckDB file."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar

import polars as pl

from recfw import Dataset, Reading, RecfwError, SuppressionList, option
from recfw.errors import suggest, warn, without_passwords
from recfw_storage.database import Database, quoted, rewrite, select, transaction
from recfw_storage.tables import free_schema, read_tables, write_tables

MAX_COPIES = 5  # of files, the latest


@dataclass
class Store:
    """A data set is either the user's, under a name they chose, or a copy that follows a file.

    Only a copy is ever replaced without being asked. A set's `recipe` is a digest of the files and
    options that it was read from, or null once something was appended.
    """

    path: str | None = option(None, "The store's file; by default RECFW_STORE, or recfw.duckdb")

    general: ClassVar = True

    @property
    def file(self) -> Path:
        return Path(self.path or os.environ.get("RECFW_STORE") or "recfw.duckdb")

    def accepts(self, source: Any) -> bool:
        return isinstance(source, str) and source in self.names()

    def paths(self, source: Any) -> list[Path]:
        return []

    def load(self, source: Any, reading: Reading | None = None) -> Dataset:
        self._require_file(source)
        with transaction(self.file) as database:
            return _with_warnings(read_tables(database, _entry(database, source)))

    def entries(self) -> pl.DataFrame:
        """One row per data set, or an empty frame where there is no store yet."""
        if not self.file.exists():
            return pl.DataFrame(schema={"name": pl.String})
        with transaction(self.file) as database:
            return (
                _entries(database)
                .drop("about", "recipe")
                .with_columns(pl.col("imported").dt.truncate("1s"))
            )

    def names(self) -> list[str]:
        return self.entries()["name"].to_list()

    def add(
        self,
        name: str,
        data: Dataset,
        source: str,
        recipe: str | None = None,
        replace: bool = False,
    ) -> None:
        with transaction(self.file, write=True) as database:
            data = _without_forgotten(database, data)
            for entry in _entries(database).filter(name=name, is_copy=False).iter_rows(named=True):
                if not replace and not read_tables(database, entry).frame().equals(data.frame()):
                    raise RecfwError(
                        f"{name!r} is stored already with other events; add to it with --append, "
                        "overwrite it with --replace, or choose another --name."
                    )
            was_there = name in _entries(database)["name"]
            _put(database, name, data, source, recipe, False)
        if was_there:
            rewrite(self.file)

    def update(
        self, name: str, source: str, change: Callable[[Dataset | None], Dataset]
    ) -> Dataset:
        """Change a set, or start it. The file is held, so two appends at once both count."""
        with transaction(self.file, write=True) as database:
            known = _entries(database).filter(name=name).iter_rows(named=True)
            data = change(next((read_tables(database, entry) for entry in known), None))
            data = _without_forgotten(database, data)
            _put(database, name, data, source, None, False)
        return data

    def remove(self, name: str) -> None:
        """No byte of the set stays in the file."""
        self._require_file(name)
        with transaction(self.file, write=True) as database:
            _drop(database, _entry(database, name))
        rewrite(self.file)

    def suppression_list(self) -> SuppressionList:
        """The people who were forgotten."""
        if not self.file.exists():
            return SuppressionList()
        with transaction(self.file) as database:
            return _suppression_list(database)

    def forget(self, users: Any) -> dict[str, int]:
        """Erase people from every set, now and later. Returns how many users each set has lost."""
        lost = {}
        with transaction(self.file, write=True) as database:
            people = _suppression_list(database).with_users(users)
            database.execute("CREATE OR REPLACE TABLE forgotten (salt TEXT, digest TEXT)")
            for salt, digests in people.digests.items():
                database.execute("INSERT INTO forgotten SELECT ?, unnest(?)", [salt, digests])
            for entry in _entries(database).iter_rows(named=True):
                name, data = entry["name"], read_tables(database, entry)
                found = people.among(data.users.ids)
                lost[name] = len(found)
                if data.users.ids[data.active_users].is_in(found.implode()).all():
                    _drop(database, entry)
                else:
                    kept = people.erase(data)
                    _put(database, name, kept, entry["source"], entry["recipe"], entry["is_copy"])
                    when = [entry["imported"], name]
                    database.execute("UPDATE datasets SET imported = ? WHERE name = ?", when)
        rewrite(self.file)
        return lost

    def find(self, recipe: str | None, **properties: Any) -> tuple[str, Dataset] | None:
        """A data set that was read by this recipe, and its name."""
        if recipe is None or not self.file.exists():
            return None
        with transaction(self.file) as database:
            for entry in (
                _entries(database).filter(recipe=recipe, **properties).iter_rows(named=True)
            ):
                return entry["name"], _with_warnings(read_tables(database, entry))
        return None

    def keep_copy(self, source: Path, recipe: str, data: Dataset) -> str:
        """Store a file's data in place of any earlier copy of it, and return its name."""
        with transaction(self.file, write=True, patient=False) as database:
            copies = _entries(database).filter(pl.col("is_copy"), pl.col("source") != str(source))
            for age, entry in enumerate(
                copies.sort("imported", descending=True).iter_rows(named=True), 1
            ):
                if age >= MAX_COPIES or _is_gone(entry["source"]):
                    _drop(database, entry)
            entries = _entries(database)
            earlier = entries.filter(is_copy=True, source=str(source))["name"]
            stem = default_name(source)
            names = (stem, *(f"{stem}-{number}" for number in range(2, len(entries) + 2)))
            name = next(iter(earlier), None) or next(n for n in names if n not in entries["name"])
            _put(database, name, _without_forgotten(database, data), str(source), recipe, True)
        return name

    def _require_file(self, name: str) -> None:
        if not self.file.exists():
            raise RecfwError(f"There is no store at {self.file} to hold {name!r}; import it first.")


def default_name(source: Path) -> str:
    return source.name.partition(".")[0].rpartition(":")[2] or "data"


def erase_once(people: SuppressionList, data: Dataset) -> Dataset:
    """A set that carries this list is without them already, so its ids need no hashing."""
    return data if people == SuppressionList.of(data) else people.erase(data)


def _is_gone(source: str) -> bool:
    """A source such as public:ml-1m has no file of its own."""
    return ":" not in Path(source).name and not Path(source).exists()


def _with_warnings(data: Dataset) -> Dataset:
    """What was worth a warning when the file was read is still true of its copy."""
    for message in data.ledger.warnings:
        warn(message)
    return data


def _suppression_list(database: Database) -> SuppressionList:
    """Its table is made when someone is first forgotten."""
    table = "FROM duckdb_tables() WHERE schema_name = 'main' AND table_name = 'forgotten'"
    digests = "SELECT salt, list(digest ORDER BY digest) FROM forgotten GROUP BY salt ORDER BY salt"
    is_there = database.execute(table).fetchall()
    return SuppressionList(dict(database.execute(digests).fetchall() if is_there else ()))


def _without_forgotten(database: Database, data: Dataset) -> Dataset:
    return erase_once(_suppression_list(database), data)


def _entries(database: Database) -> pl.DataFrame:
    return select(database, "FROM datasets ORDER BY name")


def _entry(database: Database, name: str) -> dict[str, Any]:
    entries = _entries(database)
    if name not in entries["name"]:
        raise RecfwError(f"No data set is stored as {name!r}; {suggest(name, entries['name'])}")
    return entries.filter(name=name).row(0, named=True)


def _drop(database: Database, entry: dict[str, Any]) -> None:
    database.execute(f"DROP SCHEMA {quoted(entry['schema'])} CASCADE")
    database.execute("DELETE FROM datasets WHERE name = ?", [entry["name"]])


def _put(
    database: Database, name: str, data: Dataset, source: str, recipe: str | None, is_copy: bool
) -> None:
    if not name.strip():
        raise RecfwError("A data set's name cannot be blank; give one with --name.")
    for entry in _entries(database).filter(name=name).iter_rows(named=True):
        _drop(database, entry)
    schema = free_schema(database, name)
    metadata = write_tables(database, schema, data)
    now = datetime.now(UTC).replace(tzinfo=None)
    sizes = data.ledger.read, len(data), len(data.active_users), len(data.active_items)
    database.execute(
        "INSERT INTO datasets VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [name, schema, without_passwords(source), is_copy, recipe, now, *sizes, metadata],
    )
