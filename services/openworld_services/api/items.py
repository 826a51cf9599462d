"""Items in, verdicts out."""

import asyncio
import time
from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from openworld.errors import NotFoundError
from openworld.export import verdict_rows
from openworld.heatmap import overlay
from openworld.records import Item, ItemStatus
from openworld_services.api import schemas
from openworld_services.api.content import explained, parsed, png, shown
from openworld_services.api.intake import Delivery, Intake
from openworld_services.api.routing import TheServed, TheWorld, json_response, new_router, world_of
from openworld_services.api.schemas import MAX_PAGE, MAX_POSITION, Text
from openworld_services.feed import verdict_of

FEED_CHECK_SECONDS = 0.1  # the feed asks the store, so that it sees what other processes write too
MAX_WAIT_SECONDS = 55  # proxies commonly cut a silent request at 60
FEED_ALERTS = 100  # in one answer; each carries its whole group
MAX_ITEM_PAGE = 1_000  # each comes with its content and a fresh verdict

router = new_router("items")
Position = Annotated[int | None, Query(ge=0, le=MAX_POSITION)]


@router.post("/items", response_model=schemas.VerdictRows)
async def ingest(body: schemas.Ingest, request: Request) -> Response:
    """Recognises and stores items, and answers once they are durable. With `ids`, sending again is safe."""
    world = await world_of(request)  # not as a dependency, which would add a tenth to this route's cost
    absent = [None] * len(body.items)
    size = len(await request.body())
    delivery = Delivery(
        parsed(world, body.items), body.ids or absent, body.times or absent, body.metadata or absent, size
    )
    intake: Intake = request.app.state.intake
    return json_response({"verdicts": await intake.ingest(world, delivery)})


@router.post("/recognize", response_model=schemas.VerdictRows)
def recognize(body: schemas.Items, world: TheWorld) -> Response:
    """Verdicts, with nothing stored. Their ids are their positions."""
    return json_response({"verdicts": verdict_rows(world.preview(parsed(world, body.items)))})


@router.post("/embed", response_model=schemas.Vectors)
def embed(body: schemas.Items, world: TheWorld) -> Response:
    """The encoder's vectors."""
    return json_response({"vectors": world.embed(parsed(world, body.items))})


@router.get("/items")
def items(
    world: TheWorld,
    status: ItemStatus | None = None,
    label: Text | None = None,
    search: Text | None = None,
    before: Position = None,
    after: Position = None,
    limit: Annotated[int, Query(ge=1, le=MAX_ITEM_PAGE)] = 100,
) -> schemas.ItemPage:
    """Newest first, or oldest first with `after`."""
    page = world.items(status=status, label=label, search=search, before=before, after=after, limit=limit)
    following = page[-1].position if len(page) == limit else None
    return schemas.ItemPage(items=[shown(world, item) for item in page], next=following)


@router.get("/items/{id:path}")
def item(id: Text, world: TheWorld) -> Item:
    """`verdict` is the one given on arrival, `current` is today's, and `label` is what a person said."""
    return shown(world, world.item(id))


@router.post("/explanations")
def explain(body: schemas.OneItem, world: TheWorld) -> schemas.Explanation:
    """Why this item gets its verdict: the classes' scores and the nearest examples."""
    return explained(world, world.explain(parsed(world, [body.item])[0]))


@router.get("/explanations/{id:path}")
def explain_stored(id: Text, world: TheWorld) -> schemas.Explanation:
    """The same for a stored item."""
    return explained(world, world.explain_stored(id))


@router.get("/heatmaps/{id:path}", response_class=Response, responses={200: {"content": {"image/png": {}}}})
def heatmap(id: Text, world: TheWorld) -> Response:
    """A stored photo, tinted red where it is unlike good parts."""
    why = world.explain_stored(id)
    if why.heatmap is None:
        raise NotFoundError("A heatmap needs the encoder 'inspection', and good parts among the examples.")
    return Response(png(overlay(why.content, why.heatmap)), media_type="image/png")


@router.get("/feed", response_model=schemas.Feed)
async def feed(
    world: TheWorld,
    served: TheServed,
    cursor: Annotated[str, Query(pattern=r"^[0-9]{1,18}-[0-9]{1,9}$")] = "0-0",
    wait: Annotated[float, Query(ge=0, le=MAX_WAIT_SECONDS)] = 0,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 1_000,
) -> Response:
    """Every verdict and alert after `cursor`, in order. If there is none, waits up to `wait` seconds for one."""
    position, alert_id = map(int, cursor.split("-"))
    deadline = time.monotonic() + wait
    while True:
        stored = await run_in_threadpool(world.verdicts, after=position, limit=limit)
        raised = served.latest_alert > alert_id
        alerts = await run_in_threadpool(world.alerts, after=alert_id, limit=FEED_ALERTS) if raised else []
        if stored or alerts or time.monotonic() >= deadline or served.stopping.is_set():
            break
        await asyncio.sleep(FEED_CHECK_SECONDS)
    cursor = f"{stored[-1].position if stored else position}-{alerts[-1].id if alerts else alert_id}"
    return json_response({"verdicts": [verdict_of(item) for item in stored], "alerts": alerts, "cursor": cursor})
