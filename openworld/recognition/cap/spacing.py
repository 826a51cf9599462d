"""How far apart a block's examples lie. Every length in a model comes from here, so no scale of input is special."""

from typing import NamedTuple

import numpy as np

from openworld.recognition.sample import FEW

RANK = 10  # spacing is the squared distance to this neighbour: near enough to be local, far enough to be steady
LONE_SHARE = 0.4  # with one example a class, a class is taken to span this much of the squared distance to the next
REACH = 100.0  # τ² in spacings. Generous, since all items beyond τ tie at novelty 1
REACH_PAST_GAP = 4.0  # τ is also at least twice the gap around the class's loneliest example, for heavy tails


class Spacing(NamedTuple):
    scale: float  # s, the median spacing
    of_classes: np.ndarray  # each class's own median, in units of s


def measure(distances: np.ndarray, owners: np.ndarray, sizes: np.ndarray, own: int, *, to_origin: float) -> Spacing:
    """`sizes` are the classes' full sizes, and the first `own` rows are the block's own."""
    last, row_sizes = min(RANK, len(distances) - 1), sizes[owners]
    nearest = np.sort(np.partition(distances, last)[:, : last + 1])
    # A small class looks no further than its own size, or it would measure the gap to the next class.
    ranks = np.minimum((row_sizes - 1).clip(1), last)
    spacings = np.take_along_axis(nearest, ranks[:, None], 1).ravel().astype(float)

    telling = (row_sizes > 1) & (spacings > 0)
    if telling[:own].sum() >= FEW:
        telling[own:] = False
    if telling.any():
        scale = float(np.median(spacings[telling]))
    else:
        scale = LONE_SHARE * (float(np.median(spacings)) or float(distances.max()) or to_origin or 1.0)

    # Too few examples to trust when they happen to lie close: a newly named class is at least as wide as is usual.
    medians = np.maximum(_medians(spacings, owners) / scale, np.where(sizes <= RANK, 1, 1e-6))
    medians[sizes == 1] = 1
    return Spacing(scale, medians)


def sparseness(gaps: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Each class's median gap from an example to the next, over that of all. 0 for a class of fewer than three."""
    usual = float(np.median(gaps))
    own = np.where(np.bincount(owners) > 2, _medians(gaps, owners), 0)
    return np.asarray(own / (usual if usual > 0 else np.inf))


def _medians(values: np.ndarray, owners: np.ndarray) -> np.ndarray:
    counts, ascending = np.bincount(owners), np.lexsort((values, owners))
    middles = ascending.take(counts.cumsum() - (counts + 1) // 2)
    return values.take(middles)
