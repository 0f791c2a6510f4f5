"""Bytes to text."""

import io
from shutil import copyfileobj

import chardet

from recfw import RecfwError

ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


def encoding_of(name: str, content: bytes) -> str:
    found = chardet.detect(content, max_bytes=len(content) or 1, include_encodings=ENCODINGS)
    if found["encoding"] is None:
        raise RecfwError(
            f"{name} is a binary file, and not text; save it as CSV, xlsx, Parquet or JSON. "
            "If it is text, name its --encoding."
        )
    return found["encoding"]


def as_utf8(name: str, content: bytes, encoding: str | None) -> bytes:
    """With plain line ends. A large file as one `str` could take four times the memory."""
    encoding = encoding or encoding_of(name, content)
    if encoding in ("ascii", "utf-8") and content.isascii() and b"\r" not in content:
        return content  # without a copy
    target = io.TextIOWrapper(plain := io.BytesIO(), "utf-8", newline="", write_through=True)
    try:
        copyfileobj(io.TextIOWrapper(io.BytesIO(content), encoding), target, 2**18)
    except (UnicodeError, LookupError) as error:
        raise RecfwError(
            f"{name} cannot be read as text ({error}); name its --encoding."
        ) from error
    return plain.getvalue().removeprefix("\ufeff".encode())
