"""The file of `serve --log`, with a line of JSON for each list that was shown."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import polars as pl

from recfw import SuppressionList
from recfw.errors import warn
from recfw_storage.store import Store

# Not parsed as JSON, since a line that a crash cut short names someone too.
_ID = rb'(null|"(?:[^"\\]|\\.)*")'
PEOPLE = re.compile(rb'\{"time":[^,]*,"route":"\w+","user":%s(?:,"visitor":%s)?' % (_ID, _ID))


def open_log(file: Path, store: Store) -> int:
    """A descriptor to append to. The store notes the path, so that `forget` finds it."""
    log = os.open(file, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
    if os.fstat(log).st_size:  # a line that was cut short would spoil the next
        os.lseek(log, -1, os.SEEK_END)
        os.write(log, b"\n" * (os.read(log, 1) != b"\n"))
    if file.is_file() and file.resolve() not in known_logs(store):
        try:
            with _list_of_logs(store).open("ab") as paths:
                paths.write(bytes(file.resolve()) + b"\n")
        except OSError as error:
            warn(f"`recfw forget` will need --log {file}, as it cannot be noted: {error}")
    return log


def known_logs(store: Store) -> list[Path]:
    """Those that a server of this store has written, and that are still there."""
    paths = _list_of_logs(store)
    names = paths.read_bytes().splitlines() if paths.exists() else []
    return [path for name in names if (path := Path(os.fsdecode(name))).is_file()]


def erase_from_log(file: Path, people: SuppressionList) -> int:
    """Overwrites their lines, and those of their visits before they signed in, with `{}` and
    spaces. No other byte moves, so a server may go on appending. Returns how many it named."""
    with file.open("rb") as lines, file.open("r+b") as target:
        pairs = {(user, visitor) for _, _, user, visitor in _entries(lines)}
        named = set(
            people.among(pl.Series([one for pair in pairs for one in pair], dtype=pl.String))
        )
        ids = named | {visitor for user, visitor in pairs if visitor and user in named}
        for start, length, user, visitor in _entries(lines):
            if user in ids or visitor in named:
                target.seek(start)
                target.write(b"{}".ljust(length))
        target.flush()
        os.fsync(target.fileno())
    return len(named)


def _entries(lines: BinaryIO) -> Iterator[tuple[int, int, str | None, str | None]]:
    """The start and the length of each line, with its user and its visitor."""
    start = lines.seek(0)
    for line in lines:
        if match := PEOPLE.match(line):
            user, visitor = map(json.loads, match.groups(b"null"))
            yield start, len(line.rstrip(b"\n")), user, visitor
        start += len(line)


def _list_of_logs(store: Store) -> Path:
    return Path(f"{store.file}.logs")
