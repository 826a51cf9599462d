"""What a person can do to classes and groups. Each function plans one event, and changes nothing."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection

from openworld.discovery.pseudo_labels import FULL_CLASS, look_alikes
from openworld.engine.ingest.lookup import rows_by_id
from openworld.engine.learn.learner import Desk, Plan
from openworld.errors import ConflictError, NotFoundError, OpenWorldError
from openworld.fields import as_list, is_gap, parse_id, whole_number
from openworld.recognition.names import class_name
from openworld.store import log
from openworld.store.items import ItemRow
from openworld.store.log import Change, Label
from openworld.wording import counted


def label(desk: Desk, item_ids: Iterable[Any], name: Any, expected: Mapping[Any, Any] | None) -> Plan:
    name, rows = class_name(name), rows_by_id(desk.db, item_ids)
    if not rows:
        raise OpenWorldError("There is nothing to label; give at least one item id.")
    if expected is not None:
        _refuse_if_changed(desk.db, expected)
    current = log.labels_at(desk.db, [row.position for row in rows])
    for row in rows:
        if row.error is not None:
            raise OpenWorldError(f"Item {row.id!r} is a bad item and cannot be an example: {row.error}")
    changes = relabel(desk.db, current, {row.position: Label(name, "answered", desk.event_id) for row in rows})
    changes = _with_guesses(desk, name, rows, changes) if changes else changes
    return Plan("label", f"Labelled {counted(len(rows), 'item')} as {name!r}", changes)


def _refuse_if_changed(db: Connection, expected: Mapping[Any, Any]) -> None:
    if not isinstance(expected, Mapping):
        raise OpenWorldError("`expected` must be a dict from each item's id to the label that you saw, or None.")
    seen = {parse_id(item_id): None if is_gap(name) else class_name(name) for item_id, name in expected.items()}
    rows = rows_by_id(db, list(seen))
    current = log.labels_at(db, [row.position for row in rows])
    for row in rows:
        before, now = seen[row.id], held.name if (held := log.said(current.get(row.position))) else None
        if before == now:
            continue
        person = log.last_to_change(db, row.position) or "Someone"
        if before is None:
            raise ConflictError(f"{person} has already labelled item {row.id!r} as {now!r}.")
        outcome = "no label" if now is None else repr(now)
        raise ConflictError(f"{person} has just changed the label of item {row.id!r} from {before!r} to {outcome}.")


def _with_guesses(desk: Desk, name: str, rows: Sequence[ItemRow], changes: list[Change]) -> list[Change]:
    """Chooses afresh what is inferred for this class. It is recorded with the event, so undo takes it away."""
    if len(rows) >= FULL_CLASS:
        return changes
    planned = {change.position: change for change in changes}
    guessed = {at: old for at, old in log.labels_of(desk.db, source="inferred").items() if at not in planned}
    answered = desk.outlook.snapshot.encoding.encodable([row for row in rows if row.position in planned])[1]
    taken = np.array([*planned, *(at for at, old in guessed.items() if old.name != name)])
    chosen = set(look_alikes(desk.outlook.watch, name, answered, taken).tolist()) if len(answered) else set()
    dropped = [Change(at, old, None) for at, old in guessed.items() if old.name == name and at not in chosen]
    added = [Change(at, None, Label(name, "inferred", desk.event_id)) for at in sorted(chosen - guessed.keys())]
    return [*changes, *dropped, *added]


def relabel(db: Connection, current: Mapping[int, Label], wanted: Mapping[int, Label]) -> list[Change]:
    """Saying again what was said changes nothing."""
    changes = [Change(position, current.get(position), new) for position, new in wanted.items()]
    needed = [c for c in changes if not ((old := log.said(c.old)) and c.new and old.name == c.new.name)]
    return without_orphans(db, needed)


def without_orphans(db: Connection, changes: Sequence[Change]) -> list[Change]:
    """What was inferred for a class goes when the class loses an example that the guess may have rested on."""
    losing = {old.name for _, old, _ in changes if old and old.source != "inferred"}
    changed = {change.position for change in changes}
    inferred = log.labels_of(db, losing, source="inferred")
    return [*changes, *(Change(position, old, None) for position, old in inferred.items() if position not in changed)]


def dismiss(desk: Desk, group_id: int) -> Plan:
    group_id = whole_number(group_id, "A group's id")
    size = len(desk.outlook.members(group_id))
    return Plan("dismiss", f"Dismissed group {group_id} of {counted(size, 'item')}", target=group_id)


def rename(desk: Desk, old: Any, new: Any) -> Plan:
    old, new = class_name(old), class_name(new)
    moves = _move(desk, [old], new)
    if new in desk.outlook.snapshot.recognizer.classes:
        raise ConflictError(f"There is a class {new!r} already; merge the two, or choose another name.")
    return Plan("rename", f"Renamed {old!r} to {new!r}", moves)


def merge(desk: Desk, names: Iterable[Any], into: Any) -> Plan:
    into = class_name(into)
    sources = [name for name in dict.fromkeys(map(class_name, as_list(names, "classes to merge"))) if name != into]
    if not sources:
        raise OpenWorldError(f"There is nothing to merge; name at least one class other than {into!r}.")
    return Plan("merge", f"Merged {', '.join(map(repr, sources))} into {into!r}", _move(desk, sources, into))


def forget(desk: Desk, name: Any) -> Plan:
    name = class_name(name)
    return Plan("forget", f"Forgot {name!r}", _move(desk, [name], None))


def _move(desk: Desk, names: Sequence[str], into: str | None) -> list[Change]:
    labels = log.labels_of(desk.db, names)
    for name in sorted(set(names) - {label.name for label in labels.values()}):
        raise NotFoundError(f"There is no class {name!r}; list the classes to see their names.")
    return [Change(position, old, old._replace(name=into) if into else None) for position, old in labels.items()]
