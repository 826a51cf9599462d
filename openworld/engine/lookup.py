"""From the ids that callers give to the stored items and events."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection

from openworld import fields
from openworld.errors import NotFoundError
from openworld.store import items, log
from openworld.store.items import ItemRow
from openworld.store.log import EventRow


def rows_by_id(db: Connection, item_ids: Iterable[Any]) -> list[ItemRow]:
    rows = stored_rows(db, ids := distinct_ids(item_ids))
    if missing := set(ids).difference(row.id for row in rows):
        more = f" ({len(missing):,} ids are missing in all.)" if len(missing) > 1 else ""
        first = next(item_id for item_id in ids if item_id in missing)
        raise NotFoundError(f"There is no item {first!r} in this world; check the id, or it has been pruned.{more}")
    return rows


def stored_rows(db: Connection, item_ids: Iterable[Any]) -> list[ItemRow]:
    """In the order given, less those that have been pruned or erased."""
    ids = distinct_ids(item_ids)
    found = items.by_id(db, ids)
    return [found[item_id] for item_id in ids if item_id in found]


def distinct_ids(item_ids: Iterable[Any]) -> list[str]:
    return list(dict.fromkeys(map(fields.parse_id, fields.as_list(item_ids, "item ids"))))


def event_row(db: Connection, event_id: int) -> EventRow:
    row = log.event(db, fields.whole_number(event_id, "An event id"))
    if row is None:
        raise NotFoundError(f"There is no event {event_id}; the history lists their ids.")
    return row
