"""Takes an event back, as a new event. Undoing an undo is a redo.

An event can be reversed while everything that it changed is as it left it. Otherwise the refusal names a later
event that is in the way and can itself be undone now.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from openworld.engine.discover.view import DiscoveryView
from openworld.engine.edits import without_orphans
from openworld.engine.events import NO_EVENT, Plan
from openworld.engine.lookup import event_row
from openworld.engine.snapshot import Snapshot
from openworld.engine.snapshot_cache import SnapshotCache
from openworld.errors import ConflictError, NotFoundError
from openworld.store import classes, head, log, models
from openworld.store.log import Change, EventRow, given
from openworld.wording import quoted


def undo(
    db: Connection, view: DiscoveryView, snapshots: SnapshotCache, event_id: int | None, by: str | None, only_own: bool
) -> Plan | None:
    if event_id == NO_EVENT:
        return None
    asked = log.latest_in_force(db, by, only_own) if event_id is None else event_row(db, event_id)
    if asked is None:
        raise NotFoundError("You have nothing to undo." if only_own else "There is nothing to undo.")
    if asked.undone:
        raise ConflictError(f"Event {asked.id} is undone already.")
    event = log.last_turn(db, asked)
    _refuse_if_built_on(db, event, asked.id)
    made = log.changes_of(db, [event.id])[event.id]
    current = log.labels_at(db, [change.position for change in made])
    earlier = _model_before(db, snapshots, view.snapshot, event) if made else None
    if earlier:
        changes = [Change(position, current.get(position), old) for position, old, _ in made]
    else:  # the world has moved on: put back what people said, and let the guesses go
        mine = [c for c in made if given(c.old) or given(c.new) or (c.new and current.get(c.position) == c.new)]
        changes = without_orphans(db, [Change(at, current.get(at), given(old)) for at, old, _ in mine])
    edits = [edit._replace(old=edit.new, new=edit.old) for edit in event.edits]
    summary = f"{'Redid' if event.is_undo else 'Undid'} event {event.origin}: {event_row(db, event.origin).summary}"
    return Plan("undo", summary, changes, edits=edits, reverses=event, snapshot=earlier)


def _model_before(db: Connection, snapshots: SnapshotCache, now: Snapshot, event: EventRow) -> Snapshot | None:
    """The very model from before the event, if nothing else has changed the model since."""
    if models.manifest(db, event.model_after) != models.manifest(db, now.version):
        return None
    earlier, counts = snapshots.load(db, event.model_before), head.read(db)
    if earlier and not earlier.encoding.encoder.fitted and counts.ingested > counts.bad:
        return None  # the items that have come since need an encoder, or their groups would be lost
    return earlier


class _Footprint(NamedTuple):
    """What an event touched. Many may label into one class, but none beside its merging or forgetting."""

    changed: set[object]  # items' positions, and (column, id) of classes
    relied_on: set[object]
    growth: Counter[str]  # of each class, in examples

    def collides(self, other: _Footprint) -> bool:
        return bool(self.changed & (other.changed | other.relied_on) or self.relied_on & other.changed)


def _footprint(event: EventRow, made: Sequence[Change]) -> _Footprint:
    positions = {position for position, old, new in made if given(old) or given(new)}
    growth = Counter(new.class_id for _, _, new in made if new and given(new))
    growth.subtract(old.class_id for _, old, _ in made if old and given(old))
    return _Footprint({*positions, *(edit[:2] for edit in event.edits)}, {("successor", key) for key in growth}, growth)


def _refuse_if_built_on(db: Connection, event: EventRow, asked: int) -> None:
    obstacle, name = _obstacle(db, event)
    if obstacle:
        while further := _obstacle(db, obstacle)[0]:
            obstacle = further
        reason = f" Otherwise two classes would be called {quoted(name)}." if name else ""
        raise ConflictError(
            f"Event {obstacle.id} ({obstacle.summary}) builds on event {asked}; undo that one first.{reason}"
        )


def _obstacle(db: Connection, event: EventRow) -> tuple[EventRow | None, str | None]:
    """The latest event in the way of reversing this one, and the name that they both need, if that is why."""
    later = log.net_since(db, event.id)
    if not later:
        return None, None
    made = log.changes_of(db, [each.id for each in (event, *later)])
    own, others = _footprint(event, made[event.id]), [(each, _footprint(each, made[each.id])) for each in later]
    for other, footprint in others:
        if own.collides(footprint):
            return other, None

    names = classes.names(db)
    names |= {edit.class_id: edit.old for edit in event.edits if edit.field == "name"}
    sizes = Counter(classes.sizes(db))
    sizes.subtract(own.growth)
    holders: dict[str, str] = {}
    for key in +sizes:
        if (twin := holders.setdefault(names[key], key)) != key:
            renamed = [each for each, its in others if its.changed & {("name", key), ("name", twin)}]
            grew = [each for each, its in others if its.growth[key] > 0 or its.growth[twin] > 0]
            return (renamed or grew)[0], names[key]
    return None, None
