"""The points that one step of discovery works on: the pool's live items, followed by the odd examples."""

from functools import cached_property

import numpy as np

from openworld.discovery.neighbours import Space
from openworld.discovery.state import DiscoveryState

NEIGHBOURS = 5
NEVER = -1  # when an example arrived


class Points:
    def __init__(self, state: DiscoveryState, first_new_row: int) -> None:
        pool, odd = state.pool, state.reference.odd
        self.state, self.rows = state, np.flatnonzero(state.unexplained)
        self.new = np.flatnonzero(self.rows >= first_new_row)
        self.vectors = np.empty((len(self.rows) + len(odd.labels), pool.vectors.shape[1]), np.float32)
        np.take(pool.vectors, self.rows, axis=0, out=self.vectors[: len(self.rows)], mode="clip")
        self.vectors[len(self.rows) :] = odd.vectors.reshape(-1, pool.vectors.shape[1])
        self.p_values = np.concatenate([pool.p_values[self.rows], odd.p_values])
        self.arrivals = self.padded(pool.arrivals, NEVER)
        self.space = Space(self.vectors)
        self._neighbours = np.full((len(self.vectors), min(NEIGHBOURS, len(self.vectors) - 1)), -1)

    def padded(self, column: np.ndarray, for_examples: int) -> np.ndarray:
        """A column of the pool, with an entry for each point."""
        return np.pad(column[self.rows], (0, len(self.vectors) - len(self.rows)), constant_values=for_examples)

    def near(self, points: np.ndarray) -> np.ndarray:
        unsearched = np.unique(points[(self._neighbours[points] < 0).any(axis=1)])
        self._neighbours[unsearched] = self.space.others(self.vectors, unsearched, NEIGHBOURS)[1]
        return np.asarray(self._neighbours[points])

    def near_before(self, points: np.ndarray) -> np.ndarray:
        """Among the points that were there before this step."""
        return self.space.nearest(self.vectors[points], NEIGHBOURS, slice(self.new[0], self.new[-1] + 1))[1]

    @cached_property
    def classes(self) -> np.ndarray:
        known = self.state.reference
        return np.concatenate([known.number(self.state.pool.closest[self.rows]), known.classes])

    @cached_property
    def twins(self) -> np.ndarray:
        return self.space.twins()
