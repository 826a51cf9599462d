"""A FAISS index of class means, which says whose models are worth evaluating for an item."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import faiss
import numpy as np

from openworld.recognition.algebra import batches, centre_of, side_by_side, squared_norms, unit_of
from openworld.recognition.sample import owners_of

EXACT_UP_TO = 2000  # classes; beyond, only the means of the nearest blocks are searched, if that loses few items
PROBES, FOUND_SHARE = 500, 0.99  # so many examples tell how many blocks it takes to find that share of classes
SAFETY = 2  # times as many blocks are searched
WORTHWHILE_SHARE = 0.1  # of all blocks; to search more, one matrix product over all means is faster
_VALUES_AT_ONCE = 2**18  # few enough to stay in the processor's cache, and enough for FAISS to use a matrix product
_FARTHEST = 1e15  # units; an item beyond is pulled in, so that its products stay finite


class Means(NamedTuple):
    """Neighbouring classes, with a row or an entry for each."""

    means: np.ndarray
    slack: np.ndarray  # how much farther than the nearest mean its own can be from its items, in squared distance
    examples: np.ndarray


class Router:
    """Ranks by closeness, x·μ − ‖μ‖²/2: it orders as distance does, and still tells means apart for a far item."""

    def __init__(self, blocks: Sequence[Means]) -> None:
        """Classes are numbered through all blocks."""
        means = np.concatenate([block.means for block in blocks], dtype=np.float32)
        means *= 0.5  # the difference of two halves cannot overflow
        self._half_centre = centre_of(means)
        means -= self._half_centre
        self._half_unit = unit_of(means)
        means /= self._half_unit
        slack = np.concatenate([block.slack for block in blocks]) / (2 * self._half_unit) ** 2
        rows = _with_bias(means, np.minimum(slack, _FARTHEST))
        inverted = self._inverted(blocks, rows) if len(rows) > EXACT_UP_TO and len(blocks) > 1 else None
        self._index: Any = inverted or _exact(rows)

    def nearest(self, vectors: np.ndarray, count: int, *, with_slack: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Closeness and class numbers, nearest first. Where the search found fewer than `count`, numbers are -1."""
        count = min(count, self._index.ntotal)
        if len(vectors) <= 1:  # FAISS starts no threads for one
            return self._index.search(self._items(vectors, with_slack), count)  # type: ignore[no-any-return]

        def search(batch: np.ndarray) -> Any:
            # FAISS's threads would go on spinning while numpy's want the cores. The setting is this thread's alone.
            threads = faiss.omp_get_max_threads()
            faiss.omp_set_num_threads(1)
            try:
                return self._index.search(self._items(batch, with_slack), count)
            finally:
                faiss.omp_set_num_threads(threads)

        found = side_by_side(search, batches(vectors, _VALUES_AT_ONCE // vectors.shape[1] + 1))
        closeness, numbers = map(np.concatenate, zip(*found, strict=True))
        return closeness, numbers

    def _items(self, vectors: np.ndarray, with_slack: bool) -> np.ndarray:
        items = np.empty((len(vectors), vectors.shape[1] + 2), np.float32)
        items[:, -2], items[:, -1] = 1, with_slack
        points = vectors * 0.5
        points -= self._half_centre
        points /= self._half_unit
        np.minimum(np.maximum(points, -_FARTHEST, out=points), _FARTHEST, out=items[:, :-2])
        return items

    def _inverted(self, blocks: Sequence[Means], rows: np.ndarray) -> Any:
        """One inverted list per block; None when the classes have too little structure for that to pay."""
        sizes = [len(block.means) for block in blocks]
        lists, starts = owners_of(sizes).astype(np.int64), np.cumsum([0, *sizes[:-1]])
        sums = np.add.reduceat(rows, starts)[:, :-2]
        centres = _with_bias(sums / np.c_[sizes], 2 * np.maximum.reduceat(rows[:, -1], starts))

        step = len(rows) // PROBES
        places = zip(lists[::step].tolist(), (np.arange(len(rows)) - starts[lists])[::step].tolist(), strict=True)
        probes = np.array([blocks[block].examples[place] for block, place in places])
        closeness = self._items(probes, False) @ centres.T
        ranks = (closeness >= np.take_along_axis(closeness, lists[::step, None], 1)).sum(axis=1)
        searched = SAFETY * int(np.sort(ranks)[int(FOUND_SHARE * len(ranks))])
        if searched > WORTHWHILE_SHARE * len(blocks):
            return None
        index = faiss.IndexIVFFlat(_exact(centres), rows.shape[1], len(blocks), faiss.METRIC_INNER_PRODUCT)
        index.add_core(len(rows), faiss.swig_ptr(rows), None, faiss.swig_ptr(lists))
        index.nprobe = searched
        return index


def _exact(rows: np.ndarray) -> Any:
    index = faiss.IndexFlatIP(rows.shape[1])
    index.add(rows)
    return index


def _with_bias(points: np.ndarray, slack: np.ndarray) -> np.ndarray:
    return np.concatenate([points, squared_norms(points)[:, None] / -2, slack[:, None] / 2], axis=1, dtype=np.float32)
