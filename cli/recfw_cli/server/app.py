"""The routes. Each is a thin call to the service."""

import asyncio
import gc
import logging
import sys
import warnings
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic_core import to_json

from recfw import RecfwError, RecfwWarning
from recfw_cli.server import messages
from recfw_cli.server.fast_path import FastPath
from recfw_cli.server.guard import STATIC, Guard, is_loopback
from recfw_cli.server.metrics import Metrics, Timing, age_of
from recfw_cli.server.service import Busy, Service, Settings

REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"model": messages.Problem} for status in (400, 401, 403, 411, 413, 422, 429, 503)
}
GRACE_SECONDS = 3  # for open requests, once the server is told to stop
SWITCH_SECONDS = 0.0005  # for which a heavy request may keep the GIL from the others


def run(settings: Settings, host: str, port: int) -> None:
    if not settings.token and not is_loopback(host):
        raise RecfwError(f"Serving on {host} lets others read the lists; set RECFW_TOKEN first.")
    app = create_app(settings)
    warnings.simplefilter("ignore", RecfwWarning)  # each entry's source tells as much
    gc.freeze()  # or every full collection would walk all the libraries, and stall a request
    sys.setswitchinterval(SWITCH_SECONDS)
    uvicorn.run(
        app, host=host, port=port, access_log=False, timeout_graceful_shutdown=GRACE_SECONDS
    )


def create_app(settings: Settings) -> FastAPI:
    service = Service(settings)
    metrics = Metrics(service.models)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        watchers = [asyncio.create_task(served.watch()) for served in service.models.values()]
        yield
        for watcher in watchers:
            watcher.cancel()
        service.close()

    app = FastAPIOffline(
        title="recfw",
        version=version("recfw"),
        description=f"Live events are kept with the data set `{service.name}`.",
        lifespan=lifespan,
        redoc_url=None,
        static_url=STATIC,
        responses=REFUSALS,
    )

    @app.post("/recommend", response_model=messages.Items)
    async def recommend(request: messages.Recommend) -> Response:
        """The best items for a user, or for a history."""
        return _json(await service.recommend(request))

    @app.post("/events", response_model=messages.Receipt)
    async def events(request: messages.Events) -> Response:
        """Keep events. Once this answers, they are on disk and count in the next list."""
        metrics.events.inc(accepted := await service.add_events(request.events))
        return _json({"accepted": accepted})

    @app.post("/similar", response_model=messages.Items)
    async def similar(request: messages.Similar) -> Response:
        """Items like this one or this cart, or with `together`, those bought with it."""
        return _json(await service.similar(request))

    @app.post("/audience", response_model=messages.Users)
    async def audience(request: messages.Audience) -> Response:
        """The best users for an item."""
        return _json(await service.audience(request))

    @app.get("/health")
    async def health() -> Response:
        """The first model's plugins, version and age, and anything that could not be taken up."""
        release = service.first.release
        found = {name: release.model.metadata[name] for name in ("plugins", "data_hash")}
        found |= {"model_version": release.version, "age_seconds": round(age_of(service.first))}
        problems = [text for one in service.models.values() for text in one.problems.values()]
        return _json({"status": "ok", **found, "problems": problems})

    @app.get("/metrics", response_class=Response)
    async def prometheus() -> Response:
        """Counts and times of requests, events, and the models' ages."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    busiest = {"/recommend": (messages.Recommend, recommend), "/events": (messages.Events, events)}
    app.add_middleware(FastPath, routes=busiest, refuse=_refusal)  # type: ignore[arg-type]
    app.add_middleware(Guard, token=settings.token)
    app.add_middleware(Timing, metrics=metrics)
    for kind in (RecfwError, OSError, Busy):
        app.add_exception_handler(kind, lambda _, error: _refusal(error))

    @app.exception_handler(RequestValidationError)
    def refuse_shape(request: Request, error: RequestValidationError) -> Response:
        """The default would echo the input, which may not be valid JSON itself."""
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])).encode(errors="replace").decode()
        return _json({"detail": f"{place}: {first['msg']}"}, 422)

    _add_examples(app.openapi(), service, bool(settings.token))
    return app


def _add_examples(schema: dict[str, Any], service: Service, has_token: bool) -> None:
    """Gives the docs page examples that work as they are, and a field for the token."""
    info = service.first.release.model.info
    item = info.items.ids[int(info.listable[0])]
    examples = {
        "/recommend": {"history": [item], "k": 5, "reasons": True},
        "/events": {
            "events": [{"id": "example", "visitor": "example", "item": item, "event": "view"}]
        },
        "/similar": {"item": item, "k": 5},
        "/audience": {"item": item, "k": 5},
    }
    for path, example in examples.items():
        body = schema["paths"][path]["post"]["requestBody"]
        body["content"]["application/json"]["example"] = example
    if has_token:
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}]


def _refusal(error: Exception) -> Response:
    """Raises any error that is a fault of ours again."""
    if isinstance(error, RecfwError):
        return _json({"detail": str(error)}, 422)
    if isinstance(error, Busy):
        return _json({"detail": Busy.__doc__}, 429)
    if isinstance(error, OSError):
        logging.getLogger("uvicorn.error").error("%s", error)
        return _json({"detail": "The server cannot use its disk; try again."}, 503)
    raise error


def _json(content: object, status: int = 200) -> Response:
    body = content if isinstance(content, bytes) else to_json(content)
    return Response(body, status, media_type="application/json")
