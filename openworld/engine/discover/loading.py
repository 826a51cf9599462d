"""Discovery's inputs, read from the store."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from sqlalchemy import Connection

from openworld.discovery.columns import Examples, Pool, Recent
from openworld.discovery.levels import ODD
from openworld.discovery.reference import Reference
from openworld.discovery.state import DiscoveryState, GroupRecord
from openworld.discovery.step import RECENT
from openworld.engine.snapshot import Snapshot
from openworld.parts import Part
from openworld.store import findings, items, log
from openworld.store.head import Head
from openworld.store.items import ItemRow, OutcomeColumns

MAX_EXAMPLES = 16_384  # shared among the classes
MIN_EXAMPLES_PER_CLASS = 8

MAX_ODD_EXAMPLES = 2048  # each centre of a scan is compared with them all
POOL_STATE = ("groups", "fringe", "arrivals")

NO_EXAMPLES = Examples(np.empty(0, np.int64), np.empty((0, 0), np.float32), np.empty(0, object))


def to_part(state: DiscoveryState) -> Part:
    """Only what cannot be derived: scores and labels are looked up afresh."""
    records = list(state.records.items())
    meta = {"seen": state.seen, "last_group": state.last_group, "records": records, "drifting": sorted(state.drifting)}
    arrays = {name: getattr(state.pool, name) for name in ("positions", *POOL_STATE)}
    return Part(arrays, meta | {"horizons": state.horizons})


def load_state(db: Connection, now: Head, snapshot: Snapshot, examples: Examples) -> DiscoveryState:
    recent = as_recent(items.outcomes(db, now.discovery_position - RECENT, now.discovery_position))
    blank = DiscoveryState(
        load_pool(db, [], snapshot), recent, examples, reference(snapshot, examples), now.false_alarm_rate
    )
    stored = findings.load_state(db)
    if stored is None:  # a new world, or a damaged state: groups form again from the items to come
        lost = (len(recent),) * len(blank.horizons)
        return replace(blank, seen=len(recent), horizons=lost, last_group=findings.last_group_named(db))
    positions = stored.arrays["positions"]
    pool = load_pool(db, items.at(db, positions.tolist()), snapshot)
    kept = np.searchsorted(positions, pool.positions)
    return replace(
        blank,
        pool=replace(pool, **{name: stored.arrays[name][kept] for name in POOL_STATE}),
        horizons=tuple(stored.meta["horizons"]),
        seen=stored.meta["seen"],
        records={group: GroupRecord(**record) for group, record in stored.meta["records"]},
        last_group=stored.meta["last_group"],
        drifting=frozenset(stored.meta["drifting"]),
    )


def as_recent(outcomes: OutcomeColumns) -> Recent:
    good = outcomes.take(~np.isnan(outcomes.p_value))
    return Recent(good.position, good.p_value, np.array([name or "" for name in good.closest], object))


def load_pool(db: Connection, rows: Sequence[ItemRow], snapshot: Snapshot) -> Pool:
    rows, vectors = snapshot.encoding.encodable(rows)
    positions = np.array([row.position for row in rows], np.int64)
    pool = Pool(
        positions=positions,
        ids=np.array([row.id for row in rows], object),
        times=np.array([row.time for row in rows], np.float64),
        vectors=vectors,
        novelty=np.array([row.novelty for row in rows], np.float64),
        p_values=np.array([row.p_value for row in rows], np.float64),
        closest=np.array([row.closest or "" for row in rows], object),
        arrived_as=np.array([row.label or "" for row in rows], object),
        labels=labels(db, positions),
        groups=np.zeros(len(rows), np.int64),
        fringe=np.zeros(len(rows), bool),
        arrivals=np.zeros(len(rows), np.int64),
    )
    return pool if all(row.model_version == snapshot.version for row in rows) else rescored(pool, snapshot)


def labels(db: Connection, positions: np.ndarray) -> np.ndarray:
    given = log.given_between(db, int(positions[0]), int(positions[-1])) if len(positions) else {}
    return np.array([given.get(position, "") for position in positions.tolist()], object)


def rescored(pool: Pool, snapshot: Snapshot) -> Pool:
    if not len(pool):
        return pool
    verdicts = snapshot.recognizer.recognize(pool.vectors)
    closest = np.array([name or "" for name in verdicts.closest], object)
    return replace(pool, novelty=verdicts.novelty, p_values=verdicts.p_values, closest=closest)


def reference(snapshot: Snapshot, examples: Examples) -> Reference:
    return Reference(lambda: snapshot.recognizer.odd_examples(ODD, MAX_ODD_EXAMPLES), examples)


def examples_per_class(snapshot: Snapshot) -> int:
    """A power of two, so that it seldom changes as classes come."""
    return max(MIN_EXAMPLES_PER_CLASS, 2 * MAX_EXAMPLES >> len(snapshot.recognizer.classes).bit_length())


def load_examples(db: Connection, snapshot: Snapshot, held: Examples, changed: Collection[str] | None) -> Examples:
    """`held`, with the changed classes (None for all) read again. Guessed labels are no evidence, and are left out."""
    by_class: dict[str, list[int]] = defaultdict(list)
    labels = log.labels_of(db, changed)
    for position, label in labels.items():
        if log.given(label):
            by_class[label.class_id].append(position)
    limit = examples_per_class(snapshot)
    wanted = {at: key for key, positions in by_class.items() for at in sorted(positions, key=_scatter)[:limit]}
    pairs = zip(held.positions.tolist(), held.labels, strict=True)
    stay = np.array([wanted.get(at) == key or key not in (changed or ()) for at, key in pairs], bool)
    held = held if stay.all() else held.take(stay)
    rows, vectors = snapshot.encoding.encodable(items.at(db, sorted(wanted.keys() - held.positions.tolist())))
    names = np.array([wanted[row.position] for row in rows], object)
    return held.join(Examples(np.array([row.position for row in rows], np.int64), vectors, names))


def _scatter(position: int) -> int:
    """Fibonacci hashing: the lowest few make an even sample that changes little as a class grows."""
    return position * 2_654_435_769 % 2**32
