"""The label log, as people read it."""

from datetime import UTC, datetime

from sqlalchemy import Connection

from openworld.errors import NotFoundError
from openworld.intake.fields import whole_number
from openworld.records import Event
from openworld.store import log
from openworld.store.log import EventRow


def event_row(db: Connection, event_id: int) -> EventRow:
    row = log.event(db, whole_number(event_id, "An event id"))
    if row is None:
        raise NotFoundError(f"There is no event {event_id}; the history lists their ids.")
    return row


def as_event(row: EventRow) -> Event:
    moment = datetime.fromtimestamp(row.time, UTC)
    return Event(row.id, row.kind, moment, row.by, row.summary, row.item_count, row.recognised, row.undone)
