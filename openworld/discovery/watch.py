"""Discovery's state, and what can be read from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from openworld.discovery.columns import Examples, Pool, Recent

# Three levels of oddness, as p-values.
FAR = 0.002  # stranger than almost any known item
STRANGE = 0.05  # may join a group, however low the user's false alarm rate
ODD = 0.25  # is evidence: much of a new class is accepted as known, but only just
LEVELS = (FAR, STRANGE, ODD)

MIN_GROUP = 5


@dataclass(frozen=True)
class GroupRecord:
    first_seen: float
    announced: bool = False
    departed: int = 0  # members that the pool had no room for


@dataclass(frozen=True, eq=False)
class Watch:
    pool: Pool
    recent: Recent
    examples: Examples
    false_alarm_rate: float
    seen: int = 0
    horizons: tuple[int, ...] = (0,) * len(LEVELS)  # per level, the arrival from which the pool has lost nothing
    records: Mapping[int, GroupRecord] = field(default_factory=dict)
    last_group: int = 0
    dismissed: frozenset[int] = frozenset()
    drifting: frozenset[str] = frozenset()  # classes under a drift alert; "" stands for the unknown rate

    @cached_property
    def strange(self) -> np.ndarray:
        strange: np.ndarray = (self.pool.p_values <= max(self.false_alarm_rate, STRANGE)) & ~self.pool.labelled
        return strange

    @cached_property
    def members(self) -> np.ndarray:
        """Each pool item's group as things stand. Once half of a group is labelled or known, the rest go free."""
        ids, group = np.unique(self.pool.groups, return_inverse=True)
        settled = 2 * np.bincount(group, self.strange, len(ids)) <= np.bincount(group, minlength=len(ids))
        return np.where(self.strange & ~settled[group], self.pool.groups, 0)

    @cached_property
    def quiet(self) -> list[int]:
        """Groups that a person has heard of already."""
        return [group for group, record in self.records.items() if record.announced or group in self.dismissed]

    @cached_property
    def recent_in_pool(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows of `recent`, and the same items' rows of `pool`."""
        rows = np.searchsorted(self.recent.positions, self.pool.positions)
        found = np.append(self.recent.positions, -1)[rows] == self.pool.positions
        return rows[found], np.flatnonzero(found)

    def current_p_values(self) -> np.ndarray:
        """Of the recent items: by today's model for those in the pool, and as on arrival for the rest."""
        p_values, (in_recent, in_pool) = self.recent.p_values.copy(), self.recent_in_pool
        p_values[in_recent] = self.pool.p_values[in_pool]
        return p_values


@dataclass(frozen=True)
class Finding:
    """Something to raise an alert about."""

    items: Pool
    group: int | None = None
    moved: str | None = None  # the known class that has drifted
    unknown_share: float | None = None  # the unknown rate, when it has left its promise


def open_groups(watch: Watch) -> dict[int, np.ndarray]:
    """Each open group's rows of the pool. Announced ones come first, then by how many unknowns a name would settle."""
    unknown = watch.pool.p_values <= watch.false_alarm_rate
    rows = {group: np.flatnonzero(watch.members == group) for group in watch.records if group not in watch.dismissed}
    live = [group for group, members in rows.items() if len(members) >= MIN_GROUP and unknown[members].any()]
    live.sort(key=lambda group: (not watch.records[group].announced, -len(rows[group]) - watch.records[group].departed))
    return {group: rows[group] for group in live}
