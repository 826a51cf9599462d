"""Scores discovery's pool again after an answer, only as far as the answer reaches.

Scoring all of it takes longer than learning the answer. Away from the new examples novelty hardly moves, so those items
only get the new calibration, and take turns at being scored.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sqlalchemy import Connection

from openworld.discovery.columns import Pool
from openworld.discovery.neighbours import Space
from openworld.engine.discover import loading
from openworld.engine.snapshot import Snapshot
from openworld.store import items
from openworld.store.log import Change

FIRST_RING = 64  # nearest items; each further ring is twice as large
SMALL_POOL = 1000  # items that are scored whole, since that is quick
FEW_CHANGES = 32  # an answer with its guesses
TURNS = 16  # model versions, within which every item is scored again


def rescored(db: Connection, pool: Pool, before: Snapshot, after: Snapshot, changes: Sequence[Change]) -> Pool:
    if after.encoding.version != before.encoding.version:
        return loading.load_pool(db, items.at(db, pool.positions.tolist()), after)
    answered = len(changes) <= FEW_CHANGES and any(new and new.source == "answered" for *_, new in changes)
    classes_stay = before.ids and before.recognizer.classes.keys() <= after.recognizer.classes.keys()
    if len(pool) <= SMALL_POOL or not (answered and classes_stay) or after.settings.kind == "log":
        return loading.rescored(pool, after)

    examples = after.encoding.encodable(items.at(db, [change.position for change in changes]))[1]
    space, rate = Space(pool.vectors), after.recognizer.false_alarm_rate
    nearest_first = np.argsort(np.min([space.distances(example) for example in examples], axis=0))
    touched = [label.class_id for _, *labels in changes for label in labels if label]
    novelty, closest = pool.novelty.copy(), pool.closest.copy()
    p_values = after.recognizer.p_values(novelty)
    was_known = p_values > rate
    due = np.flatnonzero(pool.positions % TURNS == before.version % TURNS)
    start, size = 0, FIRST_RING
    while len(ring := nearest_first[start : start + size]):
        rows = ring if start else np.union1d(ring, due)
        scored = loading.rescored(pool.take(rows), after)
        novelty[rows], p_values[rows], closest[rows] = scored.novelty, scored.p_values, scored.closest
        flipped = (closest != pool.closest) | ((p_values > rate) != was_known)
        concerned = np.isin(closest[ring], touched) | np.isin(pool.closest[ring], touched)
        if not (flipped[ring] & concerned)[size // 2 :].any():  # in the ring's outer half
            break
        start, size = start + size, 2 * size
    return replace(pool, novelty=novelty, p_values=p_values, closest=closest)
