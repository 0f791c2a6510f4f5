"""A digest of tables by their values. Polars' own hashes change between its versions."""

import hashlib
from collections.abc import Iterable

import numpy as np
import polars as pl

HASHED_ROWS = 2**16  # rows of text that are joined at a time, to bound the copy


def hash_tables(tables: Iterable[pl.DataFrame]) -> str:
    """Sixteen hex digits of the SHA-256 of all column names and values."""
    digest = hashlib.sha256()
    for column in (column for table in tables for column in table):
        digest.update(column.name.encode())
        if column.dtype.is_numeric() or column.dtype.is_temporal():
            digest.update(np.ascontiguousarray(column.to_physical().to_numpy()).data)
            continue
        for start in range(0, len(column), HASHED_ROWS):
            text = column.slice(start, HASHED_ROWS).cast(pl.String).fill_null("")
            digest.update(text.str.join("\0")[0].encode() + b"\0")
    return digest.hexdigest()[:16]
