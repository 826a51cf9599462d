"""Discovery in a log world, where a group is a template."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from sqlalchemy import Connection

from openworld.discovery import templates
from openworld.discovery.columns import Pool, Recent
from openworld.discovery.state import DiscoveryState, Finding
from openworld.encoders.log.template import name_for, template_of
from openworld.engine.discover.reporter import Reporter
from openworld.recognition.templates.shapes import shapes_in
from openworld.records import Alert, Evidence, Group, Kind
from openworld.store import first_lines, items

LINES_READ = 20  # of a group, for its template
NEW_TEMPLATE = "A new kind of message has appeared"
FLOOD = (
    f"More than {templates.MAX_NEW:,} new kinds of message have come within {templates.WITHIN:,} lines. Until that "
    "ends, further ones are called unknown but not announced. Check what is writing to this log."
)


def advance(db: Connection, state: DiscoveryState, arrivals: Recent, odd: Pool) -> tuple[DiscoveryState, list[Finding]]:
    """Nothing is new until the world knows what is usual."""
    return templates.advance(state, arrivals, odd, quiet=not first_lines.taught(db))


def without_template(alert: Alert) -> Alert:
    """For when one of its lines is erased."""
    if alert.evidence.template is None:
        return alert
    return replace(alert, message=f"{NEW_TEMPLATE}.", evidence=replace(alert.evidence, template=None))


class LogReporter(Reporter):
    def __init__(self, kind: Kind) -> None:
        super().__init__(kind)
        self._described: dict[int, tuple[object, Group]] = {}  # there may be thousands, and few of them change
        self._latest: tuple[int, float] = 0, 0.0  # lines seen, and the time of the last

    def group(self, db: Connection, state: DiscoveryState, group_id: int, rows: np.ndarray) -> Group:
        members, record = state.pool.take(rows), state.records[group_id]
        basis = members.positions.tolist(), members.closest.tolist(), record, templates.values_in(state.examples)
        described_from, group = self._described.get(group_id, (None, None))
        if group is None or described_from != basis:
            group = super().group(db, state, group_id, rows)
            facts = _with_template(db, state, group.evidence, members)
            group = replace(group, evidence=facts, suggested_name=name_for(facts.template or ""))
            if len(self._described) > 2 * templates.MAX_GROUPS:
                self._described.clear()
            self._described[group_id] = basis, group
        departures = np.reshape(record.departures, (-1, 2))
        times, counts = np.append(members.times, departures[:, 0]), np.append(np.ones(len(rows)), departures[:, 1])
        span = times.min(), max(self._latest_time(db, state), times.max(), times.min() + 1)
        trend = np.histogram(times, len(group.trend), span, weights=counts)[0]
        return replace(group, trend=trend.astype(int).tolist())

    def _latest_time(self, db: Connection, state: DiscoveryState) -> float:
        if self._latest[0] != state.seen:
            last = items.at(db, state.recent.positions[-1:].tolist())
            self._latest = state.seen, last[0].time if last else 0.0
        return self._latest[1]

    def alert(self, db: Connection, state: DiscoveryState, finding: Finding, names: Mapping[str, str]) -> Alert:
        alert = super().alert(db, state, finding, names)
        if finding.group is None:
            return replace(alert, kind="drift", message=FLOOD)
        facts = _with_template(db, state, replace(alert.evidence, size=len(finding.items)), finding.items)
        return replace(alert, message=f"{NEW_TEMPLATE}: {facts.template}", evidence=facts)


def _with_template(db: Connection, state: DiscoveryState, facts: Evidence, members: Pool) -> Evidence:
    one_of_each_shape = np.unique(shapes_in(members.vectors)[1], return_index=True)[1][:LINES_READ]
    lines = items.contents_at(db, members.positions[one_of_each_shape].tolist())
    return replace(facts, template=template_of(lines, templates.values_in(state.examples)) if lines else None)
