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
from openworld.records import Alert, Evidence, Group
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
    def group(self, db: Connection, state: DiscoveryState, group_id: int, rows: np.ndarray) -> Group:
        group, members = super().group(db, state, group_id, rows), state.pool.take(rows)
        facts = _with_template(db, state, group.evidence, members)
        departures = np.reshape(state.records[group_id].departures, (-1, 2))
        times, counts = np.append(members.times, departures[:, 0]), np.append(np.ones(len(rows)), departures[:, 1])
        span = times.min(), max(state.pool.times.max(), times.max(), times.min() + 1)
        trend = np.histogram(times, len(group.trend), span, weights=counts)[0].astype(int).tolist()
        return replace(group, evidence=facts, suggested_name=name_for(facts.template or ""), trend=trend)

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
