"""Takes an event back, as a new event."""

from openworld.engine.ingest.lookup import event_row
from openworld.engine.learn.edits import without_orphans
from openworld.engine.learn.learner import Desk, Plan
from openworld.engine.snapshots.snapshot import Snapshot
from openworld.errors import ConflictError, NotFoundError
from openworld.store import head, log, models
from openworld.store.log import Change, EventRow, Label, said


def undo(desk: Desk, event_id: int | None, by: str | None, only_own: bool) -> Plan:
    event = log.latest_in_force(desk.db, by, only_own) if event_id is None else event_row(desk.db, event_id)
    if event is None:
        raise NotFoundError("You have nothing to undo." if only_own else "There is nothing to undo.")
    if event.undone:
        raise ConflictError(f"Event {event.id} is undone already.")
    made = log.changes_of(desk.db, event.id)
    current = log.labels_at(desk.db, [change.position for change in made])
    _refuse_if_built_on(desk, event, made, current)
    restores = _model_before(desk, event)
    if restores:
        changes = [Change(position, current.get(position), old) for position, old, _ in made]
    else:  # the world has moved on: put back what people said, and let the guesses go
        mine = [c for c in made if said(c.old) or said(c.new) or (c.new and current.get(c.position) == c.new)]
        changes = [Change(position, current.get(position), said(old)) for position, old, _ in mine]
        changes = without_orphans(desk.db, changes)
    return Plan("undo", f"Undid event {event.id}: {event.summary}", changes, event.id, restores, _flips(desk, event))


def _refuse_if_built_on(desk: Desk, event: EventRow, made: list[Change], current: dict[int, Label]) -> None:
    blocked = [
        c.position for c in made if (said(c.old) or said(c.new)) and said(c.new) != said(current.get(c.position))
    ]
    if event.kind == "rename":  # going back would split the class, or pour it into a newer one of the old name
        names = {label.name for _, old, new in made for label in (old, new) if label}
        ours = {change.position for change in made}
        blocked += [at for at, label in log.labels_of(desk.db, names).items() if said(label) and at not in ours]
    if blocked:
        later = event_row(desk.db, log.last_change_of(desk.db, blocked[0]))
        raise ConflictError(f"Event {later.id} ({later.summary}) builds on event {event.id}; undo that one first.")


def _model_before(desk: Desk, event: EventRow) -> Snapshot | None:
    """The very model from before the event, if nothing else has changed the model since."""
    now = desk.outlook.snapshot
    if event.model_before == event.model_after:
        return None
    if models.manifest(desk.db, event.model_after) != models.manifest(desk.db, now.version):
        return None
    earlier, counts = desk.keeper.load(desk.db, event.model_before, now.recognizer.false_alarm_rate), head.read(desk.db)
    if earlier and not earlier.encoding.encoder.fitted and counts.ingested > counts.bad:
        return None  # the items that have come since need an encoder, or their groups would be lost
    return earlier


def _flips(desk: Desk, event: EventRow) -> dict[int, bool]:
    """Undoing an undo brings its event back, and so on down the chain."""
    flips, undone = {event.id: True}, True
    while event.kind == "undo" and event.target:
        event, undone = event_row(desk.db, event.target), not undone
        flips[event.id] = undone
    return flips
