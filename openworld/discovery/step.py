"""One step of discovery: take in the latest items, and say what deserves an alert."""

from dataclasses import replace

import numpy as np

from openworld.discovery import drift, scan
from openworld.discovery.clusters import find_new_classes
from openworld.discovery.columns import Pool, Recent
from openworld.discovery.grouping import Grouping
from openworld.discovery.points import Points
from openworld.discovery.repeats import repeats
from openworld.discovery.retention import trim
from openworld.discovery.state import DiscoveryState, Finding, GroupRecord

RECENT = 8192  # items whose verdicts are remembered


def advance(state: DiscoveryState, arrivals: Recent, odd: Pool) -> tuple[DiscoveryState, list[Finding]]:
    """`odd` holds the odd ones among the arrivals."""
    first_row = len(state.pool)
    odd = replace(odd, arrivals=state.seen + np.searchsorted(arrivals.positions, odd.positions))
    recent = state.recent.join(arrivals).take(slice(-RECENT, None))
    state = replace(state, pool=state.pool.join(odd), recent=recent, seen=state.seen + len(arrivals))
    state, findings = _regroup(state, first_row, len(arrivals)) if state.unexplained[first_row:].any() else (state, [])
    drifting, drifts = drift.drift(state)
    return trim(replace(state, drifting=drifting)), findings + drifts


def _regroup(state: DiscoveryState, first_row: int, step: int) -> tuple[DiscoveryState, list[Finding]]:
    pool, records, grouping = state.pool, dict(state.records), Grouping(Points(state, first_row))
    passed = find_new_classes(grouping, scan.is_first_look(state.seen, step))
    groups, fringe = grouping.pool_columns()
    for group in set(groups.tolist()) - {0} - records.keys():
        records[group] = GroupRecord(float(pool.times[groups == group].min()))
    pool = replace(pool, groups=groups, fringe=fringe)
    state = replace(state, pool=pool, records=records, last_group=grouping.last_group)
    return _report(state, passed, set(state.members[first_row:].tolist()))


def _report(state: DiscoveryState, passed: list[int], grown: set[int]) -> tuple[DiscoveryState, list[Finding]]:
    """A group may be a known class that has moved, and a slow move may show only after its group was announced."""
    findings, records, drifting, rows = [], dict(state.records), set(state.drifting), state.group_rows
    earlier, new = ([group for group in groups if group in rows] for groups in (state.reported, passed))
    repeated = repeats(state, [rows[group] for group in earlier], [rows[group] for group in new])
    firsts = {group for group, repeat in zip(new, repeated, strict=True) if not repeat}
    growing = [group for group in earlier if group in grown - state.dismissed and not records[group].moved]
    for group in [*growing, *new]:
        moved = drift.moved_class(state, rows[group], first_look=group in new)
        records[group] = replace(records[group], announced=True, moved=moved)
        if moved not in drifting if moved else group in firsts:
            findings.append(Finding(state.pool.take(rows[group]), group, moved))
            drifting.update([moved] if moved else [])
    return replace(state, records=records, drifting=frozenset(drifting)), findings
