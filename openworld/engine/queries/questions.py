"""The items most worth an answer, dealt so that reviewers do not get the same ones."""

import time
from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection

from openworld.discovery.questions import choose
from openworld.engine.core import Engine
from openworld.engine.discover.view import DiscoveryView
from openworld.records import Question, Reason
from openworld.store import items, leases, log, marks

SUGGESTIONS = 5
LEASE_SECONDS = 300  # long enough to look something up, and short enough that a closed tab hides little

Chosen = list[tuple[int, Reason]]  # items' positions, and why each is asked about


def questions(engine: Engine, count: int, reviewer: str | None) -> list[Question]:
    view = engine.discoverer.catch_up()
    if reviewer is None:
        with engine.database.read() as db:
            return _describe(db, view, _choose(db, view, set(), count))
    while True:
        now = time.time()
        with engine.database.read() as db:
            kept = _still_open(db, view, leases.held_by(db, reviewer, now))[:count]
            taken = leases.held_by_others(db, reviewer, now) | dict(kept).keys()
            dealt = kept + (_choose(db, view, taken, count - len(kept)) if len(kept) < count else [])
            described = _describe(db, view, dealt)
        with engine.database.write() as db:  # choosing is slow, so it is done first, and again if another was faster
            if leases.held_by_others(db, reviewer, now).isdisjoint(dict(dealt)):
                leases.grant(db, reviewer, dealt, now, LEASE_SECONDS)
                return described


def _choose(db: Connection, view: DiscoveryView, taken: set[int], count: int) -> Chosen:
    pool = view.state.pool
    if not len(pool):
        return []
    unavailable = np.isin(pool.positions, [*taken, *marks.targets(db, "skipped", int(pool.positions[0]))])
    return [(int(pool.positions[row]), "new") for row in choose(view.state, unavailable, count)]


def _still_open(db: Connection, view: DiscoveryView, held: Chosen) -> Chosen:
    positions, state = [position for position, _ in held], view.state
    answered = {position for position, label in log.labels_at(db, positions).items() if log.given(label)}
    silenced = state.pool.positions[np.isin(state.assigned, [*state.dismissed])].tolist()
    closed = answered | marks.targets(db, "skipped", min(positions, default=0)) | set(silenced)
    return [each for each in held if each[0] not in closed]


def _describe(db: Connection, view: DiscoveryView, chosen: Sequence[tuple[int, Reason]]) -> list[Question]:
    snapshot, reasons, pool = view.snapshot, dict(chosen), view.state.pool
    rows, vectors = snapshot.encoding.encodable(items.at(db, list(reasons)))
    ranked = snapshot.recognizer.top_classes(vectors, SUGGESTIONS) if rows else []
    group_of = {at: int(group) for group, members in view.groups.items() for at in pool.positions[members].tolist()}
    return [
        Question(row.id, [snapshot.names[key] for key in scores], reasons[row.position], group_of.get(row.position))
        for row, scores in zip(rows, ranked, strict=True)
    ]
