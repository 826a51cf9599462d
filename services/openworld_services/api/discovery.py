"""What the world has noticed: alerts, groups and questions."""

from typing import Annotated

from fastapi import Path, Query

from openworld.records import Alert, Event, Group, MapPoint, Question
from openworld_services.api import schemas
from openworld_services.api.routing import TheWorld, new_router
from openworld_services.api.schemas import MAX_ID, MAX_PAGE

MAX_QUESTIONS = 1_000  # more than anyone answers before the next would differ

router = new_router("discovery")
Id = Annotated[int, Path(ge=0, le=MAX_ID)]


@router.get("/alerts")
def alerts(
    world: TheWorld,
    after: Annotated[int | None, Query(ge=0, le=MAX_ID)] = None,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 100,
    only_open: bool = False,
) -> list[Alert]:
    """Oldest first. For the next page, give the last id as `after`."""
    return world.alerts(after=after, limit=limit, only_open=only_open)


@router.post("/alerts/{id}/dismiss")
def dismiss_alert(id: Id, world: TheWorld, body: schemas.Signed | None = None) -> Event:
    """Closes an alert, and dismisses its group if it has one."""
    return world.event(world.dismiss_alert(id, by=body.by if body else None))


@router.get("/groups")
def groups(world: TheWorld) -> list[Group]:
    """The open groups of unknowns."""
    return world.groups()


@router.get("/groups/{id}")
def group(id: Id, world: TheWorld) -> Group:
    """To name a group, send its `item_ids` to /labels."""
    return world.group(id)


@router.post("/groups/{id}/dismiss")
def dismiss(id: Id, world: TheWorld, body: schemas.Dismiss | None = None) -> Event:
    """Closes a group that is not a class."""
    body = body or schemas.Dismiss()
    return world.event(world.dismiss(id, by=body.by, left_out=body.left_out))


@router.get("/questions")
def questions(
    world: TheWorld, count: Annotated[int, Query(ge=1, le=MAX_QUESTIONS)] = 10, reviewer: schemas.Text | None = None
) -> list[Question]:
    """The items most worth a label. A `reviewer` gets them on a lease, and no other reviewer does meanwhile."""
    return world.questions(count, reviewer=reviewer)


@router.post("/questions/skip", status_code=204)
def skip(body: schemas.Skip, world: TheWorld) -> None:
    """Stops asking about an item."""
    world.skip(body.item_id, by=body.by)


@router.get("/map")
def map_points(world: TheWorld, limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 2_000) -> list[MapPoint]:
    """A sample of examples and unknowns, laid out in two dimensions."""
    return world.map(limit=limit)
