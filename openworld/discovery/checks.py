"""Which labelled items are a fair sample of the stream, and so can measure its verdicts.

Most questions are chosen for being hard, and people correct mistakes more readily than they confirm. So a fixed
pseudo-random share of all items is set aside for checks, which no other question takes. Feedback counts too, where a
batch of it is of several classes and was no odder on arrival than the stream.
"""

import numpy as np

ONE_IN = 16  # items are set aside
EVERY = 5  # every fifth question is a check
LEAST_BATCH = 5  # a smaller batch of feedback cannot show how it was chosen


def lots(positions: np.ndarray) -> np.ndarray:
    """A number in [0, 1) for each item that owes nothing to its content, by Fibonacci hashing."""
    return np.asarray(positions.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) / 2**64)


def set_aside(positions: np.ndarray) -> np.ndarray:
    return lots(positions) < 1 / ONE_IN


def fair(positions: np.ndarray, events: np.ndarray, classes: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """For each labelled item. `ranks` has the share of the stream that was odder than each on arrival."""
    _, batches, sizes = np.unique(events, return_inverse=True, return_counts=True)
    _, kinds = np.unique(classes, return_inverse=True)
    first_kind = np.zeros(len(sizes), int)
    first_kind[batches] = kinds
    mixed = np.bincount(batches, kinds != first_kind[batches]) > 0
    is_feedback = mixed & (sizes >= LEAST_BATCH) & _usual(np.bincount(batches, ranks), sizes)
    is_check = set_aside(positions) & (mixed | (sizes == 1))[batches] & ~is_feedback[batches]
    return np.asarray(is_feedback[batches] | is_check & _usual(ranks[is_check].sum(), is_check.sum()))


def _usual(rank_sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """A one-sided test that so many uniform ranks have that sum, which a fair sample fails once in 160."""
    return np.asarray(rank_sums >= counts / 2 - 2.5 * np.sqrt(counts / 12))
