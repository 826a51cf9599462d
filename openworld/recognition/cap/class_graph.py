"""Each class's nearest classes, by their means. Exact, and updated only where a change can matter."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Self

import numpy as np

from openworld.recognition.algebra import batches, squared_distances, squared_norms
from openworld.recognition.sample import ClassSample

NEIGHBOURS = 24  # enough to see past a family of look-alikes
MANY, NEAR_HOME = 2000, 8  # among more classes than that, a small one is a negative only in the blocks of this many
_DISTANCES_AT_ONCE = 4_000_000  # 32 MB


@dataclass(frozen=True, eq=False)
class ClassGraph:
    classes: Sequence[ClassSample]
    sizes: np.ndarray
    means: np.ndarray
    nearest: np.ndarray  # class numbers, nearest first
    distances: np.ndarray
    touched: np.ndarray  # the classes whose neighbours, or whose neighbours they are, may differ from before

    @classmethod
    def of(cls, classes: Sequence[ClassSample], before: ClassGraph | None) -> Self:
        count = min(NEIGHBOURS, len(classes) - 1)
        if before is None or before.nearest.shape[1] != count or (len(classes) > MANY) != (len(before.classes) > MANY):
            means = np.stack([one.mean for one in classes])
            sizes = np.array([*map(len, classes)])
            return cls(classes, sizes, means, *_search(means, np.arange(len(means)), count), np.ones(len(means), bool))

        numbers = dict(zip(before.classes, range(len(before.classes)), strict=True))
        was = np.fromiter(map(numbers.get, classes, repeat(-1)), int)
        fresh, kept = np.flatnonzero(was < 0), np.flatnonzero(was >= 0)
        now = np.full(len(numbers), -1)
        now[was[kept]] = kept
        held = before.sizes, before.means, before.nearest, before.distances
        sizes, means, nearest, distances = (array.take(was, axis=0) for array in held)
        nearest = now.take(nearest)
        for number in fresh.tolist():
            means[number], sizes[number] = classes[number].mean, len(classes[number])

        stale = was < 0
        stale[np.flatnonzero(nearest < 0) // count] = True
        for rows in _batches(fresh, len(means)):
            stale |= squared_distances(means[rows], means).min(axis=0) <= distances[:, -1]
        nearest[stale], distances[stale] = _search(means, np.flatnonzero(stale), count)

        were_stale = np.ones(len(numbers), bool)
        were_stale[was[~stale]] = False
        were_close = now[before.nearest[were_stale, :NEAR_HOME]]
        touched = stale.copy()
        touched[nearest[stale, :NEAR_HOME]] = touched[were_close[were_close >= 0]] = True
        return cls(classes, sizes, means, nearest, distances, touched)


def _search(means: np.ndarray, numbers: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    nearest, distances = np.empty((len(numbers), count), int), np.empty((len(numbers), count))
    for places in _batches(np.arange(len(numbers)), max(len(means), count * means.shape[1])):
        rows = numbers[places]
        rough = squared_distances(means[rows], means)
        rough[np.arange(len(rows)), rows] = np.inf
        found = np.argpartition(rough, count)[:, :count]
        # A matrix product rounds by its batch, and the order of neighbours must not.
        exact = squared_norms(means[found] - means[rows, None])
        order = np.lexsort((found, exact))
        nearest[places], distances[places] = np.take_along_axis(found, order, 1), np.take_along_axis(exact, order, 1)
    return nearest, distances


def _batches(rows: np.ndarray, width: int) -> list[np.ndarray]:
    return batches(rows, max(1, _DISTANCES_AT_ONCE // width))
