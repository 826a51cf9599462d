"""The three sets of items that discovery reasons about, each as parallel arrays."""

from collections import defaultdict
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from openworld.discovery.levels import ODD
from openworld.discovery.neighbours import Space


@dataclass(frozen=True, eq=False)
class Columns:
    positions: np.ndarray  # in the store

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(getattr(self, column.name)[rows] for column in fields(self)))

    def join(self, other: Self) -> Self:
        if not len(self) or not len(other):  # an empty one does not know the vectors' width
            return self if len(self) else other
        return type(self)(*(np.concatenate([getattr(self, c.name), getattr(other, c.name)]) for c in fields(self)))


@dataclass(frozen=True, eq=False)
class Pool(Columns):
    """The odd items that discovery still holds, oldest first, scored by today's model."""

    ids: np.ndarray
    times: np.ndarray
    vectors: np.ndarray
    novelty: np.ndarray
    p_values: np.ndarray
    closest: np.ndarray  # class names; "" before any class exists
    arrived_as: np.ndarray  # the verdict on arrival; "" for unknown
    labels: np.ndarray  # a person's, or ""; labelled items stay a while, so that undo can give them back to their group
    groups: np.ndarray  # 0 for none
    fringe: np.ndarray  # too doubtful to be shown with its group, but too near it to start another
    arrivals: np.ndarray  # how many items the stream had brought before each

    @cached_property
    def labelled(self) -> np.ndarray:
        return np.asarray(self.labels != "")


@dataclass(frozen=True, eq=False)
class Examples(Columns):
    """A bounded sample of each class's examples."""

    vectors: np.ndarray
    labels: np.ndarray

    @cached_property
    def space(self) -> Space:
        return Space(self.vectors)

    @cached_property
    def first_positions(self) -> dict[str, int]:
        latest_first = np.argsort(-self.positions)
        return dict(zip(self.labels[latest_first].tolist(), self.positions[latest_first].tolist(), strict=True))


@dataclass(frozen=True, eq=False)
class Recent(Columns):
    """The latest items of the stream, odd or not, as they were scored on arrival."""

    p_values: np.ndarray
    closest: np.ndarray

    @cached_property
    def fitting(self) -> np.ndarray:
        """Positions of those that were not odd."""
        return self.positions.compress(self.p_values > ODD)

    @cached_property
    def fitting_by_class(self) -> dict[str, np.ndarray]:
        found = defaultdict(list)
        for name, position in zip(self.closest[self.p_values > ODD].tolist(), self.fitting.tolist(), strict=True):
            found[name].append(position)
        return {name: np.array(positions) for name, positions in found.items()}
