"""How verdicts on arrival have fared."""

from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, select

from openworld.store.bulk import select_among
from openworld.store.schema import IS_GIVEN, changes, events, items, labels

_SCORED = items.c.streamed & items.c.closest.is_not(None)
_SCORES = (
    items.c.position,
    items.c.closest,
    items.c.p_value,
    items.c.novelty,
    items.c.margin,
    items.c.confidence,
    items.c.time,
)


class Scored(NamedTuple):
    position: int
    closest: str
    p_value: float
    novelty: float
    margin: float | None  # format 1 had none
    confidence: float | None
    time: float


class Answer(NamedTuple):
    event_id: int
    class_id: str
    item: Scored


def latest(db: Connection, until: int, limit: int) -> list[Scored]:
    query = select(*_SCORES).where(_SCORED, items.c.position.between(until - limit + 1, until))
    return list(map(Scored._make, db.execute(query).all()))


def at(db: Connection, positions: list[int]) -> list[Scored]:
    return list(map(Scored._make, select_among(db, select(*_SCORES).where(_SCORED), items.c.position, positions)))


def answers(db: Connection, limit: int, *, after_event: int = 0, since: float | None = None) -> list[Answer]:
    """The latest labels in force on items that had a verdict, oldest first. `since` is an item's time."""
    made = (changes.c.position == labels.c.position) & (changes.c.event_id == labels.c.event_id)
    query: Select[*tuple[Any, ...]] = (
        select(labels.c.event_id, labels.c.class_id, *_SCORES).select_from(changes).join(labels, made)
    )
    query = query.join(items, items.c.position == labels.c.position)
    answering = select(events.c.id).where(events.c.id > after_event, events.c.kind != "teach")  # which may be huge
    query = query.where(changes.c.event_id.in_(answering), changes.c.new_source == "answered", IS_GIVEN, _SCORED)
    if since is not None:
        query = query.where(items.c.time >= since)
    rows = db.execute(query.order_by(changes.c.event_id.desc(), changes.c.position.desc()).limit(limit)).all()
    return [Answer(event_id, class_id, Scored(*scores)) for event_id, class_id, *scores in reversed(rows)]


def answering_positions(db: Connection, limit: int) -> list[int]:
    """How far the stream had come at each of the latest labelling events, without repeats, in order."""
    query = select(events.c.last_position).where(events.c.kind == "label", ~events.c.undone)
    return sorted(set(filter(None, db.scalars(query.order_by(events.c.id.desc()).limit(limit)))))
