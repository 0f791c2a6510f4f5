"""Reads a source through the store, so that an unchanged file is parsed once."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import recfw
from recfw import Dataset
from recfw.errors import warn
from recfw_storage.database import StoreUnavailable
from recfw_storage.store import Store, erase_once


def recipe_of(
    store: Store,
    source: str,
    tables: Mapping[str, str],
    options: Mapping[str, Any],
    reading: Mapping[str, Any],
) -> str | None:
    """A digest of the files and of how they are read, or None if the source is not files."""
    files = recfw.source_digest(
        [source, *tables.values()], {**options, "store.path": str(store.file)}
    )
    parts = [files, list(tables), options, reading, version("recfw")]
    return files and hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def load_once(
    store: Store, source: str, recipe: str | None, read: Callable[[], Dataset]
) -> Dataset:
    """The stored data if its recipe is unchanged, or else what `read` gives, which is stored."""
    if recipe is None:
        return read()
    data = None
    try:
        if found := store.find(recipe):
            name, data = found
            note = f"Unchanged since it was stored as {name!r}."
        else:
            data = read()
            note = f"Stored as {store.keep_copy(Path(source).resolve(), recipe, data)!r}."
    except StoreUnavailable as error:
        # The file itself is at hand, so a copy that cannot be kept need not stop the work.
        warn(f"Going on without a stored copy. {error}")
        return data or read()
    return replace(data, ledger=data.ledger.with_notes(note))


def without_forgotten(store: Store, data: Dataset) -> Dataset:
    """Data that was just read, without the people whom the store was told to forget."""
    try:
        people = store.suppression_list()
    except StoreUnavailable as error:
        warn(f"Going on without the list of forgotten people, if there is one. {error}")
        return data
    return erase_once(people, data)
