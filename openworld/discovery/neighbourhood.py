"""Each example's nearest others, kept up to date without comparing all pairs again."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from openworld.discovery.columns import Examples
from openworld.discovery.neighbours import Space

VOTERS = 10  # enough for a vote, and few enough to stay within a small class
SLACK = 1.01  # so that rounding cannot hide an added example that ties with the farthest neighbour


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    examples: Examples
    rows: np.ndarray  # each example's neighbours, nearest first
    reach: np.ndarray  # the squared distance to the last of them

    @classmethod
    def of(cls, examples: Examples) -> Self:
        return cls(examples, *_search(examples, np.arange(len(examples))))

    @cached_property
    def labels(self) -> np.ndarray:
        return np.asarray(self.examples.labels[self.rows])

    def updated(self, examples: Examples) -> Self:
        """For vectors from the same encoder. It searches again only where a neighbour has come or gone."""
        if examples is self.examples:
            return self
        _, before, now = np.intersect1d(self.examples.positions, examples.positions, return_indices=True)
        if len(now) <= VOTERS:
            return self.of(examples)
        moved_to = np.full(len(self.examples), -1)
        moved_to[before] = now
        rows, reach = np.full((len(examples), VOTERS), -1), np.zeros(len(examples))
        kept = self.rows[before]
        rows[now], reach[now] = moved_to[kept], self.reach[before]
        stale, added = (rows < 0).any(axis=1), np.delete(examples.vectors, now, axis=0)
        if len(added):
            distances, _ = Space(added).nearest(examples.vectors, 1)
            stale |= distances[:, 0] <= SLACK * reach
        rows[stale], reach[stale] = _search(examples, np.flatnonzero(stale))
        return type(self)(examples, rows, reach)


def _search(examples: Examples, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distances, found = examples.space.others(examples.vectors, rows, VOTERS)
    return found, distances.max(axis=1, initial=0)
