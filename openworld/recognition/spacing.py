"""How far apart a block's examples lie. Every length in a model comes from here, so no scale of input is special."""

from dataclasses import dataclass

import numpy as np

from openworld.recognition.examples import FEW

RANK = 10  # spacing is the squared distance to this neighbour: near enough to be local, far enough to be steady
LONE_SHARE = 0.4  # with one example a class, a class is taken to span this much of the squared distance to the next
REACH = 100.0  # τ² in spacings. Generous, since all items beyond τ tie at novelty 1
REACH_PAST_GAP = 4.0  # τ is also at least twice the gap around the class's loneliest example, for heavy tails
_SMALLEST_RADIUS = 1e-6  # of the scale; a spot where many examples coincide must still have some width


@dataclass(frozen=True)
class Spacing:
    scale: float  # s, the median spacing
    radii: np.ndarray  # around each row, in units of s


def measure(distances: np.ndarray, owners: np.ndarray, sizes: np.ndarray, own: int, *, to_origin: float) -> Spacing:
    """`sizes` are the classes' full sizes, and the first `own` rows are the block's own."""
    last = min(RANK, len(distances) - 1)
    nearest = np.sort(np.partition(distances, last)[:, : last + 1]).astype(float)
    # A small class looks no further than its own size, or it would measure the gap to the next class.
    ranks = np.minimum(np.maximum(sizes[owners] - 1, 1), last)
    spacings = nearest[np.arange(len(owners)), ranks]

    telling = (sizes[owners] > 1) & (spacings > 0)
    if telling[:own].sum() >= FEW:
        telling[own:] = False
    if telling.any():
        scale = float(np.median(spacings[telling]))
    else:
        scale = LONE_SHARE * (float(np.median(spacings)) or float(distances.max()) or to_origin or 1.0)

    spacings = np.maximum(spacings / scale, _SMALLEST_RADIUS)
    # Too few examples to trust when they happen to lie close: a newly named class is at least as wide as is usual.
    spacings = np.where(sizes[owners] <= RANK, np.maximum(spacings, 1), spacings)
    spacings[sizes[owners] == 1] = 1
    return Spacing(scale, np.sqrt(spacings * _medians(spacings, owners)[owners]))


def reach(gaps: np.ndarray, radii: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """τ² / s for each class, given each row's squared distance to its nearest classmate."""
    widest = np.maximum.reduceat(np.where(np.isfinite(gaps), gaps, 0), starts)
    usual = _medians(radii, starts.searchsorted(np.arange(len(radii)), side="right") - 1)
    return np.asarray(np.maximum(REACH * usual, REACH_PAST_GAP * widest))


def _medians(values: np.ndarray, owners: np.ndarray) -> np.ndarray:
    counts = np.bincount(owners)
    return np.asarray(values[np.lexsort((values, owners))][counts.cumsum() - (counts + 1) // 2])
