"""Is a group another form of a class that has had its alert already?"""

import numpy as np

from openworld.discovery.neighbours import SAMPLE, distance_table
from openworld.discovery.state import DiscoveryState

NEARER = 0.8  # of the squared distance to the nearest known class


def repeats(state: DiscoveryState, earlier: list[np.ndarray], new: list[np.ndarray]) -> list[bool]:
    """For each new group, whether one before it is nearer than any known class. Groups are rows of the pool.

    The two must also be at most twice as wide together as a known class, since among many new classes some are each
    other's nearest by chance. They stay apart all the same: only a label can tell two forms from two look-alikes.
    """
    reference = state.reference
    if not new or not reference.class_variance:
        return [False] * len(new)
    samples = [state.pool.vectors[rows[-SAMPLE:]].astype(np.float64) for rows in (*earlier, *new)]
    means = np.array([sample.mean(axis=0) for sample in samples])
    errors = np.array([sample.var(axis=0, ddof=1).sum() / len(sample) for sample in samples])  # of each mean, squared
    first = len(earlier)
    gaps = distance_table(means[first:], means) - errors - errors[first:, None]
    gaps = gaps.min(axis=1, initial=np.inf, where=np.tri(*gaps.shape, first - 1, bool))
    to_known = distance_table(means[first:], reference.means).min(axis=1)
    # Two halves whose means are d apart add d²/4 to their variance.
    return list((gaps < NEARER * to_known) & (gaps / 4 < reference.class_variance))
