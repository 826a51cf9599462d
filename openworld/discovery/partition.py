"""Is this set of items one thing, or several?"""

import numpy as np

from openworld.discovery.neighbours import NEIGHBOURS, Space, distance_table
from openworld.discovery.state import MIN_GROUP

MAX_LEAK = 0.3  # share of a part's links to its nearest neighbours that may lead outside it
# Halves of one blob lie about 3 standard deviations apart along the line between their means. In few dimensions,
# chance clumps lie much farther, so the bar rises with that line's share of the variance.
SEPARATION = 3.5
SEPARATION_IF_FLAT = 12


def partition(vectors: np.ndarray, class_variance: float) -> list[np.ndarray]:
    """Rows of each part, largest first: Ward's tree, cut wherever two branches have a valley between them.

    What is no wider than `class_variance` stays whole, since real classes have clumps of their own.
    """
    if len(vectors) < 2 * MIN_GROUP or _variance(vectors) <= class_variance:
        return [np.arange(len(vectors))]
    # A few copies would be each other's neighbours, and make every handful of items look closed. A flood stays whole.
    originals = Space(vectors).originals()
    stand_ins = np.where(np.bincount(originals)[originals] < MIN_GROUP, originals, np.arange(len(vectors)))
    rows = np.unique(stand_ins)
    return [np.flatnonzero(np.isin(stand_ins, rows[part])) for part in _cut(vectors[rows], class_variance)]


def are_one(one: np.ndarray, other: np.ndarray, class_variance: float) -> bool:
    return _variance(np.concatenate([one, other])) <= class_variance or not _separated(
        one.astype(float), other.astype(float)
    )


def _cut(vectors: np.ndarray, class_variance: float) -> list[np.ndarray]:
    points = vectors - vectors.mean(axis=0, dtype=np.float64)
    if len(points) < 2 * MIN_GROUP:
        return [np.arange(len(points))]
    from scipy.cluster.hierarchy import linkage  # slow to import, and rarely needed

    tree = linkage(np.sqrt(distance_table(points, points)[np.triu_indices(len(points), 1)]), "ward")
    neighbours = Space(vectors).others(vectors, np.arange(len(points)), NEIGHBOURS)[1]
    branches = [[[row]] for row in range(len(points))]  # each branch's parts
    for left, right in tree[:, :2].astype(int).tolist():
        parts = branches[left] + branches[right]
        rows = [row for part in parts for row in part]
        cut = len(parts) > 2 or _valley(points, neighbours, *parts)
        branches.append(parts if cut and _variance(points[rows]) > class_variance else [rows])
    return [np.array(part) for part in sorted(branches[-1], key=len, reverse=True)]


def _variance(points: np.ndarray) -> float:
    return float(points.var(axis=0, ddof=1, dtype=np.float64).sum())


def _valley(points: np.ndarray, neighbours: np.ndarray, one: list[int], other: list[int]) -> bool:
    if any(len(rows) < MIN_GROUP or np.isin(neighbours[rows], rows).mean() < 1 - MAX_LEAK for rows in (one, other)):
        return False
    return _separated(points[one], points[other])


def _separated(one: np.ndarray, other: np.ndarray) -> bool:
    line = one.mean(axis=0) - other.mean(axis=0)
    gap, along, total = float(line @ line), 0.0, 0.0
    shrunk = gap
    for points, sign in ((one, 1), (other, -1)):
        offsets = points - points.mean(axis=0)
        lengths = np.einsum("ij,ij->i", offsets, offsets)
        places = sign * offsets @ line - lengths / (len(points) - 1)  # as if each had no part in its own mean
        shrunk, along, total = shrunk + places.mean(), along + places.var() / 2, total + lengths.mean() / 2
    if not gap * total:
        return gap > 0  # floods of copies
    return bool(shrunk > (SEPARATION + SEPARATION_IF_FLAT * along / gap / total) * np.sqrt(along))
