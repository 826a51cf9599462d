"""Turns a planned change into an event and a new model, committed together."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sqlalchemy import Connection

from openworld import fields
from openworld.engine import accuracy, feedback, fitting, good_parts, refit
from openworld.engine.core import Engine
from openworld.engine.discover.view import DiscoveryView
from openworld.engine.snapshot import Snapshot
from openworld.records import EventKind
from openworld.store import classes, findings, log, marks
from openworld.store.log import Change, Edit, EventRow
from openworld.store.marks import Mark

NO_EVENT = 0  # the id for a request that changes nothing


@dataclass(frozen=True)
class Plan:
    kind: EventKind
    summary: str
    changes: Sequence[Change] = ()
    new_classes: Mapping[str, str] = field(default_factory=dict)  # id → name
    edits: Sequence[Edit] = ()
    marks: Sequence[Mark] = ()
    reverses: EventRow | None = None
    snapshot: Snapshot | None = None  # the model that results, if it is known already
    store: Callable[[Connection], Sequence[Change]] | None = None  # adds items, and gives the final `changes`


def apply(engine: Engine, by: str | None, edit: Callable[..., Plan | None], *arguments: Any) -> int:
    """`edit(db, view, *arguments)` plans the event, or none. No label changes between that and the commit."""
    with engine.database.lock("learner"):
        view = engine.discoverer.catch_up()
        with engine.database.read() as db:
            plan = edit(db, view, *arguments)
            if plan is None:
                return NO_EVENT
            if plan.changes and not plan.snapshot:
                learned = _relearned(db, view.snapshot, plan.changes, {**view.snapshot.names, **plan.new_classes})
                if plan.kind in ("label", "dismiss"):  # a merge says nothing new of any verdict
                    learned = feedback.recalibrated(db, view, learned, plan.changes)
                plan = replace(plan, snapshot=learned)
        for edit_of_rate in (each for each in plan.edits if each.field == "rate"):
            plan = replace(plan, snapshot=view.snapshot.with_rate(edit_of_rate.new))
        return commit(engine, view, plan, by)


def commit(engine: Engine, view: DiscoveryView, plan: Plan, by: str | None) -> int:
    """Under the learner's lock. The learning is done by now, so ingest never waits for it."""
    by, before, event_id = fields.person(by), view.snapshot, view.next_event
    recognised = (
        engine.discoverer.newly_known(view, plan.snapshot, plan.changes) if plan.snapshot and plan.changes else 0
    )
    after = plan.snapshot or (before if plan.edits else None)  # new names need a new version, but no learning
    with engine.snapshots.publishing(after) if after else engine.database.write() as db:
        changes = plan.store(db) if plan.store else plan.changes
        event = EventRow(
            id=event_id,
            kind=plan.kind,
            time=time.time(),
            by=by,
            summary=plan.summary,
            item_count=sum(bool(log.given(old) or log.given(new)) for _, old, new in changes),
            recognised=recognised,
            undone=False,
            model_before=before.version,
            model_after=before.version + bool(after),
            origin=plan.reverses.origin if plan.reverses else event_id,
            redo=bool(plan.reverses and plan.reverses.is_undo),
            edits=plan.edits,
            last_position=view.position,
        )
        classes.add(db, plan.new_classes)
        log.append(db, event, changes)
        marks.add(db, plan.marks, event_id)
        if plan.kind == "label":
            findings.add_alerts(db, accuracy.fall(db, before, event_id))
    refit.keep_vectors(engine, before)
    return event_id


def _relearned(db: Connection, snapshot: Snapshot, changes: Sequence[Change], names: Mapping[str, str]) -> Snapshot:
    quick = snapshot.encoding.examples < refit.FIRST_BACKGROUND_REFIT // 2
    afresh, replacing = good_parts.outdated(db, snapshot, changes, names, growth=quick), fitting.shrinking(changes)
    examples = fitting.examples_after(db, changes, None if afresh else replacing)
    # An encoder is not fitted when the first teaching was undone, and its items stayed.
    if afresh or (examples and not snapshot.encoding.encoder.fitted):
        snapshot = snapshot.untaught(fitting.refit_encoding(snapshot.encoding, examples, names))
    return fitting.learn(snapshot, examples, replacing=replacing)
