"""Exact nearest neighbours."""

import numpy as np

QUERY_BLOCK = 512  # bounds the distance matrix held at once


def squared_distances(queries: np.ndarray, points: np.ndarray) -> np.ndarray:
    if not len(points) or not len(queries):
        return np.empty((len(queries), len(points)), np.float32)
    distances: np.ndarray = (-2 * queries) @ points.T
    distances += np.einsum("ij,ij->i", points, points)
    distances += np.einsum("ij,ij->i", queries, queries)[:, None]
    return distances


def nearest(queries: np.ndarray, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Squared distances and rows of each query's `count` nearest points, or of all if there are fewer."""
    import faiss

    count = min(count, len(points))
    if not count or not len(queries):
        return np.empty((len(queries), count), np.float32), np.empty((len(queries), count), np.int64)
    distances, rows = faiss.knn(queries, points, count)
    return distances, rows
