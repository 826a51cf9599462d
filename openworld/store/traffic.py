"""Counts of verdicts over time, so that no chart has to read the items."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, func, select

from openworld.store.bulk import insert_rows, upsert
from openworld.store.items import OutcomeColumns
from openworld.store.schema import traffic

SPANS = (5, 60, 900, 21_600)  # seconds; a chart reads the coarsest that still fills its slices


class SliceCount(NamedTuple):
    slice: int
    outcome: str
    class_id: str
    items: int


def add(db: Connection, outcomes: OutcomeColumns) -> None:
    ticks, is_bad = (outcomes.time // SPANS[0]).astype(np.int64), np.isnan(outcomes.p_value)
    finest = Counter(zip(ticks.tolist(), outcomes.label, is_bad.tolist(), strict=True))
    counts: Counter[tuple[int, int, str, str]] = Counter()
    for (tick, label, bad), count in finest.items():
        outcome = "bad" if bad else "unknown" if label is None else "known"
        for span in SPANS:
            counts[span, tick * SPANS[0] // span * span, outcome, label or ""] += count
    insert = upsert(db, traffic)
    total = {"count": traffic.c["count"] + insert.excluded["count"]}
    statement = insert.on_conflict_do_update(index_elements=list(traffic.primary_key), set_=total)
    insert_rows(db, statement, [(*key, count) for key, count in counts.items()])


def extent(db: Connection) -> tuple[int, int] | None:
    """From the first item's time to just past the last one's."""
    first, last = (
        db.scalar(select(end(traffic.c.start)).where(traffic.c.span == SPANS[0])) for end in (func.min, func.max)
    )
    return None if first is None or last is None else (first, last + SPANS[0])


def tallies(db: Connection, span: int, start: int, step: int) -> list[SliceCount]:
    """In slices of `step` seconds from `start`; both are multiples of `span`."""
    number = ((traffic.c.start - start) // step).label("slice")
    query = select(number, traffic.c.outcome, traffic.c.class_id, func.sum(traffic.c["count"]))
    query = query.where(traffic.c.span == span, traffic.c.start >= start).group_by("slice", "outcome", "class_id")
    return [SliceCount(int(number), outcome, key, int(count)) for number, outcome, key, count in db.execute(query)]


def per_class(db: Connection) -> dict[str, int]:
    query = select(traffic.c.class_id, func.sum(traffic.c["count"])).group_by(traffic.c.class_id)
    return {class_id: int(count) for class_id, count in db.execute(query.where(traffic.c.span == SPANS[-1]))}


def drop_before(db: Connection, time: float) -> None:
    db.execute(traffic.delete().where(traffic.c.start + traffic.c.span <= time))
