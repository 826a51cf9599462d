"""The points that one step of discovery works on: the pool's unexplained items, followed by the odd examples."""

from functools import cached_property

import numpy as np

from openworld.discovery.levels import STRANGE
from openworld.discovery.neighbours import NEIGHBOURS, Space
from openworld.discovery.state import DiscoveryState

EXAMPLE = -1  # stands for an example's arrival, which is before any item's


class Points:
    """A point is a row of these arrays. `rows` has the items' rows of the pool, and `new` this step's points."""

    def __init__(self, state: DiscoveryState, first_new_row: int) -> None:
        pool, odd, width = state.pool, state.reference.odd, state.pool.vectors.shape[1]
        self.state, self.rows = state, np.flatnonzero(state.unexplained)
        self.new = np.flatnonzero(self.rows >= first_new_row)
        self.vectors = np.empty((len(self.rows) + len(odd.labels), width), np.float32)
        np.take(pool.vectors, self.rows, axis=0, out=self.vectors[: len(self.rows)], mode="clip")
        self.vectors[len(self.rows) :] = odd.vectors.reshape(-1, width)
        self.p_values = np.concatenate([pool.p_values[self.rows], odd.p_values])
        self.arrivals = self.padded(pool.arrivals, EXAMPLE)
        self.is_item = self.arrivals != EXAMPLE
        self.is_strange = self.p_values <= max(STRANGE, state.false_alarm_rate)
        self.space = Space(self.vectors)
        self._neighbours = np.full((len(self.vectors), min(NEIGHBOURS, len(self.vectors) - 1)), -1)

    def padded(self, column: np.ndarray, for_examples: int) -> np.ndarray:
        """A column of the pool, with an entry for each point."""
        return np.pad(column[self.rows], (0, len(self.vectors) - len(self.rows)), constant_values=for_examples)

    def neighbours(self, points: np.ndarray) -> np.ndarray:
        """Each point's nearest others. A point is searched for once, when it is first needed."""
        unsearched = points[(self._neighbours[points] < 0).any(axis=1)]
        if len(unsearched):
            self._neighbours[unsearched] = self.space.others(self.vectors, unsearched, NEIGHBOURS)[1]
        return np.asarray(self._neighbours[points])

    def earlier_neighbours(self, points: np.ndarray) -> np.ndarray:
        """The same among the points that were there before this step."""
        return self.space.nearest(self.vectors[points], NEIGHBOURS, slice(self.new[0], self.new[-1] + 1))[1]

    @cached_property
    def classes(self) -> np.ndarray:
        """The number of each item's closest class, and of each example's own."""
        reference = self.state.reference
        return np.concatenate([reference.number(self.state.pool.closest[self.rows]), reference.classes])

    @cached_property
    def originals(self) -> np.ndarray:
        return self.space.originals()
