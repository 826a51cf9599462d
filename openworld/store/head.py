"""The world's one row of settings, versions and counts, and the bookmarks that programs keep beside it."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import orjson
from sqlalchemy import Connection, select

from openworld.errors import OpenWorldError
from openworld.records import Kind
from openworld.store.bulk import upsert
from openworld.store.database import Database
from openworld.store.schema import bookmarks, head

Columns = Mapping[str, str] | Sequence[str]


@dataclass(frozen=True)
class WorldSettings:
    """What a world was created with. A refit may change the encoder and the columns."""

    kind: Kind
    encoder: str | None
    model: str
    columns: Columns | None


@dataclass(frozen=True)
class Head:
    false_alarm_rate: float
    model_version: int = 0
    discovery_version: int = 0
    discovery_position: int = 0
    last_position: int = 0
    last_event: int = 0
    ingested: int = 0
    unknown: int = 0
    bad: int = 0
    any_erased: bool = False
    model_only: bool = False


_READ = select(*(head.c[field.name] for field in fields(Head)))
_UPDATE = head.update()


def create(db: Connection, settings: WorldSettings, false_alarm_rate: float) -> None:
    row = vars(Head(false_alarm_rate)) | {"id": f"openworld-{secrets.token_hex(6)}", "settings": orjson.dumps(settings)}
    db.execute(head.insert(), row)


def world_id(db: Connection) -> str:
    return str(db.scalar(select(head.c.id)))


def settings(db: Connection) -> WorldSettings:
    return WorldSettings(**orjson.loads(db.execute(select(head.c.settings)).scalar_one()))


def set_settings(db: Connection, changed: WorldSettings) -> None:
    db.execute(_UPDATE, {"settings": orjson.dumps(changed)})


def read(db: Connection) -> Head:
    return Head(*db.execute(_READ).one())


def model_version(database: Database) -> int:
    return int(database.scalar("SELECT model_version FROM head"))


def update(db: Connection, **values: float) -> None:
    db.execute(_UPDATE, values)


def bookmark(db: Connection, name: str) -> Any:
    value = db.scalar(select(bookmarks.c.value).where(bookmarks.c.name == name))
    return None if value is None else orjson.loads(value)


def set_bookmark(db: Connection, name: str, value: Any) -> None:
    try:
        data = orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)
    except TypeError as error:
        raise OpenWorldError(f"A bookmark must fit in JSON: {error}.") from error
    insert = upsert(db, bookmarks).values(name=name, value=data)
    db.execute(insert.on_conflict_do_update(index_elements=["name"], set_={"value": data}))
