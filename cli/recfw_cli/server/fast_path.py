"""Answers the busiest routes without FastAPI's dispatch, which takes longer than a kept list."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

Route = tuple[type[BaseModel], Callable[[Any], Awaitable[Response]]]


class FastPath:
    """Calls a route's own function with a valid body. Any other request goes the usual way."""

    def __init__(
        self, app: ASGIApp, routes: Mapping[str, Route], refuse: Callable[[Exception], Response]
    ) -> None:
        self.app, self.routes, self.refuse = app, routes, refuse

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = self.routes.get(scope["path"]) if scope.get("method") == "POST" else None
        if not route or (b"content-type", b"application/json") not in scope["headers"]:
            return await self.app(scope, receive, send)
        parts = [await receive()]
        while parts[-1].get("more_body"):
            parts.append(await receive())

        async def again() -> Message:
            return parts.pop(0) if parts else await receive()

        try:
            request = route[0].model_validate_json(b"".join(p.get("body", b"") for p in parts))
        except ValidationError:
            return await self.app(scope, again, send)
        try:
            response = await route[1](request)
        except Exception as error:
            response = self.refuse(error)
        return await response(scope, receive, send)
