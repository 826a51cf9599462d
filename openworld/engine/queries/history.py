"""The label log, as people read it."""

from datetime import UTC, datetime

from openworld.records import Event
from openworld.store.log import EventRow


def as_event(row: EventRow) -> Event:
    moment = datetime.fromtimestamp(row.time, UTC)
    return Event(row.id, row.kind, moment, row.by, row.summary, row.item_count, row.recognised, row.undone)
