"""The files inside a folder or an archive, unpacked within the limits."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, cast

from recfw import RecfwError
from recfw_loaders.limits import check_expansion, check_line

TEXT = {".csv", ".tsv", ".tab", ".txt", ".dat", ".data", ".inter", ".item", ".user"}
JSON_LINES = {".jsonl", ".ndjson"}
PARQUET = {".parquet", ".pq"}
NOT_LINE_BASED = {*PARQUET, ".xlsx", ".xlsm", ".xls", ".json"}  # they have no lines to limit
SHARD = r"[^.]*\d{3}"  # as BigQuery and Spark name the parts of an export
NOT_DATA = ("readme", "license", "licence", "changelog")


@dataclass(frozen=True)
class Member:
    """A file by its name within the source. `open` gives its `size` bytes as they are stored."""

    name: str
    open: Callable[[], IO[bytes]]
    size: int = 0

    @property
    def base(self) -> str:
        """The lower-case file name, without folders or `.gz`."""
        return PurePosixPath(self.name).name.lower().removesuffix(".gz")

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.base).suffix

    @property
    def is_data(self) -> bool:
        hidden = any(part.startswith((".", "_", "~$")) for part in PurePosixPath(self.name).parts)
        known = self.suffix in TEXT | JSON_LINES | NOT_LINE_BASED | {".zip"}
        known |= bool(re.fullmatch(SHARD, self.base))
        return known and not hidden and not self.base.startswith(NOT_DATA)

    @contextmanager
    def unpacked(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """A context with its plain bytes, and the stored ones that they are read from."""
        with _unpacking(self.name), self.open() as stored:
            packed = self.name.lower().endswith(".gz")
            yield cast(IO[bytes], gzip.GzipFile(fileobj=stored)) if packed else stored, stored

    def read(self) -> bytes:
        content, line = io.BytesIO(), 0
        with self.unpacked() as (stream, stored):
            while chunk := stream.read(2**20):
                content.write(chunk)
                check_expansion(self.name, stored.tell(), content.tell())
                # Only a line that runs on from earlier chunks can be too long.
                start = re.search(rb"[\r\n]|\Z", chunk).start()  # type: ignore[union-attr]
                longest = line + start
                end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r"))
                line = longest if end < 0 else len(chunk) - end - 1
                if self.suffix not in NOT_LINE_BASED:
                    check_line(self.name, longest)
        return content.getvalue()


def files_under(path: Path) -> dict[str, Path]:
    """A folder's data files by relative name."""
    named = {file.relative_to(path).as_posix(): file for file in sorted(path.rglob("*"))}
    return {name: f for name, f in named.items() if f.is_file() and on_disk(name, f).is_data}


def on_disk(name: str, path: Path) -> Member:
    return Member(name, lambda: path.open("rb"), path.stat().st_size if path.is_file() else 0)


def members(files: dict[str, Path]) -> Iterator[Member]:
    """The files themselves, with each zip archive replaced by the data files in it."""
    for name, path in files.items():
        if path.suffix.lower() != ".zip":
            yield on_disk(name, path)
            continue
        archive = open_zip(name, path)
        prefix = f"{name}/" if len(files) > 1 else ""
        for entry in sorted(archive.namelist()):
            member = Member(
                prefix + entry, partial(archive.open, entry), archive.getinfo(entry).file_size
            )
            if member.is_data and member.suffix != ".zip" and not entry.endswith("/"):
                yield member


def open_zip(name: str, content: bytes | Path) -> zipfile.ZipFile:
    """zipfile never returns more than an entry's declared size, so checking those is enough."""
    with _unpacking(name):
        archive = zipfile.ZipFile(content if isinstance(content, Path) else io.BytesIO(content))
    size = content.stat().st_size if isinstance(content, Path) else len(content)
    check_expansion(name, size, sum(entry.file_size for entry in archive.infolist()))
    return archive


@contextmanager
def _unpacking(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise RecfwError(
            f"{name} cannot be opened ({error}); get a whole, unlocked copy."
        ) from error
