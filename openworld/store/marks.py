"""What a person said that is no label, such as that a group is dismissed. A mark holds while its event does."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

from sqlalchemy import Connection, select

from openworld.store.bulk import delete_among, insert_rows
from openworld.store.schema import events, marks

# left out: of a class, when its group was named. spared: when its group was dismissed. checked: its label is right.
ItemMark = Literal["skipped", "left out", "spared", "checked"]
MarkKind = Literal["dismissed", "dismissed alert"] | ItemMark


class Mark(NamedTuple):
    kind: MarkKind
    target: int  # a group's or an alert's id, or an item's position
    class_id: str = ""


def add(db: Connection, made: Sequence[Mark], event_id: int) -> None:
    insert_rows(db, marks, [(*mark, event_id) for mark in made])


def in_force(db: Connection, kind: MarkKind, since: int = 0) -> set[Mark]:
    """Marks from format 1 may have no event, and then always hold."""
    query = select(marks.c.target, marks.c.class_id).outerjoin(events, events.c.id == marks.c.event_id)
    query = query.where(marks.c.kind == kind, marks.c.target >= since, events.c.undone.is_not(True))
    return {Mark(kind, *row) for row in db.execute(query)}


def targets(db: Connection, kind: MarkKind, since: int = 0) -> frozenset[int]:
    return frozenset(mark.target for mark in in_force(db, kind, since))


def drop_on_items(db: Connection, positions: Sequence[int]) -> None:
    delete_among(db, marks.c.target, positions, marks.c.kind.in_(get_args(ItemMark)))
