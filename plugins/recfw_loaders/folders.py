"""Files by name, in a folder on disk or under a prefix in S3."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recfw import RecfwError, write_atomically
from recfw.errors import needs_extra

S3_PREFIX = "s3://"
RETRIES: Any = {"max_retries": 3}


@dataclass(frozen=True)
class Folder:
    """It can be sent to a worker, which uses its own keys for S3."""

    address: str

    def read(self, name: str) -> bytes | None:
        """None if there is no such file."""
        if not self._is_in_s3:
            path = Path(self.address, name)
            return path.read_bytes() if path.is_file() else None
        with bucket_of(self._url(name)) as (bucket, key), suppress(FileNotFoundError):
            return bytes(bucket.get(key).bytes())
        return None

    def write(self, name: str, content: bytes) -> None:
        """The file appears only once it is whole."""
        if self._is_in_s3:
            with bucket_of(self._url(name)) as (bucket, key):
                bucket.put(key, content)
            return
        (path := Path(self.address, name)).parent.mkdir(parents=True, exist_ok=True)
        with write_atomically(path) as file:
            file.write(content)

    def names(self) -> list[str]:
        if not self._is_in_s3:
            files = filter(Path.is_file, Path(self.address).rglob("[!.]*"))
            return sorted(file.relative_to(self.address).as_posix() for file in files)
        with bucket_of(self.address) as (bucket, key):
            found = (entry["path"] for entries in bucket.list(key or None) for entry in entries)
            return sorted(path.removeprefix(key).lstrip("/") for path in found)

    def remove(self, name: str) -> None:
        if not self._is_in_s3:
            Path(self.address, name).unlink()
            return
        with bucket_of(self._url(name)) as (bucket, key):
            bucket.delete(key)

    @property
    def _is_in_s3(self) -> bool:
        return self.address.startswith(S3_PREFIX)

    def _url(self, name: str) -> str:
        return f"{self.address.rstrip('/')}/{name}"


@contextmanager
def bucket_of(url: str) -> Iterator[tuple[Any, str]]:
    """A context with the bucket and the key of an s3:// address, in which failures are plain."""
    with needs_extra("s3"):
        from obstore.exceptions import BaseError
        from obstore.store import S3Store

    name, _, key = url.removeprefix(S3_PREFIX).partition("/")
    if "@" in name:
        raise RecfwError(
            "An s3:// address takes no keys; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    is_plain = os.environ.get("AWS_ENDPOINT_URL", "").startswith("http://")
    try:
        yield (
            S3Store(name, client_options={"allow_http": is_plain}, retry_config=RETRIES),
            key.strip("/"),
        )
    except (BaseError, FileNotFoundError) as error:
        raise RecfwError(
            f"{url} cannot be used: {str(error).partition(chr(10))[0][:300]}"
        ) from None
