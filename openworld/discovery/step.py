"""One step of discovery: take in the latest items, and say what deserves an alert."""

from dataclasses import replace

import numpy as np

from openworld.discovery import drift, scan
from openworld.discovery.columns import Pool, Recent
from openworld.discovery.grouping import Grouping
from openworld.discovery.news import find_news
from openworld.discovery.retention import trim
from openworld.discovery.terrain import Terrain
from openworld.discovery.watch import MIN_GROUP, Finding, GroupRecord, Watch

RECENT = 8192  # items whose verdicts are remembered


def advance(watch: Watch, arrivals: Recent, odd: Pool) -> tuple[Watch, list[Finding]]:
    """`odd` holds the odd ones among the arrivals."""
    first_row = len(watch.pool)
    odd = replace(odd, arrivals=watch.seen + np.searchsorted(arrivals.positions, odd.positions))
    recent = watch.recent.join(arrivals).take(slice(-RECENT, None))
    watch = replace(watch, pool=watch.pool.join(odd), recent=recent, seen=watch.seen + len(arrivals))
    watch, findings = _regroup(watch, first_row, len(arrivals)) if watch.live[first_row:].any() else (watch, [])
    drifting, drifts = drift.drift(watch)
    return trim(replace(watch, drifting=drifting)), findings + drifts


def _regroup(watch: Watch, first_row: int, step: int) -> tuple[Watch, list[Finding]]:
    pool, records, grouping = watch.pool, dict(watch.records), Grouping(Terrain(watch, first_row))
    news = find_news(grouping, scan.is_first_look(watch.seen, step))
    groups, fringe = grouping.pool_columns()
    for group in set(groups.tolist()) - {0} - records.keys():
        records[group] = GroupRecord(float(pool.times[groups == group].min()))
    for gone, into in grouping.merged.items():
        if gone in records and into in records:
            first_seen = min(records[gone].first_seen, records[into].first_seen)
            departed = records[gone].departed + records[into].departed
            records[into] = replace(records[into], first_seen=first_seen, departed=departed)
    watch = replace(
        watch, pool=replace(pool, groups=groups, fringe=fringe), records=records, last_group=grouping.last_group
    )

    return _report(watch, news, set(watch.members[first_row:].tolist()))


def _report(watch: Watch, news: list[int], grown: set[int]) -> tuple[Watch, list[Finding]]:
    """A group may be a known class that has moved, and a slow move may show only after its group was announced."""
    findings, records, drifting = [], dict(watch.records), set(watch.drifting)
    growing = [group for group in watch.quiet if group in grown - watch.dismissed and not records[group].moved]
    for group in [*growing, *news]:
        members = np.flatnonzero(watch.members == group)
        if len(members) >= MIN_GROUP:
            moved = drift.moved_class(watch, members, first_look=group in news)
            records[group] = replace(records[group], announced=True, moved=moved)
            if moved not in drifting if moved else group in news:
                findings.append(Finding(watch.pool.take(members), group, moved))
                drifting.update([moved] if moved else [])
    return replace(watch, records=records, drifting=frozenset(drifting)), findings
