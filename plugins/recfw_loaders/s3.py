"""The loader for files in an S3 bucket, or in any store that speaks its protocol."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from recfw import Dataset, Log, Reading, RecfwError
from recfw.toolkit import max_events
from recfw_loaders.block_folder import BlockFolder
from recfw_loaders.files import Files
from recfw_loaders.folders import S3_PREFIX, bucket_of
from recfw_loaders.members import on_disk
from recfw_loaders.parts import MIN_ROW_BYTES


@dataclass
class S3:
    """Reads s3://bucket/key, or every data file under it. The AWS_ variables give the keys, and
    AWS_ENDPOINT_URL another server."""

    def accepts(self, source: Any) -> bool:
        return isinstance(source, str) and source.startswith(S3_PREFIX)

    def paths(self, source: Any) -> list[Path]:
        return []

    def load(self, source: str, reading: Reading) -> Log | Dataset:
        if folder := self.blocks(source):
            return folder.load()
        with _downloaded(source) as path:
            return Files().read(path, reading)

    def stream(self, source: str, reading: Reading) -> Iterator[Log] | None:
        """Only the files can tell their rows, so any source that might be large streams."""
        size = sum(size for _, size in _objects(source).values())
        if size < 10 * MIN_ROW_BYTES * max_events() or self.blocks(source):
            return None
        return self._logs(source, reading)

    def blocks(self, source: str) -> BlockFolder | None:
        return None if on_disk(source, Path()).is_data else BlockFolder.at(source)

    def _logs(self, source: str, reading: Reading) -> Iterator[Log]:
        with _downloaded(source) as path:
            yield from Files().stream(path, reading) or [Files().read(path, reading)]


def _objects(source: str) -> dict[str, tuple[str, int]]:
    """The name and the size of each data file, by its key."""
    with bucket_of(source) as (bucket, key):
        try:
            found = bucket.head(key or "_")
            return {found["path"]: (PurePosixPath(key).name, found["size"])}
        except FileNotFoundError:
            entries = [entry for page in bucket.list(key or None) for entry in page]
    named = {e["path"]: (e["path"].removeprefix(key).lstrip("/"), e["size"]) for e in entries}
    if files := {path: one for path, one in named.items() if on_disk(one[0], Path()).is_data}:
        return files
    raise RecfwError(f"There is no data file at {source}; check the path.")


@contextmanager
def _downloaded(source: str) -> Iterator[Path]:
    objects = _objects(source)
    with tempfile.TemporaryDirectory() as folder:
        with bucket_of(source) as (bucket, key):
            for path, (name, _) in objects.items():  # a name that climbs out would count as hidden
                (copy := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
                with copy.open("wb") as file:
                    file.writelines(bucket.get(path).stream())
        yield copy if key in objects else Path(folder)
