"""What a person can do to items, classes and groups. Each function plans one event, and changes nothing."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sqlalchemy import Connection

from openworld.discovery.pseudo_labels import FULL_CLASS, guesses
from openworld.encoders.log.usual import USUAL
from openworld.engine.discover.view import DiscoveryView
from openworld.engine.events import Plan
from openworld.engine.lookup import rows_by_id, stored_rows
from openworld.engine.snapshot import Snapshot
from openworld.errors import ConflictError, NotFoundError, OpenWorldError
from openworld.fields import as_list, is_gap, one_per_item, parse_each, parse_id, raise_first, whole_number
from openworld.recognition.checks import as_rate
from openworld.recognition.names import class_name
from openworld.records import EventKind
from openworld.store import classes, findings, items, log, marks
from openworld.store.items import ItemRow
from openworld.store.log import Change, Edit, Label
from openworld.store.marks import Mark
from openworld.wording import counted, quoted


def label(
    db: Connection,
    view: DiscoveryView,
    item_ids: Iterable[Any],
    names: Any,
    expected: Mapping[Any, Any] | None,
    left_out: Iterable[Any],
) -> Plan | None:
    name_of = _names_by_id(item_ids, names)
    rows, snapshot = rows_by_id(db, list(name_of)), view.snapshot
    if expected is not None:
        _refuse_if_changed(db, snapshot, expected)
    for row in rows:
        if row.error is not None:
            raise OpenWorldError(f"Item {row.id!r} is a bad item and cannot be an example: {row.error}")
    class_ids, new_classes = snapshot.ids_for(list(name_of.values()))
    wanted = {row.position: Label(key, "answered", view.next_event) for row, key in zip(rows, class_ids, strict=True)}
    rulings = snapshot.copies.look_up([row.content for row in rows])
    overruled = {rows[at].position for at, owner, _ in rulings if snapshot.by_hash[owner] != class_ids[at]}
    changes = relabel(db, wanted, overruled)
    others = [row.position for row in stored_rows(db, left_out) if row.position not in wanted]
    made = [Mark("left out", position, key) for position in others for key in set(class_ids)]
    if not changes and marks.in_force(db, "left out").issuperset(made):
        return None
    if snapshot.settings.kind != "log":  # where one line already speaks for its template
        changes += _changed_guesses(db, view, rows, changes, made)
    classes_named = quoted(name_of[rows[0].id]) if len(set(class_ids)) == 1 else counted(len(set(class_ids)), "class")
    summary = f"Labelled {counted(len(rows), 'item')} as {classes_named}"
    return Plan("label", summary, changes, new_classes, marks=made)


def _names_by_id(item_ids: Iterable[Any], names: Any) -> dict[str, str]:
    ids = [*map(parse_id, as_list(item_ids, "item ids"))]
    if not ids:
        raise OpenWorldError("There is nothing to label; give at least one item id.")
    if isinstance(names, str) or not np.iterable(names):
        return dict.fromkeys(ids, class_name(names))
    if isinstance(item_ids, set | frozenset):
        raise OpenWorldError("With a name for each item, the ids must be in the same order; give a list, not a set.")
    return dict(zip(ids, class_names(ids, names, {}), strict=True))


def class_names(ids: Sequence[str], labels: Any, other_errors: Mapping[int, str]) -> list[str]:
    """One for each id. Raises for the first row with any fault."""
    errors, first = dict[int, str](), dict[str, str]()
    names = parse_each(one_per_item(() if labels is None else labels, len(ids), "labels"), class_name, errors)
    for place, (item_id, name) in enumerate(zip(ids, names, strict=True)):
        if name is None:
            errors.setdefault(place, "It has no label; give only labelled items.")
        elif first.setdefault(item_id, name) != name:
            errors[place] = f"The id {item_id!r} comes twice, as {quoted(first[item_id])} and as {quoted(name)}."
    raise_first({**errors, **other_errors})
    return [name for name in names if name]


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


def _changed_guesses(
    db: Connection, view: DiscoveryView, rows: Sequence[ItemRow], changes: Sequence[Change], left_out: Sequence[Mark]
) -> list[Change]:
    """Chooses afresh what is inferred for each class that grows. It is part of the event, so undo takes it away."""
    planned = {change.position: change.new for change in changes}
    before = {at: old for at, old in log.labels_of(db, inferred=True).items() if at not in planned}
    barred = {(mark.target, view.snapshot.heirs.get(mark.class_id, mark.class_id)) for mark in left_out}
    barred |= {(mark.target, view.snapshot.heirs.get(mark.class_id, "")) for mark in marks.in_force(db, "left out")}
    guessed = {at: label for at, label in before.items() if (at, label.class_id) not in barred}
    grown: dict[str, list[ItemRow]] = defaultdict(list)
    for row in rows:
        if new := planned.get(row.position):
            grown[new.class_id].append(row)
    for class_id, examples in sorted(grown.items()):
        if len(examples) < FULL_CLASS and len(answered := view.snapshot.encoding.encodable(examples)[1]):
            guessed = {at: label for at, label in guessed.items() if label.class_id != class_id}
            taken = np.array([*planned, *guessed, *(at for at, key in barred if key == class_id)])
            for at in guesses(view.state, class_id, answered, taken).tolist():
                held = before.get(at)
                guessed[at] = (
                    held if held and held.class_id == class_id else Label(class_id, "inferred", view.next_event)
                )
    moves = (Change(at, before.get(at), guessed.get(at)) for at in sorted(before.keys() | guessed.keys()))
    return [change for change in moves if change.old != change.new]


def relabel(db: Connection, wanted: Mapping[int, Label], overruled: Collection[int] = ()) -> list[Change]:
    """Saying again what was said changes nothing, unless a later label on a copy has `overruled` it."""
    current = log.labels_at(db, list(wanted))
    repeated = {at for at, old in current.items() if log.given(old) and old.class_id == wanted[at].class_id}
    needed = [at for at in wanted if at not in repeated or at in overruled]
    return without_orphans(db, [Change(at, current.get(at), wanted[at]) for at in needed])


def without_orphans(db: Connection, changes: Sequence[Change]) -> list[Change]:
    """What was inferred for a class goes when the class loses an example that the guess may have rested on."""
    losing = {old.class_id for _, old, _ in changes if old and log.given(old)}
    changed = {change.position for change in changes}
    inferred = log.labels_of(db, losing, inferred=True)
    return [*changes, *(Change(position, old, None) for position, old in inferred.items() if position not in changed)]


def dismiss(db: Connection, view: DiscoveryView, group_id: int, left_out: Iterable[Any]) -> Plan:
    group_id = whole_number(group_id, "A group's id")
    members = set(view.state.pool.positions[view.members(group_id)].tolist())
    spared = [Mark("spared", row.position) for row in stored_rows(db, left_out) if row.position in members]
    summary = f"Dismissed group {group_id} of {counted(len(members) - len(spared), 'item')}"
    if view.snapshot.settings.kind == "log":
        ids = items.ids_at(db, sorted(members - {mark.target for mark in spared})).values()
        if plan := label(db, view, ids, USUAL, None, ()):
            return replace(plan, kind="dismiss", summary=f"{summary} as {quoted(USUAL)}")
    return Plan("dismiss", summary, marks=[Mark("dismissed", group_id), *spared])


def dismiss_alert(db: Connection, view: DiscoveryView, alert_id: int) -> Plan | None:
    alert_id = whole_number(alert_id, "An alert's id")
    if not 0 < alert_id <= findings.count_alerts(db):
        raise NotFoundError(f"There is no alert {alert_id}; list the alerts to see their ids.")
    if (group_id := findings.list_alerts(db, alert_id - 1, 1)[0].group_id) is not None:
        return dismiss(db, view, group_id, ())
    return _marking(db, "dismiss", f"Dismissed alert {alert_id}", [Mark("dismissed alert", alert_id)])


def skip(db: Connection, _: DiscoveryView, item_id: Any) -> Plan | None:
    return _marking(db, "skip", "Skipped a question", [Mark("skipped", rows_by_id(db, [item_id])[0].position)])


def confirm(db: Connection, _: DiscoveryView, item_ids: Iterable[Any]) -> Plan | None:
    rows, made = rows_by_id(db, item_ids), []
    current = log.labels_at(db, [row.position for row in rows])
    for row in rows:
        if not (held := log.given(current.get(row.position))):
            raise ConflictError(f"Item {row.id!r} has no label to confirm.")
        made.append(Mark("checked", row.position, held.class_id))
    return _marking(db, "check", f"Confirmed {counted(len(rows), 'label')}", made)


def _marking(db: Connection, kind: EventKind, summary: str, made: Sequence[Mark]) -> Plan | None:
    new = made and not marks.in_force(db, made[0].kind, min(mark.target for mark in made)).issuperset(made)
    return Plan(kind, summary, marks=made) if new else None


def set_rate(_: Connection, view: DiscoveryView, rate: float) -> Plan | None:
    old, new = view.snapshot.recognizer.false_alarm_rate, as_rate(rate)
    summary = f"Changed the false alarm rate from {old * 100:g}% to {new * 100:g}%"
    return None if new == old else Plan("rate", summary, edits=[Edit("rate", "", old, new)])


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
