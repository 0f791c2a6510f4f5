"""The loader for a query on the user's own DuckDB file."""

from dataclasses import dataclass
from os import PathLike
from os.path import isfile
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from recfw import Log, Reading, RecfwError
from recfw.errors import first_few
from recfw_loaders.assembly import assemble
from recfw_loaders.nested import named_sheet

# The query may read this file and nothing else, and may write nothing.
SETTINGS: dict[str, Any] = {"autoinstall_known_extensions": False, "enable_external_access": False}


@dataclass
class DuckDbFile:
    """Runs `query`, which may be just a table's name. A file with one table needs none."""

    def accepts(self, source: Any) -> bool:
        if not isinstance(source, str | PathLike) or not isfile(source):  # noqa: PTH113
            return False
        with Path(source).open("rb") as file:
            return Path(source).suffix != ".csv" and file.read(12)[8:] == b"DUCK"

    def paths(self, source: Any) -> list[Path]:
        """Changes may still be in the write-ahead log."""
        return [path for path in (Path(source), Path(f"{source}.wal")) if path.exists()]

    def load(self, source: Any, reading: Reading) -> Log:
        path = Path(source)
        try:
            with duckdb.connect(path.resolve(), read_only=True, config=SETTINGS) as database:
                tables = [row[0] for row in database.execute("SHOW TABLES").fetchall()]
                if not reading.query and len(tables) != 1:
                    raise RecfwError(
                        f"{path} has the tables {first_few(tables, 8)}; choose with --query."
                    )
                query = reading.query or tables[0]
                if query in tables:
                    query = 'FROM "{}"'.format(query.replace('"', '""'))
                frame = pl.DataFrame(database.sql(query).to_arrow_table())
        except duckdb.Error as error:
            cause = str(error).partition("\n")[0]
            raise RecfwError(f"The query on {path} failed: {cause}") from error
        return assemble([(named_sheet(path.name, frame, reading), None)], reading)
