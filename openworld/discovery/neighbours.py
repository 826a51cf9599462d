"""Exact nearest neighbours, at any scale and offset of the vectors."""

import faiss
import numpy as np

SAMPLE = 64  # points from which the origin and the unit are taken
FARTHEST = 1e15  # units; the square of a larger coordinate would overflow


class Space:
    """Points moved to their middle, since float32 distances lose their digits far from the origin."""

    def __init__(self, points: np.ndarray) -> None:
        sample = points[:: len(points) // SAMPLE + 1]
        self._origin = np.median(sample, axis=0) if len(points) else 0
        spreads = np.abs(sample - self._origin).max(axis=1, initial=0)
        self._unit = float(np.median(spreads[spreads > 0])) if spreads.any() else 1.0
        self._points = self._moved(points)

    def nearest(self, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Squared distances and rows of each query's `count` nearest points, or of all if there are fewer."""
        count = min(count, len(self._points))
        if not count or not len(queries):
            return np.empty((len(queries), count)), np.empty((len(queries), count), np.int64)
        distances, rows = faiss.knn(self._moved(queries), self._points, count)
        return distances.astype(np.float64) * self._unit**2, rows

    def others(self, points: np.ndarray, rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The same for some of its own points, which are not their own neighbours."""
        distances, found = self.nearest(points[rows], count + 1)
        itself_last = np.argsort(found == rows[:, None], axis=1, kind="stable")[:, :-1]
        return np.take_along_axis(distances, itself_last, 1), np.take_along_axis(found, itself_last, 1)

    def _moved(self, points: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            moved: np.ndarray = np.subtract(points, self._origin, dtype=np.float32)
            moved /= self._unit
        return moved.clip(-FARTHEST, FARTHEST, out=moved)


def squared_distances(points: np.ndarray, point: np.ndarray) -> np.ndarray:
    offsets = np.subtract(points, point, dtype=np.float64)
    distances: np.ndarray = np.einsum("ij,ij->i", offsets, offsets)
    return distances
