"""The known classes as discovery sees them. Examples that are odd when left out show where odd items belong."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from openworld.discovery.columns import Examples
from openworld.discovery.neighbours import NEIGHBOURS, SAMPLE, Space
from openworld.recognition import OddExamples

COPY = 0.02  # of the usual squared distance between neighbouring odd examples; items this close are one item again


@dataclass(frozen=True, eq=False)
class Reference:
    """Lazy, since a run of labels makes many models that discovery never uses."""

    find_odd: Callable[[], OddExamples]
    examples: Examples

    @cached_property
    def odd(self) -> OddExamples:
        return self.find_odd()

    @cached_property
    def sizes(self) -> np.ndarray:
        """By class number. The last stands for names that are no class today."""
        return np.array([*(size or 1 for size in self.odd.sizes.values()), np.inf])

    @cached_property
    def classes(self) -> np.ndarray:
        return self.number(self.odd.labels)

    def number(self, names: np.ndarray) -> np.ndarray:
        numbers, other = self._numbers, len(self._numbers)
        return np.array([numbers.get(name, other) for name in names.tolist()], np.int64)

    @cached_property
    def copy_distance(self) -> float:
        vectors = self.odd.vectors
        if len(vectors) < 2:
            return 0.0
        sample = np.arange(0, len(vectors), len(vectors) // SAMPLE + 1)
        return COPY * float(np.median(Space(vectors).others(vectors, sample, 1)[0]))

    @cached_property
    def means(self) -> np.ndarray:
        return np.array([sample.mean(axis=0, dtype=np.float64) for sample in self._samples])

    @cached_property
    def class_variance(self) -> float:
        """How wide a known class typically is; 0 while no class has the examples to tell."""
        variances = [sample.var(axis=0, ddof=1, dtype=np.float64).sum() for sample in self._samples[:SAMPLE]]
        return float(np.median(variances)) if variances else 0.0

    @cached_property
    def _samples(self) -> list[np.ndarray]:
        """Some examples of each class that has enough to show its shape."""
        classes, vectors = self.number(self.examples.labels), self.examples.vectors
        by_class = np.split(np.argsort(classes, kind="stable"), np.cumsum(np.bincount(classes))[:-1])
        return [vectors[rows[:SAMPLE]] for rows in by_class if len(rows) >= NEIGHBOURS]

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.odd.sizes)}
