"""The three sets of items that discovery reasons about, each as parallel arrays."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from openworld.discovery.neighbours import Space

WIDTH_SAMPLE = 64  # classes, and examples of each, from which the width of a class is taken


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
    p_values: np.ndarray
    closest: np.ndarray  # class names; "" before any class exists
    labelled: np.ndarray  # by a person; such items stay a while, so that undo can give them back to their group
    groups: np.ndarray  # 0 for none
    arrivals: np.ndarray  # how many items the stream had brought before each


@dataclass(frozen=True, eq=False)
class Examples(Columns):
    """A bounded sample of each class's examples."""

    vectors: np.ndarray
    labels: np.ndarray

    @cached_property
    def space(self) -> Space:
        return Space(self.vectors)

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(dict.fromkeys(self.labels.tolist()))}

    @cached_property
    def classes(self) -> np.ndarray:
        return self.number(self.labels)

    @cached_property
    def class_variance(self) -> float:
        """How wide a known class typically is; 0 while no class has the examples to tell."""
        by_class = np.split(np.argsort(self.classes, kind="stable"), np.cumsum(np.bincount(self.classes))[:-1])
        samples = [self.vectors[rows[:WIDTH_SAMPLE]] for rows in by_class[:WIDTH_SAMPLE] if len(rows) >= 5]
        return float(np.median([s.var(axis=0, ddof=1, dtype=np.float64).sum() for s in samples])) if samples else 0.0

    def number(self, names: np.ndarray) -> np.ndarray:
        """Each name's class number; a name that is no class today gets the number after the last."""
        numbers, other = self.numbers, len(self.numbers)
        return np.array([numbers.get(name, other) for name in names.tolist()], np.int64)


@dataclass(frozen=True, eq=False)
class Recent(Columns):
    """The latest items of the stream, odd or not, as they were scored on arrival."""

    p_values: np.ndarray
    closest: np.ndarray
