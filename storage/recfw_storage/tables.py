"""A data set as tables in a schema of its own. Users' text never names a schema as it is."""

import json
import re
from typing import Any

import polars as pl

from recfw import Dataset, Ledger, Vocabulary
from recfw_storage.database import Database, quoted, select

OPTIONAL_TABLES = ("guest_orders", "hidden")  # written only where they have rows
RESERVED = {"main", "temp", "system", "memory", "information_schema", "pg_catalog"}


def free_schema(database: Database, name: str) -> str:
    """A plain SQL identifier close to the data set's name."""
    rows = database.execute(
        "SELECT schema_name FROM duckdb_schemas() UNION SELECT current_database()"
        " UNION SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'"
    )
    taken = RESERVED | {row[0].lower() for row in rows.fetchall()}
    schema = re.sub(r"^(?![a-z])", "data_", re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_"))
    while schema in taken:
        schema += "_"
    return schema


def write_tables(database: Database, schema: str, data: Dataset) -> str:
    """Returns, as JSON, the little that has no place in a table."""
    frames = {"coded_events": data.events, "returns": data.returns, "rejects": data.ledger.rejects}
    frames |= {name: getattr(data, name) for name in OPTIONAL_TABLES if len(getattr(data, name))}
    for key, side in (("user", data.users), ("item", data.items)):
        codes = pl.int_range(len(side), dtype=pl.Int32)
        frames[f"{key}_codes"] = side.table.select(key, code=codes, listed=pl.Series(side.listed))
        frames[f"{key}s"] = side.table
    database.execute(f"CREATE SCHEMA {schema}")
    for name, frame in frames.items():
        database.register("incoming", frame.to_arrow(compat_level=pl.CompatLevel.newest()))
        database.execute(f"CREATE TABLE {schema}.{name} AS FROM incoming")
    database.unregister("incoming")
    value = "sum(weight)" if "weight" in data.events else "count(*)::DOUBLE"
    database.execute(f"""
        CREATE VIEW {schema}.events AS
            SELECT e.* REPLACE (u."user" AS "user", i.item AS item) FROM {schema}.coded_events e
            JOIN {schema}.user_codes u ON e."user" = u.code
            JOIN {schema}.item_codes i ON e.item = i.code;
        CREATE VIEW {schema}.matrix AS
            SELECT "user", item, {"max(rating)" if data.has_ratings else value} AS value
            FROM {schema}.events GROUP BY ALL;
    """)
    return json.dumps(
        {
            "notes": data.ledger.notes,
            "warnings": data.ledger.warnings,
            "settings": data.settings,
            "caseless": data.caseless,
            "tables": [name for name in OPTIONAL_TABLES if name in frames],
        }
    )


def read_tables(database: Database, entry: dict[str, Any]) -> Dataset:
    """Relies on DuckDB returning a table's rows in the order in which they were inserted."""
    metadata, schema = json.loads(entry["about"]), quoted(entry["schema"])

    def table(name: str) -> pl.DataFrame:
        """A column at a time, since Arrow holds a second copy of what it hands over."""
        columns = database.sql(f"FROM {schema}.{name}").columns
        parts = (
            select(database, f"SELECT #{n} FROM {schema}.{name}")
            for n in range(1, len(columns) + 1)
        )
        return pl.concat(parts, how="horizontal")

    def side(key: str) -> Vocabulary:
        listed = table(f"{key}_codes")["listed"].to_numpy()
        return Vocabulary(table(f"{key}s"), listed, key in metadata["caseless"])

    ledger = Ledger(entry["read"], table("rejects"), tuple(metadata["notes"]))
    optional: dict[str, Any] = {name: table(name) for name in metadata.get("tables", ())}
    return Dataset(
        table("coded_events"),
        side("user"),
        side("item"),
        table("returns"),
        ledger.with_warnings(*metadata.get("warnings", ())),
        metadata["settings"],
        **optional,
    )
