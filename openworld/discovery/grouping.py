"""Who belongs with whom: groups grow by their neighbours' votes, merge when they are one, and split when not."""

from collections.abc import Iterable
from math import log2

import numpy as np

from openworld.discovery.levels import BEYOND, FAR
from openworld.discovery.neighbours import distance_table, squared_distances
from openworld.discovery.partition import partition
from openworld.discovery.points import NEIGHBOURS, NEVER, Points
from openworld.discovery.state import MIN_GROUP

VOTES = 4  # of an item's neighbours, to take it into their group; it is shown there when they are unanimous
PLAIN_VOTES = 3  # enough for both, when the item is plainly no known class's
# Standard deviations of its members' squared distances to its mean, beyond which a group takes nothing.
REACH = 4
WELCOME_REACH = 2  # for a new item that may be known; a search for each is most of the cost of a fast stream
# The share of a group's links to its nearest neighbours that must lead to another, for the two to be one. It is high
# near the known classes, where look-alikes touch without a valley between them.
MIN_LINKS, PLAIN_MIN_LINKS = 0.25, 0.05
SAMPLE = 150  # latest members that stand for a large group
SEARCHED = 48  # members whose neighbours a review looks up
SPLIT_SAMPLE = 1200  # the time to split grows with the square of these
SPLIT_WIDTH = 1.25  # a group is split only if its variance is this many times a known class's
MERGE_WIDTH = 0.75  # two groups that together are this narrow are one, even with a valley between them
CLUMPS_WIDTH = 0.6  # and this narrow, even without a link
NOISE_WIDTH = 4  # a group this many times as wide as a known class may be mere noise
NOISE_GAP = 3  # variances between the means of two such, squared, within which they are the same noise
REVIEW_EVERY = 512  # items; a smaller group is reviewed whenever it has grown by half


