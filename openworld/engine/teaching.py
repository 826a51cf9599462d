"""Examples that come with their labels: stored, logged and learned as one event."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import Connection

from openworld import fields
from openworld.encoders.base import Codec
from openworld.engine import admission, events, fitting, good_parts, refit
from openworld.engine.arrivals import Arrivals
from openworld.engine.core import Engine
from openworld.engine.discover.view import DiscoveryView
from openworld.engine.edits import class_names, relabel
from openworld.engine.events import Plan
from openworld.engine.fitting import Example
from openworld.store import classes, head, items
from openworld.store.items import ItemRow
from openworld.store.log import Change, Label
from openworld.wording import counted


def teach(engine: Engine, arrivals: Arrivals, labels: Iterable[Any], by: str | None) -> None:
    if not (names := class_names(arrivals.ids, labels, arrivals.errors)):
        return
    with engine.database.lock("learner"):
        view = engine.discoverer.catch_up()
        try:
            plan = _plan(engine, view, arrivals, names)
        except fitting.MisfitError as error:
            fields.raise_first({at: error.causes[key] for at, key in enumerate(arrivals.ids) if key in error.causes})
            raise
        if plan:
            events.commit(engine, view, plan, by)


def _plan(engine: Engine, view: DiscoveryView, arrivals: Arrivals, names: Sequence[str]) -> Plan | None:
    """None if the world knows it all already."""
    snapshot = view.snapshot
    class_ids, new_classes = snapshot.ids_for(names)
    rows, labels = arrivals.rows(snapshot, None), [Label(key, "taught", view.next_event) for key in class_ids]
    with engine.database.read() as db:
        new, changes = _admit(db, rows, labels, snapshot.codec)
        total = sum(classes.sizes(db).values()) + sum(not change.old for change in changes)
        afresh, replacing = not snapshot.ids or refit.worthwhile(snapshot, total), fitting.shrinking(changes)
        afresh = afresh or good_parts.outdated(db, snapshot, changes, snapshot.names | new_classes)
        to_come = {example.row.position for example in new}
        others = [change for change in changes if change.position not in to_come]
        stored = fitting.examples_after(db, others, None if afresh else replacing)
    if not changes:
        return None
    examples = new + stored
    if afresh:
        snapshot = snapshot.untaught(fitting.refit_encoding(snapshot.encoding, examples, snapshot.names | new_classes))
    snapshot = good_parts.remember(snapshot, examples, replacing)
    encoding = snapshot.encoding
    vectors = fitting.encode(encoding, examples)
    fresh = dict(zip((row.id for row, _ in new), encoding.to_store(vectors[: len(new)]), strict=True))
    rows = [row._replace(vector=fresh.get(row.id), encoder_version=encoding.version) for row in rows]

    def store(db: Connection) -> list[Change]:
        admitted, final = _admit(db, rows, labels, snapshot.codec)  # again, since ingest may have taken positions
        items.add(db, [row for row, _ in admitted], head.read(db))
        fitting.store_vectors(db, encoding, [row for row, _ in stored], vectors[len(new) :])
        return final

    summary = f"Taught {counted(len(set(arrivals.ids)), 'example')} of {counted(len(set(names)), 'class')}"
    learned = fitting.learn(snapshot, examples, vectors, replacing)
    return Plan("teach", summary, changes, new_classes, snapshot=learned, store=store)


def _admit(
    db: Connection, rows: Sequence[ItemRow], labels: Sequence[Label], codec: Codec
) -> tuple[list[Example], list[Change]]:
    """The examples that are yet to be stored, and all changes of labels."""
    admitted = admission.admit(db, head.read(db), rows, codec)
    bad = {
        at: f"The id {row.id!r} belongs to a bad item: {row.error}" for at, row in enumerate(admitted.rows) if row.error
    }
    fields.raise_first(bad | admitted.clashes)
    wanted = {row.position: labels[at] for at, row in enumerate(admitted.rows) if at not in admitted.erased}
    return [Example(row, wanted[row.position]) for row in admitted.new], relabel(db, wanted)
