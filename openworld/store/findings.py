"""What discovery has found: its working state, and the alerts that it raised, with classes as ids."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime

import orjson
from sqlalchemy import Connection, func, select

from openworld.parts import Part, digest_of
from openworld.records import Alert, Evidence
from openworld.store import head
from openworld.store.bulk import select_among
from openworld.store.schema import IS_GIVEN, alerts, discovery, events, items, labels, marks


def load_state(db: Connection) -> Part | None:
    """None at the start, and when it is damaged."""
    row = db.execute(select(discovery)).first()
    return (
        Part.from_bytes(row.data) if row and isinstance(row.data, bytes) and digest_of(row.data) == row.digest else None
    )


def save_state(db: Connection, state: Part, cursor: int) -> int:
    """Returns the state's version."""
    version, data = head.read(db).discovery_version + 1, state.to_bytes()
    db.execute(discovery.delete())
    db.execute(discovery.insert(), {"version": version, "digest": digest_of(data), "data": data})
    head.update(db, discovery_version=version, discovery_position=cursor)
    return version


def last_group_named(db: Connection) -> int:
    """The highest group id that an alert or a dismissal refers to."""
    dismissed = db.scalar(select(func.max(marks.c.target)).where(marks.c.kind == "dismissed"))
    return max(db.scalar(select(func.max(alerts.c.group_id))) or 0, dismissed or 0)


def count_alerts(db: Connection) -> int:
    return db.scalar(select(func.max(alerts.c.id))) or 0


def add_alerts(db: Connection, raised: Sequence[Alert]) -> None:
    """Numbers them from the last one on."""
    for number, alert in enumerate(raised, count_alerts(db) + 1):
        db.execute(alerts.insert(), _row(replace(alert, id=number)))


def rewrite_alert(db: Connection, alert: Alert) -> None:
    db.execute(alerts.update().where(alerts.c.id == alert.id), _row(alert))


def list_alerts(
    db: Connection, after: int | None = None, limit: int | None = None, groups: Collection[int] | None = None
) -> list[Alert]:
    """With `groups`, only those about one of them or about no group."""
    query = select(alerts).where(alerts.c.id > (after or 0)).order_by(alerts.c.id).limit(limit)
    if groups is not None:
        query = query.where(alerts.c.group_id.is_(None) | alerts.c.group_id.in_(groups))
    rows = db.execute(query)
    return [
        Alert(number, kind, datetime.fromtimestamp(time, UTC), message, orjson.loads(ids), group, _evidence(evidence))
        for number, kind, time, message, group, evidence, ids in rows
    ]


def label_times(db: Connection, ids: Sequence[str]) -> dict[str, float | None]:
    """When each item that is still stored got the label that it has."""
    given = items.outerjoin(labels, (labels.c.position == items.c.position) & IS_GIVEN)
    query = select(items.c.id, events.c.time).select_from(given.outerjoin(events, events.c.id == labels.c.event_id))
    return dict(select_among(db, query, items.c.id, ids))


def _row(alert: Alert) -> dict[str, object]:
    stored = {"evidence": orjson.dumps(alert.evidence), "item_ids": orjson.dumps(alert.item_ids)}
    return {column.name: getattr(alert, column.name) for column in alerts.c} | stored | {"time": alert.time.timestamp()}


def _evidence(data: bytes) -> Evidence:
    values = orjson.loads(data)
    return Evidence(**values | {name: datetime.fromisoformat(values[name]) for name in ("first_seen", "last_seen")})
