"""A log world that nobody has taught takes its first lines as usual."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from openworld.encoders.log.usual import USUAL
from openworld.engine import edits, events
from openworld.engine.arrivals import Arrivals, Receipt
from openworld.engine.core import Engine
from openworld.engine.discover.view import DiscoveryView
from openworld.engine.snapshot import Snapshot
from openworld.store import first_lines, log
from openworld.store.log import Label
from openworld.wording import counted, quoted

FIRST_LINES = 1000
FEWEST_LINES, LONGEST_WAIT = 100, 3600  # a quiet log makes do with these, after this many seconds


def ingest(
    engine: Engine, snapshot: Snapshot, arrivals: Arrivals, store: Callable[[Engine, Snapshot, Arrivals], Receipt]
) -> Receipt:
    """The lines after the first ones are judged by them, even within one batch."""
    with engine.database.read() as db:
        times = None if first_lines.taught(db) else [*first_lines.times(db, FIRST_LINES).values()]
    if times is None or (count := _needed(times, arrivals)) is None:
        return store(engine, snapshot if snapshot.ids else engine.snapshots.current(), arrivals)
    repeats = store(engine, snapshot, _first(arrivals, count)).repeats
    events.apply(engine, None, _teach)
    receipt = store(engine, engine.snapshots.current(), arrivals)
    return replace(receipt, repeats=[*repeats, *(place for place in receipt.repeats if place >= count)])


def _needed(stored_times: list[float], arrivals: Arrivals) -> int | None:
    """How many of the batch complete the first lines; None if all of it does not."""
    good, lacking = arrivals.good, FIRST_LINES - len(stored_times)
    if len(good) >= lacking:
        return good[lacking - 1] + 1 if lacking else 0
    enough = good and len(stored_times) >= FEWEST_LINES
    return 0 if enough and arrivals.times[good[0]] - stored_times[0] >= LONGEST_WAIT else None


def _first(arrivals: Arrivals, count: int) -> Arrivals:
    columns: dict[str, Any] = {
        name: column[:count] for name, column in vars(arrivals).items() if isinstance(column, list)
    }
    errors = {place: cause for place, cause in arrivals.errors.items() if place < count}
    return replace(arrivals, **columns, errors=errors, unreadable=arrivals.unreadable.intersection(errors))


def _teach(db: Connection, view: DiscoveryView) -> events.Plan | None:
    if first_lines.taught(db):  # by another process, just now
        return None
    positions = list(first_lines.times(db, FIRST_LINES))
    (class_id,), new_classes = view.snapshot.ids_for([USUAL])
    named = log.labels_at(db, positions)
    changes = edits.relabel(db, {at: Label(class_id, "taught", view.next_event) for at in positions if at not in named})
    summary = f"Taught itself the first {counted(len(changes), 'line')} as {quoted(USUAL)}"
    return events.Plan("teach", summary, changes, new_classes)
