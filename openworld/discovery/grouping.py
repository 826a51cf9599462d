"""Who belongs with whom: groups start from a ball, grow by their neighbours' votes, merge and split."""

from math import log2

import numpy as np

from openworld.discovery.neighbours import Space, squared_distances
from openworld.discovery.partition import partition
from openworld.discovery.scan import Ball
from openworld.discovery.watch import MIN_GROUP, Watch

NEIGHBOURS = 10
VOTES = 5  # of an item's neighbours, to take it into their group
CORE = 10  # the items nearest a ball's centre
REACH = 4  # standard deviations of its members' squared distances to its mean, beyond which a group takes nothing
MAX_OVERLAP = 0.3  # a ball that shares more than this with a group is that group again
MIN_LINKS = 0.2  # share of a group's links to its nearest neighbours that must lead to another, for the two to be one
RIVAL = 1
PRUNE = True
SAMPLE = 150  # latest members that stand for a large group
SPLIT_WIDTH = 1.25  # a group is split only if its variance is this many times a known class's
MERGE_WIDTH = 0.75


class Grouping:
    """Works on the pool's strange items during one step. Group 0 is no group."""

    def __init__(self, watch: Watch) -> None:
        self._watch, self._rows = watch, np.flatnonzero(watch.strange)
        self._vectors = watch.pool.vectors[self._rows]
        self._space = Space(self._vectors)
        self._before = watch.members[self._rows]
        self._groups = self._before.copy()
        shape = len(self._rows), max(0, min(NEIGHBOURS, len(self._rows) - 1))
        self._distances, self._neighbours = np.empty(shape), np.empty(shape, np.int64)
        self._searched = np.zeros(len(self._rows), bool)
        self._quiet = set(watch.quiet)
        self.merged: dict[int, int] = {}  # a group that is no more → the one that took it in
        self.last_group = watch.last_group

    def pool_groups(self) -> np.ndarray:
        groups, changed = self._watch.pool.groups.copy(), self._groups != self._before
        for gone, into in self.merged.items():
            groups[groups == gone] = into
        groups[self._rows[changed]] = self._groups[changed]
        return groups

    def welcome(self, first_row: int) -> None:
        """Lets the pool's items from that row on join the groups there are."""
        if self._groups.any():
            self._grow(np.flatnonzero(self._rows >= first_row))

    def seed(self, ball: Ball) -> None:
        """Starts a group at this ball, or gives its items to the group that is there."""
        inside = self._inside(ball)
        if len(inside) < MIN_GROUP or self._groups[inside].all():
            return
        # Where no example marks the end of a ball, it is taken whole, and split later if it is several things.
        taken = inside[:CORE] if ball.bounded else inside
        held = self._groups[taken][self._groups[taken] > 0]
        loose = taken[self._groups[taken] == 0]
        if len(held) > MAX_OVERLAP * len(taken):
            group = _commonest(held)
            loose = loose[self._in_reach(loose, self._members(group), REACH)]
            self._groups[loose[: len(loose) * (not ball.bounded)]] = group
        elif len(loose) >= MIN_GROUP:
            self._groups[loose] = self._new_group()
            self._grow(np.concatenate([inside, self._near(loose)[1].ravel()]))

    def review(self) -> None:
        """Each group that is new, or has grown by half, is tested for being another one too, and for being several."""
        ids, sizes = np.unique(self._groups[self._groups > 0], return_counts=True)
        for group, size in zip(ids.tolist(), sizes.tolist(), strict=True):
            departed = self._watch.records[group].departed if group in self._watch.records else 0
            before = int((self._before == group).sum())
            if group not in self.merged and _stage(size + departed) > _stage(before + departed):
                self._split(self._merge(group))

    def proven(self, balls: list[Ball]) -> list[int]:
        """The groups, not yet heard of, that these balls vouch for."""
        proven: list[int] = []
        for ball in balls:
            inside = self._inside(ball)
            core = self._groups[inside[:CORE]]
            group = _commonest(core) if len(inside) >= MIN_GROUP else 0
            if group and group not in (*self._quiet, *proven) and 2 * (core == group).sum() > len(core):
                heard_of = np.isin(self._groups[inside], [*self._quiet, *proven])
                if not ball.bounded or heard_of.mean() <= MAX_OVERLAP:
                    proven.append(group)
                    if ball.bounded and PRUNE:  # what it gathered on thinner evidence is let go
                        self._groups[np.setdiff1d(self._members(group), inside)] = 0
        return proven

    def _inside(self, ball: Ball) -> np.ndarray:
        """Its strange items, less those beyond a wide gap."""
        inside = np.searchsorted(self._rows, ball.rows[self._watch.strange[ball.rows]])
        return inside[self._in_reach(inside, inside[:CORE], 3 * REACH)] if len(inside) else inside

    def _members(self, group: int) -> np.ndarray:
        return np.flatnonzero(self._groups == group)

    def _new_group(self) -> int:
        self.last_group += 1
        return self.last_group

    def _near(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        new = np.unique(items[~self._searched[items]])
        if len(new):
            self._distances[new], self._neighbours[new] = self._space.others(self._vectors, new, NEIGHBOURS)
            self._searched[new] = True
        return self._distances[items], self._neighbours[items]

    def _grow(self, candidates: np.ndarray) -> None:
        while len(candidates := np.unique(candidates[self._groups[candidates] == 0])):
            distances, neighbours = self._near(candidates)
            ballots = self._groups[neighbours]
            votes = ((ballots[:, :, None] == ballots[:, None, :]) & (ballots[:, :, None] > 0)).sum(axis=2)
            chosen = np.take_along_axis(ballots, votes.argmax(axis=1)[:, None], 1)[:, 0]
            elected = votes.max(axis=1) >= VOTES
            for group in np.unique(chosen[elected]):
                asking = elected & (chosen == group)
                elected[asking] = self._in_reach(candidates[asking], self._members(group), REACH)
            if len(self._watch.examples):  # and it must be nearer to the group than to the known classes
                to_group = np.sort(np.where(ballots == chosen[:, None], distances, np.inf)[elected], axis=1)[:, 1:2]
                to_examples = self._watch.examples.space.nearest(self._vectors[candidates[elected]], RIVAL)[0][:, -1:]
                elected[elected] = (to_group <= to_examples).all(axis=1)
            if not elected.any():
                return
            self._groups[candidates[elected]] = chosen[elected]
            candidates = np.concatenate([candidates[votes.max(axis=1) < VOTES], neighbours[elected].ravel()])

    def _in_reach(self, items: np.ndarray, members: np.ndarray, reach: float) -> np.ndarray:
        vectors = self._vectors[members[-SAMPLE:]]
        mean = vectors.mean(axis=0, dtype=np.float64)
        spread = squared_distances(vectors, mean) * (len(vectors) + 1) / max(len(vectors) - 1, 1)  # as if left out
        return np.asarray(squared_distances(self._vectors[items], mean) <= spread.mean() + reach * spread.std())

    def _merge(self, group: int) -> int:
        """Returns the id that lives on: the one that a person has heard of, or else the older."""
        while other := self._same_as(group):
            group, gone = sorted((group, other), key=lambda each: (each not in self._quiet, each))
            self._groups[self._groups == gone] = self.merged[gone] = group
        return group

    def _same_as(self, group: int) -> int:
        ours, dismissed = self._members(group)[-SAMPLE:], self._watch.dismissed
        across = self._groups[self._near(ours)[1][:, :VOTES]]
        others, links = np.unique(across[(across > 0) & (across != group)], return_counts=True)
        for other in others[np.argsort(-links, kind="stable")][: (links >= MIN_LINKS * across.size).sum()].tolist():
            if {group, other} <= self._quiet and {group, other} & dismissed:
                continue  # a dismissal must not spread to a group that has an alert of its own
            both = np.concatenate([ours, self._members(other)[-SAMPLE:]])
            if len(partition(self._vectors[both], MERGE_WIDTH * self._watch.examples.class_variance)) == 1:
                return int(other)
        return 0

    def _split(self, group: int) -> None:
        if group not in self._watch.dismissed:
            members = self._members(group)[-8 * SAMPLE :]
            for part in partition(self._vectors[members], SPLIT_WIDTH * self._watch.examples.class_variance)[1:]:
                self._groups[members[part]] = self._new_group() if len(part) >= MIN_GROUP else 0


def _stage(size: int) -> int:
    return int(2 * log2(size + 1))


def _commonest(groups: np.ndarray) -> int:
    ids, counts = np.unique(groups, return_counts=True)
    return int(ids[counts.argmax()])
