"""The loader for files in an S3 bucket, or in any store that speaks its protocol."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from recfw import Log, Reading, RecfwError
from recfw.errors import needs_extra
from recfw_loaders.files import Files
from recfw_loaders.members import on_disk

PREFIX = "s3://"
RETRIES: Any = {"max_retries": 3}


@dataclass
class S3:
    """Reads s3://bucket/key, or every data file under it. The AWS_ variables give the keys, and
    AWS_ENDPOINT_URL another server."""

    def accepts(self, source: Any) -> bool:
        return isinstance(source, str) and source.startswith(PREFIX)

    def paths(self, source: Any) -> list[Path]:
        return []

    def load(self, source: str, reading: Reading) -> Log:
        with tempfile.TemporaryDirectory() as folder, bucket_of(source) as (bucket, key):
            try:
                names = {bucket.head(key or "_")["path"]: PurePosixPath(key).name}
            except FileNotFoundError:
                found = (entry["path"] for entries in bucket.list(key or None) for entry in entries)
                names = {path: path.removeprefix(key).lstrip("/") for path in found}
                names = {
                    path: name for path, name in names.items() if on_disk(name, Path()).is_data
                }
            if not names:
                raise RecfwError(f"There is no data file at {source}; check the path.")
            for path, name in names.items():  # a name that climbs out would count as hidden
                (copy := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
                with copy.open("wb") as file:
                    file.writelines(bucket.get(path).stream())
            return Files().load(copy if key in names else Path(folder), reading)


@contextmanager
def bucket_of(url: str) -> Iterator[tuple[Any, str]]:
    """A context with the bucket and the key of an s3:// address, in which failures are plain."""
    with needs_extra("s3"):
        from obstore.exceptions import BaseError
        from obstore.store import S3Store

    name, _, key = url.removeprefix(PREFIX).partition("/")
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
