"""Writes a file so that it is either whole or untouched."""

import os
import platform
import shutil
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import psutil

from recfw.errors import RecfwError
from recfw.keywords import check_keywords

# A folder may be shared, and a process id means nothing on another machine.
HOST = f"{zlib.crc32(platform.node().encode()):x}"


@check_keywords()
@contextmanager
def write_atomically(path: Path, like: Path | None = None) -> Iterator[BinaryIO]:
    """A context with a binary file that takes the place of `path` only once it is complete.

    A file that is replaced keeps its permissions and its links.

    Args:
        path: The file to write. Missing folders are made.
        like: For a new file, one whose permissions it gets.
    """
    target = path.resolve()
    draft = target.with_name(f".{HOST}-{os.getpid()}-{uuid.uuid4().hex[:8]}.recfw-draft")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned_drafts(target.parent)
        with draft.open("wb") as file:
            if earlier := next((one for one in (target, like) if one and one.exists()), None):
                copy_permissions(earlier, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists() and target.stat().st_nlink > 1:  # a rename would part it from the others
            shutil.copyfile(draft, target)
        else:
            draft.replace(target)
    except OSError as error:
        raise RecfwError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def copy_permissions(source: Path, target: Path) -> None:
    """Give a file another's mode and, where that is allowed, its owner and group.

    Args:
        source: The file to take them from.
        target: The file to change.
    """
    shutil.copymode(source, target)
    with suppress(OSError, AttributeError):  # Windows has no chown
        os.chown(target, source.stat().st_uid, source.stat().st_gid)


def _remove_abandoned_drafts(folder: Path) -> None:
    """A killed process leaves its draft, with the customers' rows that it had written."""
    for draft in folder.glob(f".{HOST}-*-*.recfw-draft"):
        with suppress(OSError, ValueError):
            if not psutil.pid_exists(int(draft.name.split("-")[1])):
                draft.unlink()
