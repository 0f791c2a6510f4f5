"""The store's own tables: the list of its sets, and the people who were forgotten."""

import re
from typing import Any

import polars as pl

from recfw import Dataset, RecfwError, SuppressionList
from recfw.errors import suggest
from recfw_storage.batches import Origin
from recfw_storage.database import Database, has_table, quoted, select
from recfw_storage.stored_set import StoredSet, Writer

TABLES = """
    CREATE TABLE datasets (
        name VARCHAR, schema VARCHAR, source VARCHAR, is_copy BOOLEAN, recipe VARCHAR,
        imported TIMESTAMP, read BIGINT, events BIGINT, users BIGINT, items BIGINT
    );
    CREATE TABLE IF NOT EXISTS forgotten (salt VARCHAR, digest VARCHAR)
"""
RESERVED = {"main", "temp", "system", "memory", "information_schema", "pg_catalog"}


def entries(database: Database) -> pl.DataFrame:
    return select(database, "FROM datasets ORDER BY name")


def stored_sets(database: Database, **properties: Any) -> list[StoredSet]:
    """Those whose entries have these values."""
    found = entries(database).filter(True, **properties)
    return [StoredSet.open(database, *row) for row in found.select("name", "schema").rows()]


def stored_set(database: Database, name: str) -> StoredSet:
    for found in stored_sets(database, name=name):
        return found
    raise RecfwError(
        f"No data set is stored as {name!r}; {suggest(name, entries(database)['name'])}"
    )


def put(
    database: Database, name: str, data: Dataset | Writer, origin: Origin, is_copy: bool
) -> StoredSet:
    """Starts a set, in place of any of that name, and without the people who were forgotten."""
    if not name.strip():
        raise RecfwError("A data set's name cannot be blank; give one with --name.")
    drop(database, name)
    data = data if callable(data) else erase_once(suppression_list(database), data)
    return StoredSet.create(database, name, _free_schema(database, name), data, origin, is_copy)


def drop(database: Database, name: str) -> None:
    for schema in entries(database).filter(name=name)["schema"]:
        database.execute(f"DROP SCHEMA {quoted(schema)} CASCADE")
    database.execute("DELETE FROM datasets WHERE name = ?", [name])


def served(database: Database) -> list[str]:
    """The names of the sets in which a saved model has its histories."""
    found = database.execute("FROM served").fetchall() if has_table(database, "served") else []
    return [name for (name,) in found]


def mark_served(database: Database, name: str, is_served: bool) -> None:
    database.execute("CREATE TABLE IF NOT EXISTS served (name VARCHAR)")
    database.execute("DELETE FROM served WHERE name = ?", [name])
    if is_served:
        database.execute("INSERT INTO served VALUES (?)", [name])


def suppression_list(database: Database) -> SuppressionList:
    digests = "SELECT salt, list(digest ORDER BY digest) FROM forgotten GROUP BY salt ORDER BY salt"
    return SuppressionList(dict(database.execute(digests).fetchall()))


def write_suppression_list(database: Database, people: SuppressionList) -> None:
    database.execute("DELETE FROM forgotten")
    for salt, digests in people.digests.items():
        database.execute("INSERT INTO forgotten SELECT ?, unnest(?)", [salt, digests])


def erase_once(people: SuppressionList, data: Dataset) -> Dataset:
    """A set that carries this list is without them already, so its ids need no hashing."""
    return data if people == SuppressionList.of(data) else people.erase(data)


def _free_schema(database: Database, name: str) -> str:
    """A plain SQL identifier close to the name. Users' text never names a schema as it is."""
    rows = database.execute(
        "SELECT schema_name FROM duckdb_schemas() UNION SELECT current_database()"
        " UNION SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'"
    )
    taken = RESERVED | {row[0].lower() for row in rows.fetchall()}
    schema = re.sub(r"^(?![a-z])", "data_", re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_"))
    while schema in taken:
        schema += "_"
    return schema
