"""The HTTP API: everything that `World` does, as JSON under /api/v1."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, Literal

from fastapi import FastAPI, Response
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST

from openworld_services.api import classes, discovery, items, world
from openworld_services.api.intake import Intake
from openworld_services.api.routing import ERROR_HANDLERS
from openworld_services.metrics import exposition
from openworld_services.served import Served
from openworld_services.workers.worker import Worker

API_PATHS = ("/api/", "/docs", "/openapi.json", "/healthz", "/metrics")  # every other path is the UI's


def create_api(served: Served, workers: Sequence[Worker], *, max_queue: int) -> FastAPI:
    api = FastAPIOffline(
        title="openworld",
        version=version("openworld"),
        summary="Recognise what is known, notice what is new, and learn it.",
        redoc_url=None,
        static_url="/docs/assets",
        swagger_ui_parameters={"validatorUrl": None},  # Swagger UI would otherwise ask its maker's site
        exception_handlers=ERROR_HANDLERS,
        generate_unique_id_function=lambda route: route.name,
    )
    if not served.read_only:
        world.remove_unfinished_backups(served.folder)
    api.state.served = served
    api.state.intake = Intake(max_queue)

    for part in (items, discovery, classes, world):
        api.include_router(part.router)
    describe = api.openapi

    def describe_with_token() -> dict[str, Any]:
        """The guard checks the token, so FastAPI has to be told of it for the docs and for generated clients."""
        schema = describe()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return schema | {"security": [{"token": []}, {}]}

    api.openapi = describe_with_token  # type: ignore[method-assign]

    @api.get("/healthz", tags=["operations"])
    async def health() -> dict[str, Literal["ok", "degraded"]]:
        """`degraded` while a source, a delivery or discovery is failing. Always 200: a restart would mend neither."""
        return {"status": "degraded" if any(worker.failures for worker in workers) else "ok"}

    @api.get("/metrics", tags=["operations"], response_class=Response)
    def metrics() -> Response:
        """In Prometheus's text format."""
        return Response(exposition(served.status, served.accuracy), media_type=CONTENT_TYPE_LATEST)

    return api
