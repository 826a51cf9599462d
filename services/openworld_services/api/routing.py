"""What all routes share: the world, fast JSON, timing, and one-line errors."""

import logging
import time
from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from pydantic import BaseModel

from openworld import World
from openworld.errors import ConflictError, NotFoundError, OpenWorldError, ReadOnlyError, StorageError
from openworld.export import to_json
from openworld_services.api.content import decoded
from openworld_services.api.schemas import MAX_BODY_BYTES
from openworld_services.logs import log, redact
from openworld_services.metrics import REQUESTS
from openworld_services.served import Served

STORAGE_RETRY_SECONDS = 5  # about a database's restart; a full disk takes longer, but asking costs little

_STATUSES: dict[type[Exception], int] = {ReadOnlyError: 403, NotFoundError: 404, ConflictError: 409, StorageError: 503}


class Problem(BaseModel):
    detail: str


_ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": meaning}
    for status, meaning in {
        403: "The world is read-only",
        404: "No such item, group, class or event",
        409: "The world has changed, or there is none yet",
        413: "The body is too large",
        422: "The request cannot be used",
        429: "The queue is full: wait for Retry-After",
        503: "The disk or the database refused, and nothing was stored",
    }.items()
}


async def _served(request: Request) -> Served:
    served: Served = request.app.state.served
    return served


async def world_of(request: Request) -> World:
    world = (await _served(request)).world()
    if world is None:
        raise ConflictError("There is no world here yet. Create one in the UI or with POST /api/v1/world.")
    return world


TheServed = Annotated[Served, Depends(_served)]
TheWorld = Annotated[World, Depends(world_of)]


def json_response(value: Any) -> Response:
    """For large answers: skips pydantic, which would cost more than recognition does."""
    return Response(to_json(value), media_type="application/json")


class _Request(Request):
    async def stream(self) -> AsyncGenerator[bytes]:
        """Refuses a body that is too large by its header, or else as soon as that much has come."""
        declared, received = int(self.headers.get("content-length", 0)), 0
        async for chunk in super().stream():
            received += len(chunk)
            if max(declared, received) > MAX_BODY_BYTES:
                raise HTTPException(413, f"The body is over {MAX_BODY_BYTES // 2**20} MiB. Send smaller batches.")
            yield chunk

    async def json(self) -> Any:
        return decoded(await self.body())


class _Route(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def timed(request: Request) -> Response:
            started, status = time.perf_counter(), 500
            try:
                response = await handle(_Request(request.scope, request.receive))
                status = response.status_code
                return response
            except Exception as error:
                status = _status_of(error)
                raise
            finally:
                REQUESTS.labels(request.method, self.path_format, status).observe(time.perf_counter() - started)

        return timed


def new_router(tag: str) -> APIRouter:
    return APIRouter(prefix="/api/v1", tags=[tag], responses=_ERROR_RESPONSES, route_class=_Route)


def _status_of(error: Exception) -> int:
    if isinstance(error, OpenWorldError | RequestValidationError):
        return _STATUSES.get(type(error), 422)
    return int(getattr(error, "status_code", 500))


async def _refused(request: Request, error: OpenWorldError) -> Response:
    if isinstance(error, StorageError):
        log(logging.ERROR, "storage refused", path=request.url.path, cause=str(error))
        return JSONResponse({"detail": redact(error.cause)}, 503, {"retry-after": str(STORAGE_RETRY_SECONDS)})
    return JSONResponse({"detail": error.cause}, _status_of(error))


async def _invalid(request: Request, error: RequestValidationError) -> Response:
    """The first fault only, and without the input, which FastAPI would echo whole."""
    first = error.errors()[0]
    if first["type"] == "json_invalid":
        detail = f"The body is not JSON: {first['ctx']['error']}, at character {first['loc'][1]}."
    elif isinstance(error.body, bytes):
        detail = "Send JSON, with the header 'Content-Type: application/json'."
    else:
        detail = f"{'.'.join(map(str, first['loc']))[:200]}: {first['msg']}."
    return JSONResponse({"detail": detail}, 422)


ERROR_HANDLERS = {OpenWorldError: _refused, RequestValidationError: _invalid}
