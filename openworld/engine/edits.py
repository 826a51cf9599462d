"""What a person can do to items, classes and groups. Each function plans one event, and changes nothing."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection

from openworld.discovery.pseudo_labels import FULL_CLASS, look_alikes
from openworld.engine.discover.view import DiscoveryView
from openworld.engine.events import Plan
from openworld.engine.lookup import rows_by_id
from openworld.engine.snapshot import Snapshot
from openworld.errors import ConflictError, OpenWorldError
from openworld.fields import as_list, is_gap, parse_id, whole_number
from openworld.recognition.names import class_name
from openworld.store import classes, log
from openworld.store.items import ItemRow
from openworld.store.log import Change, Edit, Label
from openworld.store.marks import Mark
from openworld.wording import counted, quoted


def label(
    db: Connection, view: DiscoveryView, item_ids: Iterable[Any], name: Any, expected: Mapping[Any, Any] | None
) -> Plan:
    name, rows = class_name(name), rows_by_id(db, item_ids)
    if not rows:
        raise OpenWorldError("There is nothing to label; give at least one item id.")
    if expected is not None:
        _refuse_if_changed(db, view.snapshot, expected)
    for row in rows:
        if row.error is not None:
            raise OpenWorldError(f"Item {row.id!r} is a bad item and cannot be an example: {row.error}")
    (class_id,), new_classes = view.snapshot.ids_for([name])
    changes = relabel(db, {row.position: Label(class_id, "answered", view.next_event) for row in rows})
    changes = _with_guesses(db, view, class_id, rows, changes) if changes else changes
    return Plan("label", f"Labelled {counted(len(rows), 'item')} as {quoted(name)}", changes, new_classes)


def _refuse_if_changed(db: Connection, snapshot: Snapshot, expected: Mapping[Any, Any]) -> None:
    if not isinstance(expected, Mapping):
        raise OpenWorldError("`expected` must be a dict from each item's id to the label that you saw, or None.")
    seen = {parse_id(item_id): None if is_gap(name) else class_name(name) for item_id, name in expected.items()}
    rows = rows_by_id(db, list(seen))
    current = log.labels_at(db, [row.position for row in rows])
    for row in rows:
        class_id = held.class_id if (held := log.given(current.get(row.position))) else None
        before, now = seen[row.id], class_id and snapshot.names[class_id]
        if before == now:
            continue
        person, outcome = log.last_to_change(db, row.position, class_id), quoted(now) if now else "no label"
        if before is None:
            raise ConflictError(f"{person or 'Someone'} has already labelled item {row.id!r} as {outcome}.")
        change = f"from {quoted(before)} to {outcome}"
        raise ConflictError(f"{person or 'Someone'} has just changed the label of item {row.id!r} {change}.")


def _with_guesses(
    db: Connection, view: DiscoveryView, class_id: str, rows: Sequence[ItemRow], changes: list[Change]
) -> list[Change]:
    """Chooses afresh what is inferred for this class. It is recorded with the event, so undo takes it away."""
    if len(rows) >= FULL_CLASS:
        return changes
    planned = {change.position for change in changes}
    guessed = {at: old for at, old in log.labels_of(db, inferred=True).items() if at not in planned}
    answered = view.snapshot.encoding.encodable([row for row in rows if row.position in planned])[1]
    taken = np.array([*planned, *(at for at, old in guessed.items() if old.class_id != class_id)])
    chosen = set(look_alikes(view.state, class_id, answered, taken).tolist()) if len(answered) else set()
    dropped = [Change(at, old, None) for at, old in guessed.items() if old.class_id == class_id and at not in chosen]
    added = [Change(at, None, Label(class_id, "inferred", view.next_event)) for at in sorted(chosen - guessed.keys())]
    return [*changes, *dropped, *added]


def relabel(db: Connection, wanted: Mapping[int, Label]) -> list[Change]:
    """Saying again what was said changes nothing."""
    current = log.labels_at(db, list(wanted))
    repeated = {at for at, old in current.items() if log.given(old) and old.class_id == wanted[at].class_id}
    return without_orphans(db, [Change(at, current.get(at), new) for at, new in wanted.items() if at not in repeated])


def without_orphans(db: Connection, changes: Sequence[Change]) -> list[Change]:
    """What was inferred for a class goes when the class loses an example that the guess may have rested on."""
    losing = {old.class_id for _, old, _ in changes if old and log.given(old)}
    changed = {change.position for change in changes}
    inferred = log.labels_of(db, losing, inferred=True)
    return [*changes, *(Change(position, old, None) for position, old in inferred.items() if position not in changed)]


def dismiss(_: Connection, view: DiscoveryView, group_id: int) -> Plan:
    group_id = whole_number(group_id, "A group's id")
    size = counted(len(view.members(group_id)), "item")
    return Plan("dismiss", f"Dismissed group {group_id} of {size}", marks=[Mark("dismissed", group_id)])


def rename(_: Connection, view: DiscoveryView, old: Any, new: Any) -> Plan:
    old, new = class_name(old), class_name(new)
    edit = Edit("name", view.snapshot.id_of(old), old, new)
    if new in view.snapshot.ids:
        raise ConflictError(f"There is a class {quoted(new)} already; merge the two, or choose another name.")
    return Plan("rename", f"Renamed {quoted(old)} to {quoted(new)}", edits=[edit])


def merge(db: Connection, view: DiscoveryView, names: Iterable[Any], into: Any) -> Plan:
    into = class_name(into)
    names = [name for name in dict.fromkeys(map(class_name, as_list(names, "classes to merge"))) if name != into]
    if not names:
        raise OpenWorldError(f"There is nothing to merge; name at least one class other than {quoted(into)}.")
    sources = [*map(view.snapshot.id_of, names)]
    (target,), new_classes = view.snapshot.ids_for([into])
    changes = [Change(at, old, old._replace(class_id=target)) for at, old in log.labels_of(db, sources).items()]
    edits = [Edit("successor", source, None, target) for source in sources]
    return Plan("merge", f"Merged {', '.join(map(quoted, names))} into {quoted(into)}", changes, new_classes, edits)


def forget(db: Connection, view: DiscoveryView, name: Any) -> Plan:
    class_id = view.snapshot.id_of(name := class_name(name))
    changes = [Change(position, old, None) for position, old in log.labels_of(db, [class_id]).items()]
    edit = Edit("successor", class_id, None, classes.FORGOTTEN)
    return Plan("forget", f"Forgot {quoted(name)}", changes, edits=[edit])
