"""The rows of one solve: all of some classes, its members, and then negatives from the classes around them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from openworld.recognition.algebra import squared_norms
from openworld.recognition.cap import ageing
from openworld.recognition.sample import ClassSample, owners_of

FULL_ROWS = 700  # negatives fill a block up to this. A larger one takes as many as it has rows, up to this again


class Negatives(NamedTuple):
    """Rows of a neighbouring class, which teach the members where they end."""

    source: ClassSample
    rows: np.ndarray


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Classes are numbered through the members and then the negatives' sources."""

    members: tuple[ClassSample, ...]
    negatives: tuple[Negatives, ...]

    @classmethod
    def with_hard_negatives(cls, members: tuple[ClassSample, ...], around: Sequence[ClassSample]) -> Self:
        """The rows that a member's mean draws most. Items like them are routed here, and must be sent on."""
        if not around:
            return cls(members, ())
        own, means = sum(map(len, members)), np.stack([one.mean for one in members])
        wanted = max(FULL_ROWS - own, min(own, FULL_ROWS))
        sizes = np.array([*map(len, around)])
        chosen = np.ones(sizes.sum(), bool)
        if len(chosen) > wanted:
            margins = np.concatenate([_margins(one, means) for one in around])
            hardest = np.argsort(margins, kind="stable")
            chosen[hardest[wanted:]] = False
        rows = map(np.flatnonzero, np.split(chosen, sizes.cumsum()[:-1]))
        return cls(members, tuple(one for one in map(Negatives, around, rows, strict=True) if len(one.rows)))

    def same_solve(self, other: TrainingSet) -> bool:
        alike = self.members == other.members and self.names == other.names
        return alike and np.array_equal(self.sizes, other.sizes) and np.array_equal(self.identities, other.identities)

    @cached_property
    def names(self) -> list[str]:
        return [one.name for one in self._classes]

    @property
    def vectors(self) -> np.ndarray:
        """A fresh copy: the classes hold them already."""
        return self._column("vectors")

    @property
    def keys(self) -> np.ndarray:
        return self._column("keys")

    @cached_property
    def own(self) -> int:
        return sum(map(len, self.members))

    @cached_property
    def owners(self) -> np.ndarray:
        return owners_of([*map(len, self.members), *(len(one.rows) for one in self.negatives)])

    @cached_property
    def starts(self) -> np.ndarray:
        """Each member's first row, and then the first negative."""
        return np.cumsum([0, *map(len, self.members if self.negatives else self.members[:-1])])

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.array([one.rough_size for one in self._classes])

    @cached_property
    def usual_size(self) -> float:
        return float(np.median(self.sizes[self.owners]))

    @property
    def targets(self) -> np.ndarray:
        return np.eye(len(self._classes), dtype=np.float32).take(self.owners, axis=0)

    @cached_property
    def ticks(self) -> np.ndarray:
        return ageing.clock(self._column("times"))

    @cached_property
    def identities(self) -> np.ndarray:
        """Equal for two rows only if vector, time and class number are."""
        return np.asarray(self.keys ^ self._column("times").view(np.uint64) ^ self.owners.astype(np.uint64))

    def highest_by_member(self, values: np.ndarray) -> np.ndarray:
        """From a column for each row to one for each member, and one for all negatives if there are any."""
        return np.asarray(np.maximum.reduceat(values, self.starts, axis=1))

    def _column(self, name: str) -> np.ndarray:
        own = [getattr(one.rows, name) for one in self.members]
        return np.concatenate([*own, *(getattr(one.rows, name)[at] for one, at in self.negatives)])

    @cached_property
    def _classes(self) -> tuple[ClassSample, ...]:
        return (*self.members, *(one.source for one in self.negatives))


def _margins(sample: ClassSample, means: np.ndarray) -> np.ndarray:
    """How much nearer each row is to its own mean than to the nearest of these, in squared distance."""
    ways = means - sample.mean
    products = (sample.rows.vectors - sample.mean) @ ways.T
    return np.asarray((squared_norms(ways) - 2 * products).min(axis=1))
