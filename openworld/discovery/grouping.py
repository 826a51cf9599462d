"""Who belongs with whom: groups grow by their neighbours' votes, and split where a valley opens."""

from math import log2

import numpy as np

from openworld.discovery.levels import BEYOND
from openworld.discovery.neighbours import SAMPLE, distance_table, squared_distances
from openworld.discovery.partition import are_one, partition
from openworld.discovery.points import Points
from openworld.discovery.retention import LOOSE
from openworld.discovery.state import MIN_GROUP

VOTES = 4  # of an item's neighbours, to take it into their group; it is shown there when they are unanimous
REACH = 4  # standard deviations of its members' squared distances to its mean, beyond which a group takes nothing
SPLIT_WIDTH = 1.25  # a group is split only if its variance is this many times a known class's


class Grouping:
    """The group of each point, during one step. Group 0 is no group."""

    def __init__(self, points: Points) -> None:
        self.points, self._state = points, points.state
        self._before = points.padded(self._state.assigned, 0)
        self.groups, self.fringe = self._before.copy(), points.padded(self._state.pool.fringe, False)
        self.reported = set(self._state.reported)
        self.last_group = self._state.last_group
        self._shapes: dict[int, tuple[np.ndarray, float, float]] = {}

    def pool_columns(self) -> tuple[np.ndarray, np.ndarray]:
        """`groups` and `fringe` for the whole pool. Labelled items keep theirs, so that undo can give them back."""
        rows, pool = self.points.rows, self._state.pool
        groups, fringe, changed = pool.groups.copy(), pool.fringe.copy(), np.flatnonzero(self.groups != self._before)
        groups[rows[changed]], fringe[rows] = self.groups[changed], self.fringe[: len(rows)]
        return groups, fringe

    def is_reported(self, points: np.ndarray) -> np.ndarray:
        return np.array([group in self.reported for group in self.groups[points].tolist()], bool)

    def members(self, group: int) -> np.ndarray:
        return np.flatnonzero(self.groups == group)

    def new_group(self) -> int:
        self.last_group += 1
        return self.last_group

    def assign(self, items: np.ndarray, group: int, *, sure: bool = False) -> None:
        """Those whose neighbours are all in the group too are shown with it, and the rest are its fringe."""
        self.groups[items] = group
        self.fringe[items] = False if sure else self._doubtful(items, self.points.neighbours(items))

    def assign_in_reach(self, items: np.ndarray, group: int) -> None:
        if len(items):
            items = items[self._in_reach(items, [group])[:, 0]]
            self.assign(items, group)
            if len(plain := items[self._plain(items)]):
                self._vote(plain, self.points.neighbours(plain))

    def place_new_items(self) -> None:
        """Lets this step's items join the groups there are."""
        groups, new = np.unique(self.groups[self.groups > 0]).tolist(), self.points.new
        if groups:
            self._join_copies()
            new = new[self.groups[new] == 0]
            new = new[self._in_reach(new, groups).any(axis=1)]
            self._vote(new, self.points.earlier_neighbours(new))

    def grow(self, group: int) -> None:
        """Takes in the items around a group, and then the items around those."""
        while True:
            self._shapes.pop(group, None)
            mean, usual, deviation = self._shape(group)
            near = self.points.space.distances(mean) <= usual + REACH * deviation
            loose = np.flatnonzero(near & (self.groups == 0) & self.points.is_item)
            fringe = np.flatnonzero(near & (self.groups == group) & self.fringe)
            self.fringe[fringe] = self._doubtful(fringe, self.points.neighbours(fringe)) & ~self._plain(fringe)
            if not self._vote(loose, self.points.neighbours(loose)).any() and self.fringe[fringe].all():
                break
        self._join_copies()

    def continues(self, items: np.ndarray, group: int) -> bool:
        """Whether the items are plainly no known class's, and no valley parts them from the group."""
        if self._plain(items).mean() < 0.5:
            return False
        members = self.members(group)[-SAMPLE:]
        return len(members) >= MIN_GROUP and are_one(
            self.points.vectors[items], self.points.vectors[members], self._width
        )

    @property
    def _width(self) -> float:
        return SPLIT_WIDTH * self._state.reference.class_variance

    def review(self) -> None:
        """Each group that is new, or has grown much, is tested for being several, and its fringe is judged again."""
        before, now = (np.unique_counts(groups[groups > 0]) for groups in (self._before, self.groups))
        sizes, fringes = dict(zip(*before, strict=True)), [np.empty(0, int)]
        for group, size in zip(now.values.tolist(), now.counts.tolist(), strict=True):
            departed = self._state.records[group].departed if group in self._state.records else 0
            if _stage(size + departed) > _stage(int(sizes.get(group, 0)) + departed):
                self._split(group)
                members = self.members(group)
                fringes.append(members[self.fringe[members]][-SAMPLE:])
        fringe = np.concatenate(fringes)
        self.fringe[fringe] = self._doubtful(fringe, self.points.neighbours(fringe))

    def _vote(self, items: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
        """Each item joins the group that enough of its neighbours are in, if it is within reach. Says which did."""
        ballots = self.groups[neighbours]
        if not ballots.any():
            return np.zeros(len(items), bool)
        votes = (ballots[:, :, None] == ballots[:, None, :]).sum(axis=2) * (ballots > 0)
        chosen = ballots[np.arange(len(items)), votes.argmax(axis=1)]
        plain = self._plain(items)
        joined: np.ndarray = votes.max(axis=1) >= np.where(plain, 1, VOTES)
        groups, columns = np.unique_inverse(chosen[joined])
        in_reach = self._in_reach(items[joined], groups.tolist())
        joined[joined] = in_reach[np.arange(len(columns)), columns]
        items = items[joined]
        self.groups[items] = chosen[joined]
        self.fringe[items] = self._doubtful(items, neighbours[joined]) & ~plain[joined]
        return joined

    def _plain(self, items: np.ndarray) -> np.ndarray:
        """Plainly no known class's, so that one neighbour and the group's reach are enough to show it there."""
        return np.asarray(self.points.p_values[items] <= BEYOND)

    def _doubtful(self, items: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
        return np.asarray((self.groups[neighbours] != self.groups[items, None]).any(axis=1))

    def _join_copies(self) -> None:
        """An exact copy of a shown member needs no vote."""
        originals, shown = self.points.originals, (self.groups > 0) & ~self.fringe
        groups = np.zeros_like(self.groups)
        groups[originals[shown]] = self.groups[shown]
        groups = groups[originals]
        copies = (groups > 0) & ~shown & self.points.is_item
        self.groups[copies], self.fringe[copies] = groups[copies], False

    def _in_reach(self, items: np.ndarray, groups: list[int]) -> np.ndarray:
        """For each item and group. An item that a known class accepts must lie nearer."""
        if not groups:
            return np.zeros((len(items), 0), bool)
        means, usual, deviations = (np.array(each) for each in zip(*map(self._shape, groups), strict=True))
        reach = np.where(self.points.p_values[items] <= self._state.false_alarm_rate, REACH, REACH / 2)
        return np.asarray(distance_table(self.points.vectors[items], means) <= usual + reach[:, None] * deviations)

    def _shape(self, group: int) -> tuple[np.ndarray, float, float]:
        """Its mean, and the mean and deviation of a fresh member's squared distance to that. Measured once a step."""
        if group not in self._shapes:
            members = self.members(group)
            shown = members[~self.fringe[members]]  # strays on the fringe would widen it
            vectors = self.points.vectors[(shown if len(shown) >= MIN_GROUP else members)[-SAMPLE:]]
            mean = vectors.mean(axis=0, dtype=np.float64)
            distances = (len(vectors) + 1) / max(len(vectors) - 1, 1) * squared_distances(vectors, mean)
            self._shapes[group] = mean, distances.mean(), distances.std()
        return self._shapes[group]

    def _split(self, group: int) -> None:
        """The largest part keeps the id."""
        if group in self._state.dismissed:
            return
        members, vectors = self.members(group), self.points.vectors
        sample = members[:: len(members) // LOOSE + 1]  # the time to split grows with the square of these
        parts = partition(vectors[sample], self._width)
        for part in parts[1:]:
            self.groups[sample[part]] = self.new_group() if len(part) >= MIN_GROUP else 0
        if len(parts) > 1 and len(sample) < len(members):
            nearest = sample[distance_table(vectors[members], vectors[sample]).argmin(axis=1)]
            self.groups[members] = self.groups[nearest]


def _stage(size: int) -> int:
    """Rises whenever a group has grown by 40%."""
    return int(2 * log2(size + 1))
