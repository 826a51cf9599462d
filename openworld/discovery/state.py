"""Discovery's state, and what can be read from it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from openworld.discovery.columns import Examples, Pool, Recent
from openworld.discovery.levels import LEVELS, ODD
from openworld.discovery.reference import Reference

MIN_GROUP = 5
FEW_ANSWERS = 2  # so few items given to a known class may be strays, and do not close a new-class alert


@dataclass(frozen=True)
class GroupRecord:
    first_seen: float
    announced: bool = False  # it has passed the scan test
    moved: str | None = None  # the known class that it is taken to be
    silent: bool = False  # it was taken for one without an alert
    gap: float = 0  # how far from the examples it lay when it passed, squared
    departed: int = 0  # members that the pool had no room for
    departures: Sequence[Sequence[float]] = ()  # for logs, those as pairs of a time and a count

    @property
    def is_alert(self) -> bool:
        return self.announced and not self.silent

    @property
    def is_new_class(self) -> bool:
        return self.announced and not self.moved


@dataclass(frozen=True, eq=False)
class DiscoveryState:
    pool: Pool
    recent: Recent
    examples: Examples
    reference: Reference
    false_alarm_rate: float
    seen: int = 0
    horizons: tuple[int, ...] = (0,) * len(LEVELS)  # per level, the arrival from which the pool has lost nothing
    records: Mapping[int, GroupRecord] = field(default_factory=dict)
    last_group: int = 0
    dismissed: frozenset[int] = frozenset()
    spared: frozenset[int] = frozenset()  # positions of items that were left out when their group was dismissed
    skipped: frozenset[int] = frozenset()  # positions of items that a person was asked about, and did not name
    drifting: frozenset[str] = frozenset()  # classes under a drift alert; "" stands for the unknown rate

    @cached_property
    def unknown(self) -> np.ndarray:
        return np.asarray((self.pool.p_values <= self.false_alarm_rate) & ~self.pool.labelled)

    @cached_property
    def unexplained(self) -> np.ndarray:
        """The pool's items that nothing has accounted for since they came: no label, and no newly learned class."""
        pool = self.pool
        return np.asarray(self.unknown | ((pool.p_values <= ODD) & (pool.closest == pool.arrived_as) & ~pool.labelled))

    @cached_property
    def assigned(self) -> np.ndarray:
        """Each pool item's group as things stand. Once half of a group is accounted for, the rest go free."""
        pool = self.pool
        waiting = self.unexplained | (np.isin(pool.groups, [*self.disputed]) & ~pool.labelled)
        ids, group = np.unique_inverse(pool.groups)
        settled = 2 * np.bincount(group, waiting & ~pool.fringe, len(ids)) <= np.bincount(group, ~pool.fringe, len(ids))
        spared = np.isin(pool.positions, [*self.spared]) & np.isin(pool.groups, [*self.dismissed])
        return np.where(waiting & ~settled[group] & ~spared, pool.groups, 0)

    @cached_property
    def answers(self) -> dict[int, np.ndarray]:
        """The labelled rows of each group that has any."""
        return rows_by_group(self.pool.groups * self.pool.labelled)

    @cached_property
    def disputed(self) -> dict[int, str]:
        """Groups announced as a new class, of which only a few items were given to an older class; and that class."""
        return {
            group: self.pool.labels[rows[-1]]
            for group, rows in self.answers.items()
            if len(rows) <= FEW_ANSWERS and self.records[group].is_new_class and self.proved_known(group)
        }

    def proved_known(self, group: int) -> bool:
        """Whether the latest answer in a group named a class that is older than the group."""
        name, began = self.pool.labels[self.answers[group][-1]], np.argmax(self.pool.groups == group)
        return bool(self.examples.first_positions.get(name, np.inf) < self.pool.positions[began])

    @cached_property
    def moved_lately(self) -> set[str]:
        """Classes that a drift alert has matched with a group of recent items."""
        records = (self.records[group] for group in set(self.pool.groups[self.recent_in_pool[1]].tolist()) if group)
        return {record.moved for record in records if record.moved and record.is_alert}

    @cached_property
    def members(self) -> np.ndarray:
        """The same without each group's fringe."""
        return np.where(self.pool.fringe, 0, self.assigned)

    @cached_property
    def group_rows(self) -> dict[int, np.ndarray]:
        """The members of each group that has enough to be shown, as rows of the pool."""
        return rows_by_group(self.members, MIN_GROUP)

    @cached_property
    def reported(self) -> list[int]:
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


def open_groups(state: DiscoveryState) -> dict[int, np.ndarray]:
    """Each open group's rows of the pool. Announced ones come first, then by how many items a name would settle.

    A known class's items that it still recognises need nobody, wherever they have moved to.
    """
    rows, records = state.group_rows, state.records
    groups = sorted(rows, key=lambda group: (not records[group].is_alert, -len(rows[group]) - records[group].departed))
    heard = (group for group in groups if records[group].silent or (records[group].moved and group in state.answers))
    mild = {group for group in heard if state.unknown[rows[group]].sum() < MIN_GROUP}
    return {group: rows[group] for group in groups if group not in state.dismissed and group not in mild}


def commonest(names: np.ndarray) -> str:
    return str(Counter(names.tolist()).most_common(1)[0][0])


def rows_by_group(groups: np.ndarray, smallest: int = 1) -> dict[int, np.ndarray]:
    order = np.argsort(groups, kind="stable")
    ids, starts = np.unique(groups[order], return_index=True)
    parts = zip(ids.tolist(), np.split(order, starts)[1:], strict=True)
    return {group: rows for group, rows in parts if group and len(rows) >= smallest}
