"""Teaching and labelling. Each change is an event in the history, and can be undone."""

from typing import Annotated

from fastapi import Path, Query

from openworld.records import ClassHealth, Event, LookAlikes, Suspect
from openworld_services.api import schemas
from openworld_services.api.content import parsed
from openworld_services.api.routing import TheWorld, new_router
from openworld_services.api.schemas import MAX_ID, MAX_PAGE

router = new_router("classes")
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE)]


@router.post("/examples")
def teach(body: schemas.Teach, world: TheWorld) -> schemas.Ids:
    """Learns from labelled items. One bad item refuses them all."""
    ids = world.teach(parsed(world, body.items), body.labels, body.ids, metadata=body.metadata, by=body.by)
    return schemas.Ids(ids=ids)


@router.post("/labels")
def label(body: schemas.Label, world: TheWorld) -> Event:
    """Names stored items, as one event. A class, new or not, is recognised from the next request on."""
    return world.event(
        world.label(body.item_ids, body.name, by=body.by, expected=body.expected, left_out=body.left_out)
    )


@router.get("/classes")
def classes(world: TheWorld) -> dict[str, int]:
    """Each class's number of examples."""
    return world.classes()


@router.get("/classes/health")
def class_health(world: TheWorld) -> list[ClassHealth]:
    """Each class's traffic, its own false alarm rate and its doubtful examples."""
    return world.class_health()


@router.get("/classes/suspects")
def suspects(world: TheWorld, limit: Limit = 50, label: schemas.Text | None = None) -> list[Suspect]:
    """Examples whose neighbours say otherwise."""
    return world.suspects(limit=limit, label=label)


@router.post("/labels/confirm")
def confirm(body: schemas.Confirm, world: TheWorld) -> Event:
    """Marks examples' labels as checked, so that they are suspects no more."""
    return world.event(world.confirm(body.item_ids, by=body.by))


@router.get("/classes/look-alikes")
def look_alikes(world: TheWorld) -> list[LookAlikes]:
    """Pairs of classes that may be one."""
    return world.look_alikes()


@router.post("/classes/rename")
def rename(body: schemas.Rename, world: TheWorld) -> Event:
    """Names travel in the body, since a class may be called anything."""
    return world.event(world.rename(body.old, body.new, by=body.by))


@router.post("/classes/merge")
def merge(body: schemas.Merge, world: TheWorld) -> Event:
    """Makes several classes one."""
    return world.event(world.merge(body.names, body.into, by=body.by))


@router.post("/classes/forget")
def forget(body: schemas.Forget, world: TheWorld) -> Event:
    """Stops recognising a class. Its items stay."""
    return world.event(world.forget(body.name, by=body.by))


@router.get("/history")
def history(
    world: TheWorld, before: Annotated[int | None, Query(ge=0, le=MAX_ID)] = None, limit: Limit = 100
) -> list[Event]:
    """Newest first. For the next page, give the last id as `before`."""
    return world.history(before=before, limit=limit)


@router.get("/history/{id}")
def event(id: Annotated[int, Path(ge=0, le=MAX_ID)], world: TheWorld) -> Event:
    """One event."""
    return world.event(id)


@router.post("/undo")
def undo(world: TheWorld, body: schemas.Undo | None = None) -> Event:
    """Undoes an event. Answers 409 if a later one depends on it."""
    body = body or schemas.Undo()
    return world.event(world.undo(body.event_id, by=body.by, only_own=body.only_own))
