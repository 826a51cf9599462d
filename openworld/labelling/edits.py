"""What a person can do to classes and groups. Each function plans one event, and changes nothing."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection

from openworld.errors import ConflictError, NotFoundError, OpenWorldError
from openworld.intake.fields import as_list
from openworld.labelling.inference import FULL_CLASS, look_alikes
from openworld.labelling.learner import Desk, Plan
from openworld.recognition.names import class_name
from openworld.store import log
from openworld.store.items import ItemRow
from openworld.store.log import Change, Label
from openworld.views.items import rows_by_id
from openworld.wording import counted


def label(desk: Desk, item_ids: Iterable[Any], name: Any, only_unlabelled: bool) -> Plan:
    name, rows = class_name(name), rows_by_id(desk.db, item_ids)
    if not rows:
        raise OpenWorldError("There is nothing to label; give at least one item id.")
    current = log.labels_at(desk.db, [row.position for row in rows])
    for row in rows:
        if row.error is not None:
            raise OpenWorldError(f"Item {row.id!r} is a bad item and cannot be an example: {row.error}")
        if only_unlabelled and (taken := current.get(row.position)) and taken.source != "inferred":
            person = log.labellers(desk.db, [taken.event_id])[taken.event_id] or "Someone"
            raise ConflictError(f"{person} has already labelled item {row.id!r} as {taken.name!r}.")
    changes = relabel(desk.db, current, {row.position: Label(name, "answered", desk.event_id) for row in rows})
    changes = _with_guesses(desk, name, rows, changes) if changes else changes
    return Plan("label", f"Labelled {counted(len(rows), 'item')} as {name!r}", changes)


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
    needed = [c for c in changes if not (c.old and c.new and c.old.name == c.new.name and c.old.source != "inferred")]
    return without_orphans(db, needed)


def without_orphans(db: Connection, changes: Sequence[Change]) -> list[Change]:
    """What was inferred for a class goes when the class loses an example that the guess may have rested on."""
    losing = {old.name for _, old, _ in changes if old and old.source != "inferred"}
    changed = {change.position for change in changes}
    inferred = log.labels_of(db, losing, source="inferred")
    return [*changes, *(Change(position, old, None) for position, old in inferred.items() if position not in changed)]


def dismiss(desk: Desk, group_id: int) -> Plan:
    size = len(desk.outlook.members(group_id))
    return Plan("dismiss", f"Dismissed group {group_id} of {counted(size, 'item')}", target=int(group_id))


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
