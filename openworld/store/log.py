"""The label log: events, what each changed, and the labels that they add up to."""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from sqlalchemy import Connection, func, select

from openworld.records import EventKind
from openworld.store import head
from openworld.store.bulk import delete_among, insert_rows, select_among, upsert
from openworld.store.schema import changes, events, labels, skips

# taught: came with its label. answered: a person picked it from the stream. inferred: the model's own guess.
Source = Literal["taught", "answered", "inferred"]


class Label(NamedTuple):
    name: str
    source: Source
    event_id: int


class Change(NamedTuple):
    position: int
    old: Label | None
    new: Label | None


class EventRow(NamedTuple):
    """In the table's column order."""

    id: int
    kind: EventKind
    time: float
    by: str | None
    summary: str
    item_count: int
    recognised: int
    target: int | None
    undone: bool
    model_before: int
    model_after: int


_NO_LABEL = (None, None, None)
_SAID = labels.c.source != "inferred"


def said(label: Label | None) -> Label | None:
    """The label if it is a person's, and None if it is the model's guess."""
    return label if label and label.source != "inferred" else None


def append(db: Connection, event: EventRow, made: Sequence[Change]) -> None:
    insert_rows(db, events.insert(), [event])
    rows = [(event.id, position, *(old or _NO_LABEL), *(new or _NO_LABEL)) for position, old, new in made]
    insert_rows(db, changes.insert(), rows)
    delete_among(db, labels, "position", [change.position for change in made if change.old])
    insert_rows(db, labels.insert(), [(position, *new) for position, _, new in made if new])
    head.update(db, last_event=event.id)


def event(db: Connection, event_id: int) -> EventRow | None:
    row = db.execute(select(events).where(events.c.id == event_id)).first()
    return EventRow(*row) if row else None


def history(db: Connection, before: int | None, limit: int) -> list[EventRow]:
    query = select(events) if before is None else select(events).where(events.c.id < before)
    return [EventRow(*row) for row in db.execute(query.order_by(events.c.id.desc()).limit(limit))]


def latest_in_force(db: Connection, by: str | None, only_own: bool) -> EventRow | None:
    query = select(events).where(~events.c.undone, events.c.kind != "undo")
    if only_own:
        query = query.where(events.c.by == by)
    row = db.execute(query.order_by(events.c.id.desc()).limit(1)).first()
    return EventRow(*row) if row else None


def set_undone(db: Connection, event_id: int, undone: bool) -> None:
    db.execute(events.update().where(events.c.id == event_id).values(undone=undone))


def changes_of(db: Connection, event_id: int) -> list[Change]:
    rows = db.execute(select(changes).where(changes.c.event_id == event_id).order_by(changes.c.position))
    return [Change(row[1], row[2] and Label(*row[2:5]), row[5] and Label(*row[5:8])) for row in rows]


def classes_changed(db: Connection, after_event: int) -> set[str]:
    query = select(changes.c.old_label, changes.c.new_label).where(changes.c.event_id > after_event).distinct()
    return {name for pair in db.execute(query) for name in pair if name is not None}


def renamings(db: Connection) -> list[tuple[str, str]]:
    """The old and the new name in each rename and merge that is in force, oldest first."""
    moves = select(events.c.id).where(events.c.kind.in_(["rename", "merge"]), ~events.c.undone)
    query = select(changes.c.event_id, changes.c.old_label, changes.c.new_label).where(changes.c.event_id.in_(moves))
    return [(old, new) for _, old, new in db.execute(query.distinct().order_by(changes.c.event_id))]


def last_change_of(db: Connection, position: int) -> int:
    """The latest event still in force that changed this item, or failing that the latest of all."""
    query = select(events.c.id).join(changes, changes.c.event_id == events.c.id).where(changes.c.position == position)
    ranked = query.order_by(events.c.undone, events.c.kind == "undo", events.c.id.desc())
    return int(db.execute(ranked.limit(1)).scalar_one())


def last_to_change(db: Connection, position: int) -> str | None:
    """Who last gave this item a label or took one from it. The model's guesses do not count."""
    query = select(events.c.by).join(changes, changes.c.event_id == events.c.id).where(changes.c.position == position)
    query = query.where((changes.c.old_source != "inferred") | (changes.c.new_source != "inferred"))
    person: str | None = db.scalar(query.order_by(events.c.id.desc()).limit(1))
    return person


def ever_labelled(db: Connection, positions: Sequence[int]) -> bool:
    return bool(select_among(db, select(changes.c.position).limit(1), changes.c.position, positions))


def labels_at(db: Connection, positions: Sequence[int]) -> dict[int, Label]:
    return {row[0]: Label(*row[1:]) for row in select_among(db, select(labels), labels.c.position, positions)}


def labels_of(db: Connection, names: Collection[str] | None = None, source: Source | None = None) -> dict[int, Label]:
    """Of these classes, or of all, by position."""
    query = select(labels).where(labels.c.source == source) if source else select(labels)
    rows = db.execute(query).all() if names is None else select_among(db, query, labels.c.label, [*names])
    return {row[0]: Label(*row[1:]) for row in sorted(map(tuple, rows))}


def labelled_between(db: Connection, first: int, last: int) -> list[int]:
    return list(db.scalars(select(labels.c.position).where(labels.c.position.between(first, last), _SAID)))


def drop_orphaned_guesses(db: Connection) -> None:
    """Of classes that have no example left."""
    db.execute(labels.delete().where(~_SAID, labels.c.label.not_in(select(labels.c.label).where(_SAID))))


def labellers(db: Connection, event_ids: Collection[int]) -> dict[int, str | None]:
    return dict(select_among(db, select(events.c.id, events.c.by), events.c.id, [*event_ids]))


def class_sizes(db: Connection) -> dict[str, int]:
    query = select(labels.c.label, func.count()).where(_SAID).group_by(labels.c.label)
    return dict(sorted((name, count) for name, count in db.execute(query)))


def dismissed_groups(db: Connection) -> frozenset[int]:
    return frozenset(db.scalars(select(events.c.target).where(events.c.kind == "dismiss", ~events.c.undone)))


def skip(db: Connection, position: int) -> None:
    db.execute(upsert(db, skips).values(position=position).on_conflict_do_nothing())


def skipped(db: Connection, since: int) -> list[int]:
    return list(db.scalars(select(skips.c.position).where(skips.c.position >= since)))
