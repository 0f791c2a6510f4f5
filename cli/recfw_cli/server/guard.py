"""Refuses a request before its body is read: for its size, its token or its host."""

import hmac
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from recfw_cli.server.messages import MAX_BODY_BYTES

OPEN_PATHS = ("/health", "/docs", "/openapi.json")
STATIC = "/static"  # the docs page's own files


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app, self.expected = app, f"Bearer {token}".encode() if token else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (refusal := self._refusal(scope)):
            status, detail = refusal
            await JSONResponse({"detail": detail}, status, {"connection": "close"})(
                scope, receive, send
            )
        else:
            await self.app(scope, receive, send)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers = dict(scope["headers"])
        if self.expected is None:
            # A web page can point a name of its own at this machine, and so read the lists.
            if not _names_loopback(headers.get(b"host", b"")):
                return 403, "Without a token, only localhost may be asked for."
        elif not _is_open(scope["path"]) and not hmac.compare_digest(
            headers.get(b"authorization", b""), self.expected
        ):
            return 401, "Send the token as Authorization: Bearer TOKEN."
        if b"transfer-encoding" in headers:
            return 411, "Send the body with a Content-Length."
        if int(headers.get(b"content-length", 0)) > MAX_BODY_BYTES:
            return 413, f"The body is over the limit of {MAX_BODY_BYTES:,} bytes."
        return None


def _is_open(path: str) -> bool:
    return path in OPEN_PATHS or path.startswith(f"{STATIC}/")


def _names_loopback(header: bytes) -> bool:
    try:
        return is_loopback(urlsplit("//" + header.decode("latin-1")).hostname or "")
    except ValueError:
        return False
