"""What a person said that is no label, such as that a group is dismissed. A mark holds while its event does."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from sqlalchemy import Connection, select

from openworld.store.bulk import insert_rows, upsert
from openworld.store.schema import events, marks

MarkKind = Literal["dismissed", "skipped"]


class Mark(NamedTuple):
    kind: MarkKind
    target: int  # a group's id, or an item's position
    class_id: str = ""


def add(db: Connection, made: Sequence[Mark], event_id: int) -> None:
    insert_rows(db, upsert(db, marks).on_conflict_do_nothing(), [(*mark, event_id) for mark in made])


def targets(db: Connection, kind: MarkKind, since: int = 0) -> frozenset[int]:
    """Skips from format 1 have no event, and always hold."""
    query = select(marks.c.target).outerjoin(events, events.c.id == marks.c.event_id)
    return frozenset(
        db.scalars(query.where(marks.c.kind == kind, marks.c.target >= since, events.c.undone.is_not(True)))
    )
