"""Keeps discovery level with the stream and the labels."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from sqlalchemy import Connection

from openworld.discovery.columns import Pool
from openworld.discovery.levels import ODD
from openworld.discovery.step import RECENT, advance
from openworld.engine.discover import loading, logs, rescoring
from openworld.engine.discover.reporter import Reporter
from openworld.engine.discover.view import DiscoveryView
from openworld.engine.snapshot import Snapshot
from openworld.engine.snapshot_cache import SnapshotCache
from openworld.errors import StorageError
from openworld.records import Kind
from openworld.store import findings, head, items, log, marks, traffic
from openworld.store.database import Database
from openworld.store.head import Head
from openworld.store.items import OutcomeColumns
from openworld.store.log import Change

MAX_LAG = 8000  # items; `ingest` leaves fewer than this for the next read. Large steps cost less for each item
MAX_UNKNOWN_LAG = 1000  # the same for unknown ones, which are the costly part, going by their share so far
MAX_ODD_PER_STEP = 3000  # a step's time grows with the square of these


class Discoverer:
    def __init__(self, database: Database, snapshots: SnapshotCache, kind: Kind) -> None:
        self.database, self.snapshots = database, snapshots
        self.reporter = logs.LogReporter(kind) if kind == "log" else Reporter(kind)
        self._view: DiscoveryView | None = None
        self._foreseen: tuple[Pool, object, Pool] | None = None  # a pool, a recognizer, the pool as that scores it

    def catch_up(self) -> DiscoveryView:
        """Reflects every write that returned before this call."""
        with self.database.connect() as db:
            now = head.read(db)
        if self.database.read_only:  # it shows what the writers have found
            return self._run_to(now.discovery_position)
        view = self._view
        if view and view.matches(now) and now.discovery_position == now.last_position:
            return view
        with self.database.lock("discovery"):
            return self._run_to(now.last_position)

    def keep_up(self, now: Head) -> None:
        """Works off a backlog, unless someone else is at it."""
        lag = now.last_position - now.discovery_position
        if lag < MAX_LAG and lag * now.unknown < MAX_UNKNOWN_LAG * now.ingested:
            return
        try:
            with self.database.lock("discovery", wait=False) as taken:
                if taken:
                    self._run_to(now.last_position)
        except StorageError:
            pass  # the caller's items are stored, and the cursor has not passed them

    def newly_known(self, view: DiscoveryView, after: Snapshot, changes: Sequence[Change]) -> int:
        """How many of the unknowns in the pool this model would recognise, beyond those just labelled."""
        pool, rate = view.state.pool, view.state.false_alarm_rate
        with self.database.read() as db:
            scored = rescoring.rescored(db, pool, view.snapshot, after, changes)
        self._foreseen = pool, after.recognizer, scored
        said = [change.position for change in changes if log.given(change.new)]
        unknown = pool.positions[view.state.unknown]
        return len(np.setdiff1d(np.intersect1d(unknown, scored.positions[scored.p_values > rate]), said))

    def _run_to(self, goal: int) -> DiscoveryView:
        while True:
            with self.snapshots.reading() as (db, snapshot):
                now = head.read(db)
                view = self._view = self._in_step(db, now, snapshot)
                if now.discovery_position >= goal:
                    return view
                outcomes, cursor = _next_step(db, now, goal)
                odd = items.at(db, outcomes.position.take(_odd(outcomes, now)).tolist())
                step = partial(logs.advance, db) if snapshot.settings.kind == "log" else advance
                state, found = step(view.state, loading.as_recent(outcomes), loading.load_pool(db, odd, snapshot))
                alerts = [self.reporter.alert(db, state, finding, snapshot.names) for finding in found]
            with self.database.write() as db:
                traffic.add(db, outcomes)
                findings.add_alerts(db, alerts)
                version = findings.save_state(db, loading.to_part(state), cursor)
            self._view = view = replace(view, state=state, discovery_version=version, position=cursor)
            if cursor >= goal:
                return view

    def _in_step(self, db: Connection, now: Head, snapshot: Snapshot) -> DiscoveryView:
        """The held view, with whatever has changed in the store read again."""
        held = self._view
        if held and held.matches(now):
            return held
        if held and held.snapshot.encoding.version != snapshot.encoding.version:
            held = None
        if held and loading.examples_per_class(held.snapshot) == loading.examples_per_class(snapshot):
            changed = log.classes_changed(db, held.last_event)
            examples = (
                loading.load_examples(db, snapshot, held.state.examples, changed) if changed else held.state.examples
            )
        else:
            examples = loading.load_examples(db, snapshot, loading.NO_EXAMPLES, None)
        if held and held.discovery_version == now.discovery_version:
            pool = (
                held.state.pool
                if held.snapshot.recognizer is snapshot.recognizer
                else self._rescored(held.state.pool, snapshot)
            )
            pool = replace(pool, labels=loading.labels(db, pool.positions))
            reference = loading.reference(snapshot, examples)
            state = replace(
                held.state, pool=pool, examples=examples, reference=reference, false_alarm_rate=now.false_alarm_rate
            )
        else:
            if held and len(items.ids_at(db, examples.positions.tolist())) < len(examples):  # some were erased
                examples = loading.load_examples(db, snapshot, loading.NO_EXAMPLES, None)
            state = loading.load_state(db, now, snapshot, examples)
        oldest = int(state.pool.positions[0]) if len(state.pool) else now.discovery_position
        spared, skipped = marks.targets(db, "spared", oldest), marks.targets(db, "skipped", oldest)
        state = replace(state, dismissed=marks.targets(db, "dismissed"), spared=spared, skipped=skipped)
        return DiscoveryView(state, snapshot, now.discovery_version, now.last_event, now.discovery_position)

    def _rescored(self, pool: Pool, snapshot: Snapshot) -> Pool:
        foreseen = self._foreseen
        if foreseen and foreseen[0] is pool and foreseen[1] is snapshot.recognizer:
            return foreseen[2]
        return loading.rescored(pool, snapshot)


def _next_step(db: Connection, now: Head, goal: int) -> tuple[OutcomeColumns, int]:
    """The next items to look at, and the cursor after them. A backlog is seen in large steps, which tell more."""
    cursor = min(goal, items.first_streamed(db, now.discovery_position, goal) + RECENT)
    outcomes = items.outcomes(db, now.discovery_position, cursor)
    odd = _odd(outcomes, now)
    if len(odd) <= MAX_ODD_PER_STEP:
        return outcomes, cursor
    end = odd.item(MAX_ODD_PER_STEP)
    return outcomes.take(slice(end)), outcomes.position.item(end) - 1


def _odd(outcomes: OutcomeColumns, now: Head) -> np.ndarray:
    return np.flatnonzero(outcomes.p_value <= max(ODD, now.false_alarm_rate))
