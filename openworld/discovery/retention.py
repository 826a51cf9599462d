"""What the pool keeps, so that its size is flat however long the stream runs."""

from dataclasses import replace

import numpy as np

from openworld.discovery.levels import LEVELS
from openworld.discovery.state import MIN_GROUP, DiscoveryState, rows_by_group

# The latest items kept outside groups, for each level of oddness and for those since labelled or recognised. A flood
# at one level leaves the others alone, and in a calm stream the strange ones reach back 26,000 items.
LOOSE = 1280
GROUPED = 5000  # in all groups together; the largest give way first


def trim(state: DiscoveryState) -> DiscoveryState:
    pool, keep = state.pool, np.zeros(len(state.pool), bool)
    grouped = _kept_groups(state)
    quota = _fair_share(np.array([len(rows) for rows in grouped.values()]))
    records, loose = dict(state.records), np.ones(len(pool), bool)
    for group, rows in grouped.items():
        keep[rows[-quota:]], loose[rows] = True, False
        departed = int((~pool.fringe[rows[:-quota]]).sum())
        records[group] = replace(records[group], departed=records[group].departed + departed)

    levels = np.where(pool.labelled, len(LEVELS), np.searchsorted(LEVELS, pool.p_values))
    levels[state.unknown & (levels == len(LEVELS))] -= 1  # unknown at a very high false alarm rate
    horizons = list(state.horizons)
    for level in range(len(LEVELS) + 1):
        rows = np.flatnonzero(loose & (levels == level))
        keep[rows[-LOOSE:]] = True
        if len(rows) > LOOSE and level < len(LEVELS):
            horizons[level] = max(horizons[level], int(pool.arrivals[rows[-LOOSE]]))

    # Only a whole settled group can tell that it is settled, so one that loses an item ends for good.
    ended = set(pool.groups[~keep].tolist()) - set(state.assigned.tolist())
    groups = np.where(np.isin(pool.groups, [*ended]), 0, pool.groups)
    pool = replace(pool, groups=groups) if keep.all() else replace(pool, groups=groups).take(keep)
    records = {group: records[group] for group in np.unique(pool.groups).tolist() if group}
    return replace(state, pool=pool, records=records, horizons=tuple(horizons))


def _kept_groups(state: DiscoveryState) -> dict[int, np.ndarray]:
    """Groups that a person has heard of stay while there is room; the others' items age like any loose item."""
    rows = rows_by_group(state.assigned)
    liveliest = sorted((group for group in state.reported if group in rows), key=lambda group: -rows[group][-1])
    return {group: rows[group] for group in liveliest[: GROUPED // (2 * MIN_GROUP)]}


def _fair_share(sizes: np.ndarray) -> int:
    """The largest quota per group under which all fit. None gets more room than a level has."""
    quotas = np.arange(1, LOOSE + 1)
    return int(quotas[np.minimum(sizes[:, None], quotas).sum(axis=0) <= GROUPED][-1])
