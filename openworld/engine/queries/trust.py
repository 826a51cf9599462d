"""How far the verdicts can be acted on without a look, and how that has moved."""

from datetime import UTC, datetime

import numpy as np
from sqlalchemy import Connection

from openworld.engine.accuracy import STRETCHES, estimate, fair_sample, weights_at
from openworld.engine.queries.stream import traffic_since
from openworld.engine.snapshot import Snapshot
from openworld.records import Automation, Stretch, Trust
from openworld.store import head, outcomes

SURE = 0.95
LEVELS = (0.99, SURE, 0.9, 0.8)
SAMPLED = 2000  # items, which give a share to within two points
LEAST_STRETCH = 50  # items; the shares of fewer are mostly noise


def trust(db: Connection, snapshot: Snapshot, since: float | None) -> Trust:
    checked, _, right = fair_sample(db, snapshot, since)
    weights = weights_at(checked)
    said = {item.position: item.confidence or 0 for item in outcomes.at(db, checked.tolist())}
    checked_confidence = np.array([said[position] for position in checked.tolist()])
    sample = _spread(db, snapshot, since)
    confidence = np.array([item.confidence or 0 for item in sample])

    automation = []
    for level in LEVELS if sample else ():
        sure = checked_confidence >= level
        automation.append(Automation(level, float(np.mean(confidence >= level)), estimate(right[sure], weights[sure])))

    stretches, count = [], max(1, min(STRETCHES, len(sample) // LEAST_STRETCH))
    parts = np.array_split(np.arange(len(sample)), count) if sample else []
    places = np.searchsorted([sample[part[0]].position for part in parts[1:]], checked, "right")
    for place, part in enumerate(parts):
        start, end = (datetime.fromtimestamp(sample[part[at]].time, UTC) for at in (0, -1))
        accuracy = estimate(right[places == place], weights[places == place])
        stretches.append(Stretch(start, end, accuracy, float(np.mean(confidence[part] >= SURE))))
    sure_enough = next((one for one in automation if one.confidence == SURE), None)
    return Trust(estimate(right, weights), sure_enough, automation, stretches)


def _spread(db: Connection, snapshot: Snapshot, since: float | None) -> list[outcomes.Scored]:
    """Verdicts from all over the period, oldest first. Times have no index, so its count says where it starts."""
    parts = traffic_since(db, snapshot, since, STRETCHES)
    count = sum(sum(part.known.values()) + part.forgotten + part.unknown + part.bad for part in parts)
    now = head.read(db)
    taught = max(0, now.last_position - now.ingested)
    first = max(1, now.last_position - count - taught)
    positions = np.linspace(first, now.last_position, SAMPLED).astype(int)
    found = outcomes.at(db, np.unique(positions).tolist())
    return sorted(item for item in found if since is None or item.time >= since)
