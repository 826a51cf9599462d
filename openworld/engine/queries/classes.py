"""How well the classes stand."""

from collections import Counter

from openworld.discovery import suspects as evidence
from openworld.discovery.neighbourhood import Neighbourhood
from openworld.engine.copies import hash_of
from openworld.engine.core import Engine
from openworld.engine.discover.view import DiscoveryView
from openworld.records import ClassHealth, Condition, LookAlikes, Suspect
from openworld.store import classes, items, marks, traffic

FEW_EXAMPLES = 10  # below this a class is recognised poorly
OFTEN_MISSED = 3  # times the promised rate; less is within a small class's chance


def health(engine: Engine) -> list[ClassHealth]:
    doubted = Counter(suspect.label for suspect in suspects(engine, None))
    with engine.snapshots.reading() as (db, snapshot):
        sizes, seen = classes.sizes(db), Counter[str | None]()
        for class_id, count in traffic.per_class(db).items():
            seen[snapshot.heirs.get(class_id)] += count
    rates, promised = snapshot.recognizer.false_alarm_rates(), snapshot.recognizer.false_alarm_rate
    found = []
    for name, key in sorted(snapshot.ids.items()):
        condition = _condition(sizes[key], (rates[key] or 0) / promised, doubted[name])
        found.append(ClassHealth(name, sizes[key], seen[key], rates[key], doubted[name], condition))
    return found


def _condition(examples: int, missed: float, doubted: int) -> Condition:
    if examples < FEW_EXAMPLES:
        return "few_examples"
    return "often_missed" if missed > OFTEN_MISSED else "has_suspects" if doubted else "good"


def suspects(engine: Engine, limit: int | None, label: str | None = None) -> list[Suspect]:
    view = engine.discoverer.catch_up()
    examples, snapshot = view.state.examples, view.snapshot
    outvoted = evidence.suspects(examples.labels, _neighbours(engine, view).labels)
    found = {int(examples.positions[row]): (examples.labels[row], other, share) for row, other, share in outvoted}
    conflicts = {conflict.item: conflict for conflict in snapshot.copies.conflicts}
    with engine.database.read() as db:
        for at, item_id in items.example_ids(db, [*{snapshot.by_hash[c.own] for c in conflicts.values()}]).items():
            if conflict := conflicts.get(hash_of(item_id)):
                found[at] = snapshot.by_hash[conflict.own], snapshot.by_hash[conflict.other], conflict.share
        checked = {(mark.target, snapshot.heirs.get(mark.class_id)) for mark in marks.in_force(db, "checked")}
        ids = items.ids_at(db, [at for at, (own, *_) in found.items() if (at, own) not in checked])
    listed = [
        Suspect(ids[at], snapshot.names[own], snapshot.names[other], share)
        for at, (own, other, share) in sorted(found.items(), key=lambda each: (-each[1][2], each[0]))
        if at in ids and label in (None, snapshot.names[own])
    ]
    return listed[:limit]


def look_alikes(engine: Engine) -> list[LookAlikes]:
    view, found = engine.discoverer.catch_up(), []
    for pair in evidence.look_alikes(view.state.examples.labels, _neighbours(engine, view).labels):
        one, other = sorted(view.snapshot.names[key] for key in pair.names)
        found.append(LookAlikes((one, other), pair.overlap))
    return sorted(found, key=lambda pair: (-pair.overlap, pair.names))


def _neighbours(engine: Engine, view: DiscoveryView) -> Neighbourhood:
    """Each example's nearest others. The search is costly, so it is held and brought up to date."""
    examples, encoder, held = view.state.examples, view.snapshot.encoding.version, engine.neighbourhood
    near = held[1].updated(examples) if held and held[0] == encoder else Neighbourhood.of(examples)
    engine.neighbourhood = encoder, near
    return near
