"""Is this set of items one thing, or several?"""

import numpy as np

from openworld.discovery.neighbours import Space, distance_table, squared_distances
from openworld.discovery.state import MIN_GROUP

NEIGHBOURS = 5
MAX_LEAK = 0.3  # share of a part's links to its nearest neighbours that may lead outside it
# Halves of one blob lie about 3 standard deviations apart along the line between their means. In few dimensions,
# chance clumps lie much farther, so the bar rises with that line's share of the variance.
SEPARATION = 3.5
SEPARATION_IF_FLAT = 12
MIN_KNOT = 8
KNOT_WIDTH = 3  # two of a blob's points lie 2 variances apart, squared; the rest is a margin


def partition(vectors: np.ndarray, class_variance: float) -> list[np.ndarray]:
    """Rows of each part, largest first: Ward's tree, cut wherever two branches have a valley between them.

    What is no wider than `class_variance` stays whole, since real classes have clumps of their own.
    """
    # A few copies would be each other's neighbours, and make every handful of items look closed. A flood stays whole.
    twins = Space(vectors).twins()
    stand_ins = np.unique(twins, return_index=True)[1][twins]
    stand_ins = np.where(np.bincount(twins)[twins] < MIN_GROUP, stand_ins, np.arange(len(twins)))
    rows = np.unique(stand_ins)
    return [np.flatnonzero(np.isin(stand_ins, rows[part])) for part in _cut(vectors[rows], class_variance)]


def _cut(vectors: np.ndarray, class_variance: float) -> list[np.ndarray]:
    points = vectors - vectors.mean(axis=0, dtype=np.float64)
    if len(points) < 2 * MIN_GROUP or _variance(points) <= class_variance:
        return [np.arange(len(points))]
    from scipy.cluster.hierarchy import linkage  # slow to import, and rarely needed

    tree = linkage(np.sqrt(distance_table(points, points)[np.triu_indices(len(points), 1)]), "ward")
    spacing, neighbours = Space(vectors).others(vectors, np.arange(len(points)), NEIGHBOURS)
    branches = [[[row]] for row in range(len(points))]  # each branch's parts
    for left, right in tree[:, :2].astype(int).tolist():
        parts = branches[left] + branches[right]
        rows = [row for part in parts for row in part]
        cut = len(parts) > 2 or _valley(points, neighbours, *parts) or _knot(points, spacing[:, -1], *parts)
        branches.append(parts if cut and _variance(points[rows]) > class_variance else [rows])
    return [np.array(part) for part in sorted(branches[-1], key=len, reverse=True)]


def _variance(points: np.ndarray) -> float:
    return float(points.var(axis=0, ddof=1).sum())


def _knot(points: np.ndarray, spacing: np.ndarray, one: list[int], other: list[int]) -> bool:
    """Whether one would fit between neighbours of the other, as a class does amid noise."""
    if min(len(one), len(other)) < MIN_KNOT:
        return False
    tight, loose = sorted((one, other), key=lambda rows: spacing[rows].mean())
    mean = points[tight].mean(axis=0)
    return bool(KNOT_WIDTH * np.median(squared_distances(points[tight], mean)) < np.median(spacing[loose]))


def _valley(points: np.ndarray, neighbours: np.ndarray, one: list[int], other: list[int]) -> bool:
    if any(len(rows) < MIN_GROUP or np.isin(neighbours[rows], rows).mean() < 1 - MAX_LEAK for rows in (one, other)):
        return False
    line = points[one].mean(axis=0) - points[other].mean(axis=0)
    gap, along, total = float(line @ line), 0.0, 0.0
    shrunk = gap
    for rows, sign in ((one, 1), (other, -1)):
        offsets = points[rows] - points[rows].mean(axis=0)
        lengths = np.einsum("ij,ij->i", offsets, offsets)
        places = sign * offsets @ line - lengths / (len(rows) - 1)  # as if each had no part in its own mean
        shrunk, along, total = shrunk + places.mean(), along + places.var() / 2, total + lengths.mean() / 2
    if not gap * total:
        return gap > 0  # floods of copies
    return bool(shrunk > (SEPARATION + SEPARATION_IF_FLAT * along / gap / total) * np.sqrt(along))
