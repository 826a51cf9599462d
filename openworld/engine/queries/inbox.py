"""What deserves a person's attention: alerts, groups and questions."""

from dataclasses import replace

import numpy as np

from openworld.discovery.questions import choose
from openworld.engine.core import Engine
from openworld.engine.snapshot import Snapshot
from openworld.records import Alert, Group, Question
from openworld.store import findings, marks

SUGGESTIONS = 5


def groups(engine: Engine, only: int | None = None) -> list[Group]:
    view = engine.discoverer.catch_up()
    members = view.groups if only is None else {only: view.members(only)}
    with engine.database.read() as db:
        found = [engine.discoverer.reporter.group(db, view.state, int(key), rows) for key, rows in members.items()]
    return [_named(group, view.snapshot) for group in found]


def alerts(engine: Engine, after: int | None, limit: int | None) -> list[Alert]:
    engine.discoverer.catch_up()
    with engine.snapshots.reading() as (db, snapshot):
        return [_named(alert, snapshot) for alert in findings.list_alerts(db, after, limit)]


def _named[R: (Alert, Group)](record: R, snapshot: Snapshot) -> R:
    closest = record.evidence.closest
    return replace(record, evidence=replace(record.evidence, closest=closest and snapshot.names[closest]))


def questions(engine: Engine, count: int) -> list[Question]:
    view = engine.discoverer.catch_up()
    pool = view.state.pool
    if not len(pool):
        return []
    with engine.database.read() as db:
        skipped = np.isin(pool.positions, [*marks.targets(db, "skipped", int(pool.positions[0]))])
    rows = choose(view.state, skipped, count)
    ranked = view.snapshot.recognizer.top_classes(pool.vectors[rows], SUGGESTIONS) if rows else []
    return [
        Question(pool.ids[row], [view.snapshot.names[key] for key in scores])
        for row, scores in zip(rows, ranked, strict=True)
    ]
