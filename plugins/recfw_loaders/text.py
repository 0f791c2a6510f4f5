"""Bytes to text."""

import chardet

from recfw import RecfwError

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


def decode(name: str, content: bytes, encoding: str | None) -> str:
    encoding = (
        encoding
        or chardet.detect(content, max_bytes=len(content) or 1, include_encodings=ENCODINGS)[
            "encoding"
        ]
    )
    try:
        return content.decode(encoding or "utf-8").removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise RecfwError(
            f"{name} cannot be read as text ({error}); name its --encoding."
        ) from error