class Grouping:
    """The group of each point of the terrain, during one step. Group 0 is no group."""

    def __init__(self, terrain: Points) -> None:
        self.terrain, self._state = terrain, terrain.state
        self._before = terrain.padded(self._state.assigned, 0)
        self.groups, self.fringe = self._before.copy(), terrain.padded(self._state.pool.fringe, False)
        self.reported = set(self._state.reported)
        self.wide: set[int] = set()  # made in this step from a whole region
        self.merged: dict[int, int] = {}  # a group that is no more → the one that took it in
        self.last_group = self._state.last_group
        self._reviewed = dict(zip(*np.unique(self._before, return_counts=True), strict=True))

    def pool_columns(self) -> tuple[np.ndarray, np.ndarray]:
        rows, pool = self.terrain.rows, self._state.pool
        groups, fringe, changed = pool.groups.copy(), pool.fringe.copy(), np.flatnonzero(self.groups != self._before)
        for gone, into in self.merged.items():
            groups[groups == gone] = into
        groups[rows[changed]], fringe[rows] = self.groups[changed], self.fringe[: len(rows)]
        return groups, fringe

    def heard_of(self, points: np.ndarray) -> np.ndarray:
        """Each point's group if a person has heard of that, and otherwise 0."""
        groups = self.groups[points]
        return np.where(np.isin(groups, [*self.reported]), groups, 0)

    def of(self, group: int) -> np.ndarray:
        return np.flatnonzero(self.groups == group)

    def new_group(self) -> int:
        self.last_group += 1
        return self.last_group

    def claim(self, items: np.ndarray, group: int, *, sure: bool = False) -> None:
        """Those whose neighbours are all in the group too are shown with it, and the rest are its fringe."""
        self.groups[items] = group
        self.fringe[items] = False if sure else self._doubtful(items, self.terrain.near(items))

    def invite(self, items: np.ndarray, group: int) -> None:
        """Claims those that lie within its reach."""
        if len(items):
            self.claim(items[self._in_reach(items, [group])[:, 0]], group)

    def welcome(self) -> None:
        """Lets this step's items join the groups there are."""
        groups, new = np.unique(self.groups[self.groups > 0]), self.terrain.new
        if len(groups):
            self._take_twins()
            new = new[self.groups[new] == 0]
            new = new[self._in_reach(new, groups, WELCOME_REACH).any(axis=1)]
            self._elect(new, self.terrain.near_before(new))

    def grow(self, group: int) -> None:
        """Takes in the items around a group, and then the items around those."""
        loose = np.flatnonzero((self.groups == 0) & (self.terrain.arrivals != NEVER))
        loose = loose[self._in_reach(loose, [group])[:, 0]]
        while len(loose) and (elected := self._elect(loose, self.terrain.near(loose))).any():
            loose = loose[~elected]
        self._take_twins()

    def review(self) -> None:
        """Each group that is new, or has grown much, is tested for being another one too, and for being several."""
        for group, size in zip(*np.unique(self.groups[self.groups > 0], return_counts=True), strict=True):
            departed = self._state.records[group].departed if group in self._state.records else 0
            if group not in self.merged and _stage(size + departed) > _stage(self._reviewed.get(group, 0) + departed):
                group = self._merge(int(group))
                self._split(group)
                members = self.of(group)
                fringe = members[self.fringe[members]][-SEARCHED:]
                self.claim(fringe, group)
                self._reviewed[group] = len(members)

    def _split(self, group: int) -> None:
        """The largest part keeps the id."""
        if group in self._state.dismissed:
            return
        members = self.of(group)
        sample = members[:: len(members) // SPLIT_SAMPLE + 1]
        parts = partition(self.terrain.vectors[sample], SPLIT_WIDTH * self._state.reference.class_variance)
        for part in parts[1:]:
            self.groups[sample[part]] = offshoot = self.new_group() if len(part) >= MIN_GROUP else 0
            self._reviewed[offshoot] = len(part)
        rest = np.setdiff1d(members, sample)
        if len(parts) > 1 and len(rest):
            nearest = distance_table(self.terrain.vectors[rest], self.terrain.vectors[sample]).argmin(axis=1)
            self.groups[rest] = self.groups[sample[nearest]]

    def _elect(self, items: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
        ballots = self.groups[neighbours]
        if not ballots.any():
            return np.zeros(len(items), bool)
        votes = ((ballots[:, :, None] == ballots[:, None, :]) & (ballots[:, :, None] > 0)).sum(axis=2)
        chosen = np.take_along_axis(ballots, votes.argmax(axis=1)[:, None], 1)[:, 0]
        elected = votes.max(axis=1) >= np.where(self._plain(items), PLAIN_VOTES, VOTES)
        groups, columns = np.unique(chosen[elected], return_inverse=True)
        elected[elected] = self._in_reach(items[elected], groups)[np.arange(len(columns)), columns]
        self.groups[items[elected]] = chosen[elected]
        self.fringe[items[elected]] = self._doubtful(items[elected], neighbours[elected])
        return np.asarray(elected)

    def _doubtful(self, items: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
        agreeing = (self.groups[neighbours] == self.groups[items, None]).sum(axis=1)
        return np.asarray(agreeing < np.where(self._plain(items), PLAIN_VOTES, NEIGHBOURS))

    def _plain(self, items: np.ndarray) -> np.ndarray:
        return np.asarray(self.terrain.p_values[items] <= BEYOND)

    def _take_twins(self) -> None:
        twins = self.terrain.twins
        grouped = np.flatnonzero(self.groups)
        original = np.full(len(twins), -1)
        original[twins[grouped]] = grouped
        copies = np.flatnonzero((self.groups == 0) & (original[twins] >= 0) & (self.terrain.arrivals != NEVER))
        self.groups[copies] = self.groups[original[twins[copies]]]
        self.fringe[copies] = self.fringe[original[twins[copies]]]

    def _in_reach(self, items: np.ndarray, groups: Iterable[int], reach: float = REACH) -> np.ndarray:
        """For each item and group."""
        shapes = [self._shape(group) for group in groups]
        if not shapes:
            return np.zeros((len(items), 0), bool)
        distances = distance_table(self.terrain.vectors[items], np.array([mean for mean, _ in shapes]))
        usual, deviation = np.array([(spread.mean(), spread.std()) for _, spread in shapes]).T
        return np.asarray(distances <= usual + np.where(self._plain(items), REACH, reach)[:, None] * deviation)

    def _merge(self, group: int) -> int:
        """Returns the id that lives on: the one that a person has heard of, or else the older."""
        while other := self._same_as(group):
            group, gone = sorted((group, other), key=lambda each: (each not in self.reported, each))
            self.groups[self.groups == gone] = self.merged[gone] = group
        return group

    def _same_as(self, group: int) -> int:
        ours = self.of(group)[-SAMPLE:]
        across = self.groups[self.terrain.near(ours[-SEARCHED:])]
        others, links = np.unique(across[(across > 0) & (across != group)], return_counts=True)
        needed = across.size * (PLAIN_MIN_LINKS if self._plain(ours).mean() > 0.5 else MIN_LINKS)
        for other in others[np.argsort(-links, kind="stable")][: min(2, (links >= needed).sum())]:
            if not self._may_merge(group, int(other)):
                continue
            both = self.terrain.vectors[np.concatenate([ours, self.of(other)[-SAMPLE:]])]
            if len(partition(both, MERGE_WIDTH * self._state.reference.class_variance)) == 1:
                return int(other)
        return self._same_by_width(group)

    def _same_by_width(self, group: int) -> int:
        """Far from the examples, two groups may be one without a link between them.

        Clumps of paraphrases are together narrower than a class. Patches of noise are each far wider, and overlap.
        """
        usual, (mean, spread) = self._state.reference.class_variance, self._shape(group)
        if not usual or np.median(self.terrain.p_values[self.of(group)]) > FAR:
            return 0
        for other in np.intersect1d(self.groups, [*self.reported - {group}]).tolist():
            other_mean, other_spread = self._shape(other)
            gap, widths = squared_distances(mean, other_mean), np.array([spread.mean(), other_spread.mean()])
            clumps = widths.mean() + gap / 4 <= CLUMPS_WIDTH * usual
            noise = widths.min() > max(NOISE_WIDTH * usual, gap / NOISE_GAP)
            if (clumps or noise) and self._may_merge(group, other):
                return int(other)
        return 0

    def _may_merge(self, *pair: int) -> bool:
        """A dismissal must not spread to a group that has an alert of its own."""
        return not self.reported.issuperset(pair) or self._state.dismissed.isdisjoint(pair)

    def _shape(self, group: int) -> tuple[np.ndarray, np.ndarray]:
        """Its mean, and its members' squared distances to that as if each were left out."""
        vectors = self.terrain.vectors[self.of(group)[-SAMPLE:]]
        mean = vectors.mean(axis=0, dtype=np.float64)
        return mean, (len(vectors) + 1) / max(len(vectors) - 1, 1) * squared_distances(vectors, mean)


def _stage(size: int) -> int:
    return int(2 * log2(min(size, REVIEW_EVERY) + 1)) + size // REVIEW_EVERY
