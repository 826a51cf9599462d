"""Which of a set of items to show a person."""

import numpy as np

from openworld.discovery.neighbours import SAMPLE, squared_distances

REPRESENTATIVES = 8
OUTSKIRTS = 0.2  # share of a group, farthest from its centre, that never represents it


def most_typical_first(vectors: np.ndarray) -> np.ndarray:
    return np.argsort(squared_distances(vectors, vectors.mean(axis=0)), kind="stable")


def spread(vectors: np.ndarray) -> np.ndarray:
    """Rows that show the core and then the breadth of items that are ordered most typical first."""
    inner = min(len(vectors), max(REPRESENTATIVES, round(len(vectors) * (1 - OUTSKIRTS))))
    rows = np.arange(0, inner, inner // SAMPLE + 1)
    points, chosen, gaps = vectors[rows], [0], np.full(len(rows), np.inf)
    while len(chosen) < min(REPRESENTATIVES, len(rows)):
        gaps = np.minimum(gaps, squared_distances(points, points[chosen[-1]]))
        gaps[chosen] = -np.inf
        chosen.append(int(gaps.argmax()))
    return rows[chosen]
