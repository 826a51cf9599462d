"""The label log: events, what each changed, and the labels that they add up to."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

import orjson
from sqlalchemy import Connection, Select, func, select

from openworld.records import Event, EventKind
from openworld.store import head
from openworld.store.bulk import delete_among, insert_rows, select_among
from openworld.store.schema import IS_GIVEN, changes, classes, events, labels

# taught: came with its label. answered: a person picked it from the stream. inferred: the model's own guess.
LabelSource = Literal["taught", "answered", "inferred"]


class Label(NamedTuple):
    class_id: str
    source: LabelSource
    event_id: int


class Change(NamedTuple):
    """Of one item's label."""

    position: int
    old: Label | None
    new: Label | None


class Edit(NamedTuple):
    """Of one column in a class's row, or of the false alarm rate, which has no class and goes with the snapshot."""

    field: Literal["name", "successor", "rate"]
    class_id: str
    old: Any
    new: Any


class EventRow(NamedTuple):
    """In the table's column order."""

    id: int
    kind: EventKind
    time: float
    by: str | None
    summary: str
    item_count: int
    recognised: int
    undone: bool
    model_before: int
    model_after: int
    origin: int
    redo: bool
    edits: Sequence[Edit]
    last_position: int | None

    @property
    def is_undo(self) -> bool:
        return self.kind == "undo" and not self.redo


_NO_LABEL = (None, None, None)


def given(label: Label | None) -> Label | None:
    """The label if a person gave it, and None if it is the model's guess."""
    return label if label and label.source != "inferred" else None


def append(db: Connection, event: EventRow, made: Sequence[Change]) -> None:
    """Records the event and carries it out."""
    if event.origin != event.id:
        db.execute(events.update().where(events.c.origin == event.origin).values(undone=~events.c.undone))
    db.execute(events.insert(), event._asdict() | {"edits": orjson.dumps([*map(tuple, event.edits)])})
    rows = [(event.id, position, *(old or _NO_LABEL), *(new or _NO_LABEL)) for position, old, new in made]
    insert_rows(db, changes, rows)
    delete_among(db, labels.c.position, [change.position for change in made if change.old])
    insert_rows(db, labels, [(position, *new) for position, _, new in made if new])
    for field, class_id, _, new in event.edits:
        if class_id:
            db.execute(classes.update().where(classes.c.id == class_id), {field: new})
    head.update(db, last_event=event.id)


def as_event(row: EventRow) -> Event:
    moment = datetime.fromtimestamp(row.time, UTC)
    return Event(row.id, row.kind, moment, row.by, row.summary, row.item_count, row.recognised, row.undone, row.redo)


def _events(db: Connection, query: Select[Any]) -> list[EventRow]:
    """Newest first."""
    rows = db.execute(query.order_by(events.c.id.desc()))
    return [EventRow._make(row)._replace(edits=[*map(Edit._make, orjson.loads(row.edits))]) for row in rows]


def _newest(db: Connection, *conditions: Any) -> EventRow | None:
    return next(iter(_events(db, select(events).where(*conditions).limit(1))), None)


def event(db: Connection, event_id: int) -> EventRow | None:
    return _newest(db, events.c.id == event_id)


def history(db: Connection, before: int | None, limit: int) -> list[EventRow]:
    return _events(db, (select(events) if before is None else select(events).where(events.c.id < before)).limit(limit))


def latest_in_force(db: Connection, by: str | None, only_own: bool) -> EventRow | None:
    return _newest(db, ~events.c.undone, events.c.kind != "undo", *([events.c.by == by] if only_own else []))


def last_turn(db: Connection, event: EventRow) -> EventRow:
    """The latest of the event's origin and of that one's undos and redos."""
    return _newest(db, events.c.origin == event.origin) or event


def net_since(db: Connection, event_id: int) -> list[EventRow]:
    """The later events, newest first, less those that cancel each other, such as a label and its undo."""
    later = select(func.max(events.c.id)).where(events.c.id > event_id).group_by(events.c.origin)
    return _events(db, select(events).where(events.c.id.in_(later.having(func.count() % 2 == 1))))


def changes_of(db: Connection, event_ids: Sequence[int]) -> dict[int, list[Change]]:
    made = defaultdict(list)
    for row in select_among(db, select(changes).order_by(changes.c.position), changes.c.event_id, event_ids):
        made[row[0]].append(Change(row[1], row[2] and Label(*row[2:5]), row[5] and Label(*row[5:8])))
    return made


def classes_changed(db: Connection, after_event: int) -> set[str]:
    query = select(changes.c.old_class, changes.c.new_class).where(changes.c.event_id > after_event).distinct()
    return {class_id for pair in db.execute(query) for class_id in pair if class_id is not None}


def last_to_change(db: Connection, position: int, class_id: str | None) -> str | None:
    """Who last gave this item a label, took one from it or renamed its class. The model's guesses do not count."""
    query = select(func.max(changes.c.event_id)).where(changes.c.position == position)
    last = db.scalar(query.where((changes.c.old_source != "inferred") | (changes.c.new_source != "inferred"))) or 0
    later = _events(db, select(events).where(events.c.id >= last))
    renamed = (each for each in later if any(edit[:2] == ("name", class_id) for edit in each.edits))
    return next(renamed, later[-1]).by if last else None


def ever_labelled(db: Connection, positions: Sequence[int]) -> bool:
    return bool(select_among(db, select(changes.c.position).limit(1), changes.c.position, positions))


def first_model_without(db: Connection, positions: Sequence[int]) -> int:
    """The version from which no model has learned any of these unlabelled items."""
    query = select(func.max(events.c.model_after)).join(changes, changes.c.event_id == events.c.id)
    return select_among(db, query, changes.c.position, positions)[0][0] or 0


def labels_at(db: Connection, positions: Sequence[int]) -> dict[int, Label]:
    return {row[0]: Label(*row[1:]) for row in select_among(db, select(labels), labels.c.position, positions)}


def labels_of(db: Connection, class_ids: Collection[str] | None = None, *, inferred: bool = False) -> dict[int, Label]:
    """Of these classes, or of all, by position. With `inferred`, only the model's guesses."""
    query = select(labels).where(~IS_GIVEN) if inferred else select(labels)
    rows = db.execute(query).all() if class_ids is None else select_among(db, query, labels.c.class_id, class_ids)
    return {row[0]: Label(*row[1:]) for row in sorted(map(tuple, rows))}


def given_between(db: Connection, first: int, last: int) -> dict[int, str]:
    query = select(labels.c.position, labels.c.class_id).where(labels.c.position.between(first, last), IS_GIVEN)
    return {row.position: row.class_id for row in db.execute(query)}


def drop_guesses(db: Connection, positions: Collection[int]) -> None:
    delete_among(db, labels.c.position, positions, ~IS_GIVEN)


def drop_orphaned_guesses(db: Connection) -> None:
    """Of classes that have no example left."""
    db.execute(labels.delete().where(~IS_GIVEN, labels.c.class_id.not_in(select(labels.c.class_id).where(IS_GIVEN))))


def labellers(db: Connection, event_ids: Collection[int]) -> dict[int, str | None]:
    return dict(select_among(db, select(events.c.id, events.c.by), events.c.id, event_ids))
