"""Each example's nearest others, kept up to date without comparing all pairs again."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from openworld.discovery.columns import Examples
from openworld.discovery.neighbours import Space

NEIGHBOURS = 10  # enough for a vote, and few enough to stay within a small class
LANDMARKS = 16  # other examples that lend their scale to a search among the added ones, which may be just one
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
        if len(now) <= NEIGHBOURS:
            return self.of(examples)
        moved_to = np.full(len(self.examples), -1)
        moved_to[before] = now
        rows, reach = np.full((len(examples), NEIGHBOURS), -1), np.zeros(len(examples))
        rows[now], reach[now] = moved_to[self.rows[before]], self.reach[before]
        stale = (rows < 0).any(axis=1)
        if len(now) < len(examples):
            stale |= _distances_to(examples, np.delete(np.arange(len(examples)), now)) <= SLACK * reach
        rows[stale], reach[stale] = _search(examples, np.flatnonzero(stale))
        return type(self)(examples, rows, reach)


def _search(examples: Examples, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distances, found = examples.space.others(examples.vectors, rows, NEIGHBOURS)
    return found, distances.max(axis=1, initial=0)


def _distances_to(examples: Examples, added: np.ndarray) -> np.ndarray:
    """Squared, from each example to the nearest of the added ones."""
    landmarks = examples.vectors[:: len(examples) // LANDMARKS + 1]
    space = Space(np.concatenate([landmarks, examples.vectors[added]]))
    return space.nearest(examples.vectors, 1, hidden=slice(len(landmarks)))[0][:, 0]
