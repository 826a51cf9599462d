"""Discovery's state, and what can be read from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from openworld.discovery.columns import Examples, Pool, Recent

ODD = 0.25  # p-value up to which an item is evidence: much of a new class is accepted, but only just
STRANGE = 0.05  # p-value up to which it can be a member of a group, however low the user's rate
MIN_GROUP = 5


@dataclass(frozen=True)
class GroupRecord:
    first_seen: float
    announced: bool = False
    departed: int = 0  # members that the pool had no room for


@dataclass(frozen=True)
class Watch:
    pool: Pool
    recent: Recent
    examples: Examples
    false_alarm_rate: float
    seen: int = 0
    records: Mapping[int, GroupRecord] = field(default_factory=dict)
    last_group: int = 0
    dismissed: frozenset[int] = frozenset()
    drifting: frozenset[str] = frozenset()  # classes under a drift alert; "" stands for the unknown rate

    @property
    def strange(self) -> np.ndarray:
        return (self.pool.p_values <= max(self.false_alarm_rate, STRANGE)) & ~self.pool.labelled

    def current_p_values(self) -> np.ndarray:
        """Of the recent items: by today's model for those in the pool, and as on arrival for the rest."""
        p_values = self.recent.p_values.copy()
        _, in_recent, in_pool = np.intersect1d(self.recent.positions, self.pool.positions, True, True)
        p_values[in_recent] = self.pool.p_values[in_pool]
        return p_values


@dataclass(frozen=True)
class Finding:
    """Something to raise an alert about."""

    rows: np.ndarray  # of the pool
    group: int | None = None
    moved: str | None = None  # the known class that has drifted
    unknown_share: float | None = None  # the unknown rate, when it has left its promise


def open_groups(watch: Watch) -> dict[int, np.ndarray]:
    """Each open group's rows of the pool, the most worthwhile group first."""
    members = {g: np.flatnonzero((watch.pool.groups == g) & watch.strange) for g in watch.records}
    live = {g: rows for g, rows in members.items() if len(rows) >= MIN_GROUP and g not in watch.dismissed}
    return dict(sorted(live.items(), key=lambda each: (not watch.records[each[0]].announced, -len(each[1]))))
