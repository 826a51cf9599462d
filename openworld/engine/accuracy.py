"""How right the verdicts on arrival were, by the fair sample among the labelled items."""

import time
from datetime import UTC, datetime

import numpy as np
from sqlalchemy import Connection

from openworld.discovery.checks import set_aside
from openworld.engine.feedback import STREAM, Graded
from openworld.engine.snapshot import Snapshot
from openworld.records import Accuracy, Alert, Evidence
from openworld.store import head, items, outcomes

MOST_ANSWERS = 10_000  # the latest; more would narrow the interval by under a point
LEAST_CHECKED = 10  # with fewer, no estimate is given
STRETCHES = 8  # of the stream count alike, however often people answered during each
Z = 1.96  # for a 95% interval
SHOWN = 20  # mistakes named in an alert


def accuracy(db: Connection, snapshot: Snapshot, since: float | None) -> Accuracy:
    positions, _, right = fair_sample(db, snapshot, since)
    return estimate(right, weights_at(positions))


def weights_at(positions: np.ndarray) -> np.ndarray:
    if not len(positions):
        return np.empty(0)
    stretches = (positions - positions.min()) * STRETCHES // (np.ptp(positions) + 1)
    counts = np.bincount(stretches).take(stretches)
    return np.asarray(1 / (counts + len(positions) / STRETCHES / 4))  # no lone answer decides


def estimate(right: np.ndarray, weights: np.ndarray) -> Accuracy:
    """Wilson's interval, at Kish's effective size for the weights."""
    if not len(right):
        return Accuracy(None, 0.0, 1.0, 0)
    share, size = float(np.average(right, weights=weights)), float(weights.sum() ** 2 / (weights**2).sum())
    middle = (size * share + Z**2 / 2) / (size + Z**2)
    half = Z * (size * share * (1 - share) + Z**2 / 4) ** 0.5 / (size + Z**2)
    low, high = max(0.0, min(share, middle - half)), min(1.0, max(share, middle + half))
    return Accuracy(share if len(right) >= LEAST_CHECKED else None, low, high, len(right))


def fall(db: Connection, snapshot: Snapshot, event_id: int) -> list[Alert]:
    """An alert, if this event's labels are the ones that show accuracy to have fallen."""
    given = np.array([answer.item.position for answer in outcomes.answers(db, 2, after_event=event_id - 1)], np.int64)
    if len(given) < 2 and not set_aside(given).any():  # as most events are
        return []
    positions, events, right = fair_sample(db, snapshot, None)
    start = _start_of_fall(right, int(events.searchsorted(event_id)))
    if start is None:
        return []
    rows = items.at(db, positions[start:][~right[start:]][-SHOWN:].tolist())
    first, last = (datetime.fromtimestamp(pick(row.time for row in rows), UTC) for pick in (min, max))
    message = (
        f"Accuracy has fallen from {right[:start].mean():.0%} to {right[start:].mean():.0%} in the latest "
        f"{len(right) - start:,} checked verdicts. Check the source, and answer some questions."
    )
    ids = [row.id for row in rows]
    evidence = Evidence(len(ids), first, last, ids[-8:], None, [])
    return [Alert(0, "drift", datetime.fromtimestamp(time.time(), UTC), message, ids, None, evidence)]


def fair_sample(db: Connection, snapshot: Snapshot, since: float | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    answers = outcomes.answers(db, MOST_ANSWERS, since=since)
    if not answers:
        return np.empty(0, int), np.empty(0, int), np.empty(0, bool)
    places = [answer.item.position for answer in answers]
    around = np.linspace(max(1, min(places) - STREAM), head.read(db).last_position, STREAM).astype(int)
    graded = Graded.of(answers, outcomes.at(db, np.unique(around).tolist()), snapshot.heirs)
    return graded.positions[graded.fair], graded.events[graded.fair], graded.right[graded.fair]


def _start_of_fall(right: np.ndarray, new_from: int) -> int | None:
    """Where ADWIN's window begins, if it first cuts it among the new outcomes and the later part is the worse."""
    if right[new_from:].all() or len(right) < 2 * LEAST_CHECKED:
        return None
    from river.drift import ADWIN  # slow to import

    adwin, start, noticed = ADWIN(delta=0.05, clock=1), None, 0
    for count, outcome in enumerate(right.tolist(), 1):
        before = adwin.estimation
        adwin.update(float(outcome))
        if adwin.drift_detected and (cut := count - int(adwin.width)) >= noticed:  # or it is the same change again
            noticed = count
            start = cut if adwin.estimation < before and count > new_from else start
    return start
