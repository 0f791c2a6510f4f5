"""The routes. Each is a thin call to the model's own method."""

import asyncio
import gc
import warnings
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic_core import to_json

from recfw import Model, RecfwError, RecfwWarning
from recfw_cli.server import messages
from recfw_cli.server.guard import Guard, is_loopback
from recfw_cli.server.serving import Serving, rows_of

ANONYMOUS = "(anonymous)"
REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"model": messages.Problem} for status in (400, 401, 403, 411, 413, 422)
}


def run(folder: Path, host: str, port: int, token: str | None, items: str | None) -> None:
    if not token and not is_loopback(host):
        raise RecfwError(f"Serving on {host} lets others read the lists; set RECFW_TOKEN first.")
    warnings.simplefilter("ignore", RecfwWarning)  # each entry's source tells as much
    app = create_app(folder, token, items)
    gc.freeze()  # or every full collection would walk all the libraries, and stall a request
    uvicorn.run(app, host=host, port=port, access_log=False)


def create_app(folder: Path, token: str | None = None, items: str | None = None) -> FastAPI:
    serving = Serving(folder)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        watcher = asyncio.create_task(serving.watch())
        yield
        watcher.cancel()

    app = FastAPI(
        title="recfw",
        version=version("recfw"),
        lifespan=lifespan,
        redoc_url=None,
        responses=REFUSALS,
    )
    app.add_middleware(Guard, token=token)

    @app.post("/recommend", response_model=messages.Items)
    async def recommend(request: messages.Recommend) -> Response:
        """The best items for a user, or for a history."""
        if request.model_fields_set <= {"user", "k"}:
            return _json({"items": await serving.list_for(_user(request), request.k)})
        return _json(
            {"items": rows_of(await asyncio.to_thread(_recommend, serving.model, request, items))}
        )

    @app.post("/similar", response_model=messages.Items)
    def similar(request: messages.Similar) -> Response:
        """Items like this one, or with `together`, those bought with it."""
        return _json(
            {"items": serving.model.similar(request.item, **request.keywords(items)).to_dicts()}
        )

    @app.post("/audience", response_model=messages.Users)
    def audience(request: messages.Audience) -> Response:
        """The best users for an item."""
        return _json({"users": serving.model.audience(request.item, request.k).to_dicts()})

    @app.get("/health")
    async def health() -> dict[str, str]:
        metadata = serving.model.metadata
        return {"status": "ok", "plugins": metadata["plugins"], "data_hash": metadata["data_hash"]}

    @app.exception_handler(RecfwError)
    def refuse(request: Request, error: RecfwError) -> Response:
        return _json({"detail": str(error)}, 422)

    @app.exception_handler(RequestValidationError)
    def refuse_shape(request: Request, error: RequestValidationError) -> Response:
        """The default would echo the input, which may not be valid JSON itself."""
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])).encode(errors="replace").decode()
        return _json({"detail": f"{place}: {first['msg']}"}, 422)

    return app


def _json(content: object, status: int = 200) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), status, media_type="application/json")


def _user(request: messages.Recommend) -> str:
    return str(request.user).strip() or ANONYMOUS if request.user is not None else ANONYMOUS


def _recommend(model: Model, request: messages.Recommend, items: str | None) -> pl.DataFrame:
    history = (
        None
        if request.history is None
        else [e.as_dict() if isinstance(e, messages.Event) else e for e in request.history]
    )
    return model.recommend([_user(request)], history=history, **request.keywords(items))
