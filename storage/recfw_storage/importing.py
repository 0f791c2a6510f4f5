"""Reads a source through the store, so that an unchanged file is parsed once."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import recfw
from recfw import Blocks, Dataset, Progress
from recfw.errors import warn, without_passwords
from recfw.toolkit import Stream
from recfw_storage.catalog import erase_once
from recfw_storage.database import StoreUnavailable
from recfw_storage.store import Store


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
    store: Store,
    source: str,
    recipe: str | None,
    read: Callable[[], Dataset | Stream],
    filters: Mapping[str, Any],
    progress: Progress,
) -> tuple[Dataset | Blocks, str | None]:
    """What the filters leave of the stored data if its recipe is unchanged, or else of what `read`
    gives, which is stored. Also the name that it is stored under, if any."""
    data, name, notes = None, None, []
    place = source if "://" in source else str(Path(source).resolve())
    try:
        if name := store.find(recipe):
            found = store.open(name, filters, live=False)
            return _with_notes(found, f"Unchanged since it was stored as {name!r}."), name
        if isinstance(data := read(), Stream) or recipe:
            name = store.keep_copy(without_passwords(place), recipe, data, progress)
            notes.append(f"Stored as {name!r}.")
    except StoreUnavailable as error:
        if not recipe or isinstance(data := data or read(), Stream):
            raise
        # The file itself is at hand, so a copy that cannot be kept need not stop the work.
        warn(f"Going on without a stored copy. {error}")
    if isinstance(data, Stream):
        return _with_notes(store.open(str(name), filters, live=False), *notes), name
    data = _with_notes(data, *notes)
    return recfw.narrow(data, **filters), name


def _with_notes(data: Any, *notes: str) -> Any:
    if isinstance(data, Blocks):
        return replace(data, meta=_with_notes(data.meta, *notes))
    return replace(data, ledger=data.ledger.with_notes(*notes))


def without_forgotten[Data: (Dataset, Blocks)](store: Store, data: Data) -> Data:
    """Data that was just read, without the people whom the store was told to forget."""
    people = store.suppression_list()
    return people.erase(data) if isinstance(data, Blocks) else erase_once(people, data)
