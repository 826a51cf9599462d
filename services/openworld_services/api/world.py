"""The world as a whole: its state, its one setting, and looking after its data."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Literal

from fastapi import Query
from fastapi.responses import StreamingResponse
from pydantic import AwareDatetime

from openworld import ENCODERS, World
from openworld.errors import ConflictError, OpenWorldError, StorageError
from openworld.records import Accuracy, Status, Traffic
from openworld_services.api import schemas
from openworld_services.api.routing import TheServed, TheWorld, new_router

MAX_SLICES = 1_000  # about a chart's width in pixels
CHUNK_BYTES = 2**20
SCRATCH_PREFIX = ".backup-"

router = new_router("world")


@router.post("/world", status_code=201)
def create(body: schemas.NewWorld, served: TheServed) -> Status:
    """Creates the world, when an empty folder is being served."""
    if served.world() is not None:
        raise ConflictError("There is a world here already.")
    _require_built_in(body.kind, body.encoder)
    with World.create(served.folder, database=served.database, **body.model_dump()) as world:
        return world.status()


@router.get("/encoders")
async def encoders() -> Mapping[str, Mapping[str, str]]:
    """Each kind's built-in encoders and what they are for, the default first."""
    return ENCODERS


def _require_built_in(kind: str, encoder: str | None) -> None:
    """Any other name would have the server read a path or download a model of the sender's choosing."""
    if encoder is not None and encoder not in ENCODERS[kind]:
        raise OpenWorldError(f"Over HTTP, the encoder of a {kind} world is one of {', '.join(ENCODERS[kind])}.")


@router.get("/status")
def status(world: TheWorld) -> Status:
    """The world's settings and counts."""
    return world.status()


@router.get("/accuracy")
def accuracy(world: TheWorld, since: AwareDatetime | None = None) -> Accuracy:
    """How right the verdicts on arrival were, going by random checks and feedback."""
    return world.accuracy(since)


@router.get("/input")
def describe_input(world: TheWorld) -> Mapping[str, str]:
    """How items are read; for a table, each column."""
    return world.describe_input()


@router.get("/traffic")
def traffic(
    world: TheWorld, since: AwareDatetime | None = None, slices: Annotated[int, Query(ge=1, le=MAX_SLICES)] = 60
) -> list[Traffic]:
    """Verdicts on arrival, counted in equal slices of time."""
    return world.traffic(since=since, slices=slices)


@router.get("/unknown-share")
def unknown_share(world: TheWorld, rate: Annotated[float, Query(gt=0, lt=1)]) -> dict[str, float | None]:
    """The share of recent items that would have been unknown at this false alarm rate."""
    return {"share": world.unknown_share_at(rate)}


@router.put("/false-alarm-rate")
def set_false_alarm_rate(body: schemas.FalseAlarmRate, world: TheWorld) -> Status:
    """Takes effect at once, with no relearning."""
    world.set_false_alarm_rate(body.false_alarm_rate, by=body.by)
    return world.status()


@router.post("/refit")
def refit(world: TheWorld, served: TheServed, body: schemas.Encoding | None = None) -> Status:
    """Trains the encoder again, or changes it or the columns, and answers when done. Ingest goes on meanwhile."""
    body = body or schemas.Encoding()
    _require_built_in(world.kind, body.encoder)
    served.refit(world, **body.model_dump())
    return world.status()


@router.get("/refit")
async def refit_progress(served: TheServed) -> dict[Literal["progress"], float | None]:
    """The share done of a refit in this server; null while there is none."""
    return {"progress": served.refit_progress}


@router.post("/erase", status_code=204)
def erase(body: schemas.Erase, world: TheWorld) -> None:
    """Removes items everywhere, and refits whatever learned from them. This cannot be undone."""
    world.erase(body.item_ids)


@router.post("/prune")
def prune(body: schemas.Prune, world: TheWorld) -> dict[str, int]:
    """Deletes old unlabelled items. This cannot be undone."""
    return {"pruned": world.prune(body.older_than)}


@router.get("/backup", response_class=StreamingResponse, responses={200: {"content": {"application/vnd.sqlite3": {}}}})
def backup(world: TheWorld, model_only: bool = False) -> StreamingResponse:
    """One consistent moment of the live world. A folder that holds this file as `world.db` is a world.

    With `model_only` it has no items and no history, and only recognises.
    """
    beside = None if world.read_only else world.path  # /tmp is often small
    try:
        with tempfile.TemporaryDirectory(dir=beside, prefix=SCRATCH_PREFIX) as scratch:
            file = world.backup(scratch, model_only=model_only).open("rb")  # outlives its folder, until it is closed
    except OSError as error:
        raise StorageError(f"Cannot write a backup: {error.strerror}.") from error

    def chunks() -> Iterator[bytes]:
        with file:
            while chunk := file.read(CHUNK_BYTES):
                yield chunk

    headers = {
        "content-disposition": f'attachment; filename="{Path(file.name).name}"',
        "content-length": str(os.fstat(file.fileno()).st_size),
    }
    return StreamingResponse(chunks(), media_type="application/vnd.sqlite3", headers=headers)


def remove_unfinished_backups(folder: Path) -> None:
    """A server killed during a backup leaves a copy, in which erased items would live on."""
    for scratch in folder.glob(f"{SCRATCH_PREFIX}*"):
        shutil.rmtree(scratch, ignore_errors=True)
