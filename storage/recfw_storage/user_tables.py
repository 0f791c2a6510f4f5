"""Writes a result into a table of the user's own database."""

import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import polars as pl

from recfw import RecfwError
from recfw.errors import needs_extra, without_passwords
from recfw_loaders.databases import driver_message
from recfw_storage.database import quoted

DRIVERS = {
    r"postgres(ql)?://.*": "postgresql",
    r"(?!\w+://).*\.(sqlite3?|db)": "sqlite",
    r"(?!\w+://).*\.(duckdb|ddb)": "duckdb",
}
STAGED = "recfw_staged"


def driver_of(address: str) -> str | None:
    """The kind of database that an address or a file's name stands for, if any."""
    driver = next(
        (d for pattern, d in DRIVERS.items() if re.fullmatch(pattern, address, re.I | re.S)), None
    )
    if driver == "sqlite" and Path(address).is_file():  # both kinds are called .db
        with Path(address).open("rb") as file:
            return "duckdb" if file.read(12)[8:] == b"DUCK" else driver
    return driver


def replace_table(address: str, table: str, parts: Iterator[pl.DataFrame]) -> None:
    """In one transaction. A table with the same columns keeps its grants, indexes and views."""
    with needs_extra("databases"):
        from adbc_driver_manager import Error

        dbapi = import_module(f"adbc_driver_{driver_of(address)}.dbapi")
    schema, _, name = table.rpartition(".")
    target = ".".join(map(quoted, filter(None, (schema, name))))
    try:
        with dbapi.connect(address) as database, database.cursor() as cursor:
            # The rows are staged first, so that readers wait only for the last two statements.
            for number, part in enumerate(parts):
                plain = part.cast(
                    {
                        pl.Categorical: pl.String,
                        pl.Enum: pl.String,
                        pl.UInt32: pl.Int64,
                        pl.UInt64: pl.Int64,
                        pl.Null: pl.String,
                    }
                )
                rows = plain.to_arrow(compat_level=pl.CompatLevel.oldest())
                cursor.adbc_ingest(STAGED, rows, "append" if number else "create", temporary=True)
            columns = ", ".join(map(quoted, part.columns))
            cursor.execute(f"CREATE TABLE IF NOT EXISTS {target} AS SELECT * FROM {STAGED} LIMIT 0")
            if set(_columns(cursor, target)) != set(part.columns):
                cursor.execute(f"DROP TABLE {target}")
                cursor.execute(f"CREATE TABLE {target} AS SELECT * FROM {STAGED} LIMIT 0")
            cursor.execute(f"DELETE FROM {target}")
            cursor.execute(f"INSERT INTO {target} ({columns}) SELECT {columns} FROM {STAGED}")
            database.commit()
    except Error as error:
        cause = driver_message(error)
        raise RecfwError(f"{table} in {without_passwords(address)} is unchanged: {cause}") from None


def _columns(cursor: Any, target: str) -> list[str]:
    cursor.execute(f"SELECT * FROM {target} LIMIT 0")
    return list(cursor.fetch_arrow_table().column_names)
