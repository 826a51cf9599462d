"""Turns a planned change of labels into an event and a new model, committed together."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection

from openworld.engine.discover.outlook import Outlook
from openworld.engine.discover.watcher import Watcher
from openworld.engine.snapshots import fitting
from openworld.engine.snapshots.keeper import Keeper, publish
from openworld.engine.snapshots.snapshot import Snapshot
from openworld.errors import OpenWorldError
from openworld.fields import storable
from openworld.records import EventKind
from openworld.store import head, log
from openworld.store.database import Database
from openworld.store.log import Change, EventRow, Label

MAX_NAME_OF_PERSON = 200


@dataclass(frozen=True)
class Desk:
    """What an edit is planned from. No label changes while it is open."""

    db: Connection
    keeper: Keeper
    outlook: Outlook
    event_id: int


@dataclass(frozen=True)
class Plan:
    kind: EventKind
    summary: str
    changes: Sequence[Change] = ()
    target: int | None = None  # the group dismissed, or the event undone
    restores: Snapshot | None = None  # an earlier model that is known to match the result
    undone: dict[int, bool] = field(default_factory=dict)  # earlier events that it takes back or brings back


class Learner:
    def __init__(self, database: Database, keeper: Keeper, watcher: Watcher) -> None:
        self.database, self.keeper, self.watcher = database, keeper, watcher

    def apply(self, by: str | None, edit: Callable[[Desk], Plan]) -> int:
        """Learning happens outside the write transaction, so ingest never waits for it."""
        with self.database.lock("learner"):
            outlook = self.watcher.catch_up()
            before = outlook.snapshot
            with self.database.read() as db:
                plan = edit(Desk(db, self.keeper, outlook, head.read(db).last_event + 1))
                after = plan.restores or (revise(db, before, plan.changes) if plan.changes else None)
            recognised = self.watcher.newly_known(outlook, after, plan.changes) if after else 0
            with self.database.write() as db:
                after = publish(db, after) if after else before
                event_id = record(db, plan, by, before, after, recognised)
            self.keeper.adopt(after)
        return event_id


def revise(db: Connection, snapshot: Snapshot, changes: Sequence[Change]) -> Snapshot:
    examples, replacing = to_relearn(db, changes)
    encoding = snapshot.encoding
    if examples and not encoding.encoder.fitted:  # the first teaching was undone, and its items stayed
        encoding = fitting.refit_encoding(encoding, examples)
    vectors = fitting.encode_examples(encoding, examples)
    return fitting.learn(snapshot.recognizer, encoding, examples, vectors, replacing)


def to_relearn(db: Connection, changes: Sequence[Change]) -> tuple[list[fitting.Example], set[str]]:
    """The new examples, and all that remain of each class that lost one: the model keeps only a sample of them."""
    replacing = {change.old.name for change in changes if change.old}
    labels: dict[int, Label | None] = {**log.labels_of(db, replacing), **{c.position: c.new for c in changes}}
    return fitting.load_examples(db, {position: label for position, label in labels.items() if label}), replacing


def record(db: Connection, plan: Plan, by: str | None, before: Snapshot, after: Snapshot, recognised: int) -> int:
    if by is not None and (not isinstance(by, str) or len(storable(by, "A person's name")) > MAX_NAME_OF_PERSON):
        raise OpenWorldError(f"`by` must be a person's name, as text of at most {MAX_NAME_OF_PERSON} characters.")
    said = sum(bool(log.said(old) or log.said(new)) for _, old, new in plan.changes)
    event_id = head.read(db).last_event + 1
    versions = before.version, after.version
    event = EventRow(
        event_id, plan.kind, time.time(), by, plan.summary, said, recognised, plan.target, False, *versions
    )
    log.append(db, event, plan.changes)
    for earlier, undone in plan.undone.items():
        log.set_undone(db, earlier, undone)
    return event_id
