"""The items most worth an answer, dealt so that reviewers do not get the same ones."""

import math
import time
from collections import Counter
from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection

from openworld.discovery import checks, templates
from openworld.discovery.levels import ODD
from openworld.discovery.questions import doubtful, surging
from openworld.engine.core import Engine
from openworld.engine.discover.view import DiscoveryView
from openworld.engine.feedback import STREAM
from openworld.records import Question, Reason
from openworld.store import items, leases, log, marks, outcomes

SUGGESTIONS = 5
ROUNDS = 500  # latest labelling events, by which an item is stale or fresh
DISPUTED = 0.25  # an unknown with this f_i in two classes lies between them, and not beyond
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
    """Hard items, with a check in every fifth place. Events count as places, so that single questions get theirs."""
    state = view.state
    dismissed = state.pool.positions[np.isin(state.assigned, [*state.dismissed])]
    closed = np.array([*taken, *marks.targets(db, "skipped"), *dismissed.tolist()], np.int64)
    if view.snapshot.settings.kind == "log":  # an unknown template is a sure gain, so checks take the room that is left
        new: Chosen = [(position, "new") for position in templates.most_active(state, closed)[:count]]
        room = min(count - len(new), math.ceil(count / checks.EVERY))
        spare = _checks(db, view, np.append(closed, [*dict(new)]))[:room] if room else []
        return [*new, *((position, "check") for position in spare)]
    places = range(-(view.last_event + 1) % checks.EVERY, count, checks.EVERY)
    drawn = _checks(db, view, closed)[: len(places)] if places else []
    chosen = _hard(db, view, np.append(closed, drawn), count - len(drawn))
    for place, position in zip(places, drawn, strict=False):
        chosen.insert(place, (position, "check"))
    return chosen


def _hard(db: Connection, view: DiscoveryView, closed: np.ndarray, count: int) -> Chosen:
    state, recognizer = view.state, view.snapshot.recognizer
    pool, recent = state.pool, state.recent.take(slice(-STREAM, None))
    odd = pool.p_values <= max(ODD, recognizer.false_alarm_rate)
    askable = odd & ~pool.labelled & ~np.isin(pool.positions, closed)
    if np.count_nonzero(free := askable & ~checks.set_aside(pool.positions)) >= count:
        askable = free
    rounds = np.array(outcomes.answering_positions(db, ROUNDS), np.int64)
    worths = doubtful(state, askable, rounds, lambda vectors: recognizer.recognize(vectors).margins, count)

    answered = [answer.item for answer in outcomes.answers(db, STREAM, after_event=view.last_event - ROUNDS)]
    verified = {item.closest: item.position for item in sorted(answered)}
    free = ~np.isin(recent.positions, closed) & ~checks.set_aside(recent.positions) & (recent.p_values > ODD)
    surges = surging(recent, free, rounds, recognizer.classes, verified)

    ranked = [position for position, _ in Counter(surges | worths).most_common(count)]
    rows = np.flatnonzero(state.unknown & np.isin(pool.positions, ranked))
    tops = zip(pool.positions[rows].tolist(), recognizer.top_classes(pool.vectors[rows], 2), strict=True)
    new = {position for position, scores in tops if sum(f >= DISPUTED for f in scores.values()) < 2}
    return [(position, "new" if position in new else "doubt") for position in ranked]


def _checks(db: Connection, view: DiscoveryView, closed: np.ndarray) -> list[int]:
    """In random order, but first those that have come since the latest to be checked."""
    recent = view.state.recent
    candidates = recent.positions[checks.set_aside(recent.positions) & (recent.closest != "")]
    answered = [at for at, label in log.labels_at(db, candidates.tolist()).items() if log.given(label)]
    candidates = np.setdiff1d(candidates, np.append(closed, answered))
    order = np.lexsort((checks.lots(candidates), candidates < max(answered, default=0)))
    return [*candidates[order].tolist()]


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
