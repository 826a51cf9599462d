"""Exact nearest neighbours, at any scale and offset of the vectors."""

import numpy as np

NEIGHBOURS = 5  # of a point, in the graph that groups are made on
SAMPLE = 64  # points from which the origin and the unit are taken
FARTHEST = 1e15  # units; the square of a larger coordinate would overflow
_DISTANCES_AT_ONCE = 4_000_000  # 16 MB
_BUNDLE, _WORTH_SIFTING = 16, 256  # columns in a bundle; columns for each neighbour wanted


class Space:
    """Points moved to their middle, since float32 distances lose their digits far from the origin.

    It multiplies with NumPy, since FAISS's exact search took 2 to 7 times as long for most batches of queries.
    """

    def __init__(self, points: np.ndarray) -> None:
        sample = points[:: len(points) // SAMPLE + 1]
        self._origin = np.median(sample, axis=0) if len(points) else 0
        spreads = np.abs(sample - self._origin).max(axis=1, initial=0)
        self._unit = float(np.median(spreads[spreads > 0])) if spreads.any() else 1.0
        self._points = self._moved(points)
        self._half_norms = np.vecdot(self._points, self._points) / 2

    def nearest(self, queries: np.ndarray, count: int, hidden: slice = slice(0)) -> tuple[np.ndarray, np.ndarray]:
        """Squared distances and rows of each query's `count` nearest points, or of all if there are fewer."""
        half_norms = self._half_norms.copy()
        half_norms[hidden] = np.inf
        count = min(count, len(half_norms) - len(half_norms[hidden]))
        distances, rows = np.empty((len(queries), count)), np.empty((len(queries), count), np.int64)
        size = _DISTANCES_AT_ONCE // max(len(half_norms), 1) + 1
        for start in range(0, len(queries) if count else 0, size):
            batch = slice(start, start + size)
            moved = self._moved(queries[batch])
            scores = moved @ self._points.T
            np.subtract(half_norms, scores, out=scores)
            rows[batch] = found = _smallest(scores, count)
            distances[batch] = 2.0 * np.take_along_axis(scores, found, 1) + np.vecdot(moved, moved)[:, None]
        return distances.clip(0) * self._unit**2, rows

    def others(self, points: np.ndarray, rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The same for some of its own points, which are not their own neighbours."""
        distances, found = self.nearest(points[rows], count + 1)
        itself_last = np.argsort(found == rows[:, None], axis=1, kind="stable")[:, :-1]
        return np.take_along_axis(distances, itself_last, 1), np.take_along_axis(found, itself_last, 1)

    def distances(self, query: np.ndarray) -> np.ndarray:
        """Squared, from one query to every point."""
        moved = self._moved(query)
        return np.asarray((2.0 * (self._half_norms - self._points @ moved) + moved @ moved) * self._unit**2)

    def originals(self) -> np.ndarray:
        """For each point, the first of its exact copies. Hashed row by row, since a matrix product rounds by place."""
        probe = np.random.default_rng(0).standard_normal(self._points.shape[1], np.float32)
        keys = np.column_stack([self._half_norms, np.vecdot(self._points, probe)])
        unique = np.unique_all(keys.view(np.int64).ravel())
        return np.asarray(unique.indices[unique.inverse_indices])

    def _moved(self, points: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            moved: np.ndarray = np.subtract(points, self._origin, dtype=np.float32)
            moved /= self._unit
        return moved.clip(-FARTHEST, FARTHEST, out=moved)


def _smallest(scores: np.ndarray, count: int) -> np.ndarray:
    """Each row's columns, lowest score first."""
    if count == 1:
        return np.asarray(scores.argmin(axis=1, keepdims=True))
    if scores.shape[1] > _WORTH_SIFTING * count:
        columns = _sifted(scores, count)
        return np.take_along_axis(columns, _smallest(np.take_along_axis(scores, columns, 1), count), 1)
    columns = np.argpartition(scores, count - 1)[:, :count]
    return np.take_along_axis(columns, np.take_along_axis(scores, columns, 1).argsort(kind="stable"), 1)


def _sifted(scores: np.ndarray, count: int) -> np.ndarray:
    """Columns that include the lowest: those of the bundles with the lowest minima, which cost far less to find."""
    rows, width = scores.shape
    bundles = width // _BUNDLE
    minima = scores[:, : bundles * _BUNDLE].reshape(rows, _BUNDLE, bundles).min(axis=1)
    chosen = _smallest(minima, count)[:, :, None] + bundles * np.arange(_BUNDLE)
    return np.hstack([chosen.reshape(rows, -1), np.tile(np.arange(bundles * _BUNDLE, width), (rows, 1))])


def squared_distances(points: np.ndarray, point: np.ndarray) -> np.ndarray:
    offsets = np.subtract(points, point, dtype=np.float64)
    return np.asarray(np.vecdot(offsets, offsets))


def distance_table(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Squared distances between two small sets, with float64's digits."""
    a, b = (np.subtract(each, others[0], dtype=np.float64) for each in (points, others))
    return np.asarray((np.vecdot(a, a)[:, None] + np.vecdot(b, b) - 2 * a @ b.T).clip(0))
