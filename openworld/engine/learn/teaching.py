"""Examples that come with their labels: stored, logged and learned as one event."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection

from openworld import fields
from openworld.engine.ingest import admission
from openworld.engine.ingest.arrivals import Arrivals
from openworld.engine.learn.edits import relabel
from openworld.engine.learn.learner import Learner, Plan, record, to_relearn
from openworld.engine.snapshots import fitting
from openworld.engine.snapshots.fitting import Example
from openworld.engine.snapshots.keeper import Keeper, publish
from openworld.engine.snapshots.snapshot import Snapshot
from openworld.recognition.names import class_name
from openworld.store import head, items, log
from openworld.store.items import ItemRow
from openworld.store.log import Change, Label
from openworld.wording import counted


def teach(learner: Learner, arrivals: Arrivals, labels: Iterable[Any], by: str | None) -> list[str]:
    names = _class_names(arrivals, labels)
    if not names:
        return []
    database, keeper = learner.database, learner.keeper
    with database.lock("learner"):
        outlook = learner.watcher.catch_up()
        before = outlook.snapshot
        rows = arrivals.rows(before, None)
        with database.read() as db:
            admitted, changes = _plan(db, rows, names)
            stored = {row.position for row in admitted.rows} - {row.position for row in admitted.new}
            examples, replacing = to_relearn(
                db, [change for change in changes if change.position in stored or change.old]
            )
            total = sum(log.class_sizes(db).values()) + sum(not change.old for change in changes)
            refit = not before.recognizer.classes or keeper.worth_refitting(before, total)
            if refit:
                untouched = {at: label for at, label in log.labels_of(db).items() if label.name not in replacing}
                examples += fitting.load_examples(db, untouched)
        if not changes:
            return arrivals.ids
        wanted = {change.position: change.new for change in changes if change.new}
        examples = [Example(row, wanted[row.position]) for row in admitted.new] + examples
        after, vectors = _learn(keeper, before, examples, None if refit else replacing, arrivals.ids)
        recognised = learner.watcher.newly_known(outlook, after, changes)

        count = len(admitted.new)
        fresh = dict(zip((row.id for row in admitted.new), after.encoding.to_store(vectors[:count]), strict=True))
        rows = [row._replace(vector=fresh.get(row.id), encoder_version=after.encoding.version) for row in rows]
        with database.write() as db:
            admitted, changes = _plan(db, rows, names)  # again, since ingest may have taken positions meanwhile
            items.add(db, admitted.new)
            fitting.store_vectors(db, after.encoding, [example.row for example in examples[count:]], vectors[count:])
            after = publish(db, after)
            summary = f"Taught {counted(len(set(arrivals.ids)), 'example')} of {counted(len(set(names)), 'class')}"
            record(db, Plan("teach", summary, changes), by, before, after, recognised)
        keeper.adopt(after)
    return arrivals.ids


def _class_names(arrivals: Arrivals, labels: Iterable[Any]) -> list[str]:
    given, errors = fields.one_per_item(() if labels is None else labels, len(arrivals.ids), "labels"), dict[int, str]()
    names = fields.parse_each(given, class_name, errors)
    missing = {place: "It has no label; teach only labelled items." for place, name in enumerate(names) if not name}
    fields.raise_first(missing | errors | arrivals.errors)
    return [name for name in names if name]


def _plan(db: Connection, rows: Sequence[ItemRow], names: Sequence[str]) -> tuple[admission.Admission, list[Change]]:
    admitted, event_id = admission.admit(db, rows), head.read(db).last_event + 1
    errors, wanted = dict(admitted.clashes), dict[int, Label]()
    for place, (row, name) in enumerate(zip(admitted.rows, names, strict=True)):
        if row.error is not None:
            errors.setdefault(place, f"The id {row.id!r} belongs to a bad item: {row.error}")
        if (first := wanted.setdefault(row.position, Label(name, "taught", event_id)).name) != name:
            errors.setdefault(place, f"The id {row.id!r} comes twice, as {first!r} and as {name!r}.")
    fields.raise_first(errors)
    current = log.labels_at(db, [admitted.rows[place].position for place in admitted.repeats])
    return admitted, relabel(db, current, wanted)


def _learn(
    keeper: Keeper, before: Snapshot, examples: Sequence[Example], replacing: set[str] | None, ids: Sequence[str]
) -> tuple[Snapshot, np.ndarray]:
    """Without `replacing`, the examples are all there are, and the encoder is fitted afresh."""
    encoding = fitting.refit_encoding(before.encoding, examples) if replacing is None else before.encoding
    encoded = encoding.vectors_of([example.row for example in examples])
    if encoded.errors:
        place_of = {item_id: place for place, item_id in enumerate(ids)}
        causes = {examples[at].row.id: cause for at, cause in encoded.errors.items()}
        fields.raise_first({place_of[item_id]: cause for item_id, cause in causes.items() if item_id in place_of})
    vectors = fitting.checked(encoded, examples)
    if replacing is None:
        return fitting.learn(keeper.blank(before.recognizer.false_alarm_rate), encoding, examples, vectors), vectors
    return fitting.learn(before.recognizer, encoding, examples, vectors, replacing), vectors
