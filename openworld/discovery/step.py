"""One step of discovery: take in the latest items, and say what deserves an alert."""

from dataclasses import replace

import numpy as np

from openworld.discovery import drift, scan
from openworld.discovery.clusters import find_new_classes
from openworld.discovery.columns import Pool, Recent
from openworld.discovery.grouping import Grouping
from openworld.discovery.points import Points
from openworld.discovery.retention import trim
from openworld.discovery.state import DiscoveryState, Finding, GroupRecord
from openworld.discovery.triage import triage

RECENT = 8192  # items whose verdicts are remembered


def advance(state: DiscoveryState, arrivals: Recent, odd: Pool) -> tuple[DiscoveryState, list[Finding]]:
    """`odd` holds the odd ones among the arrivals."""
    first_row = len(state.pool)
    odd = replace(odd, arrivals=state.seen + np.searchsorted(arrivals.positions, odd.positions))
    recent = state.recent.join(arrivals).take(slice(-RECENT, None))
    state = replace(state, pool=state.pool.join(odd), recent=recent, seen=state.seen + len(arrivals))
    state, passed = _regroup(state, first_row, len(arrivals)) if state.unexplained[first_row:].any() else (state, [])
    state, findings = triage(state, passed, set(state.members[first_row:].tolist()))
    drifting, drifts = drift.drift(state)
    return trim(replace(state, drifting=drifting)), findings + drifts


def _regroup(state: DiscoveryState, first_row: int, step: int) -> tuple[DiscoveryState, list[int]]:
    pool, records, grouping = state.pool, dict(state.records), Grouping(Points(state, first_row))
    passed = find_new_classes(grouping, scan.is_first_look(state.seen, step))
    groups, fringe = grouping.pool_columns()
    for group in set(groups.tolist()) - {0} - records.keys():
        records[group] = GroupRecord(float(pool.times[groups == group].min()))
    pool = replace(pool, groups=groups, fringe=fringe)
    return replace(state, pool=pool, records=records, last_group=grouping.last_group), passed
