"""The scan's null hypothesis: the chance that an odd point is a recent item, if nothing is new."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from openworld.discovery.levels import BEYOND, FAR, ODD, STRANGE
from openworld.discovery.points import Points

WINDOWS = np.array([256, 512, 1024, 2048, 4096, 16_384, 65_536])  # lengths of "recent", in items
FAR_SHARE = 0.1  # of the odd known items at any one spot, the most that are taken to be FAR; a dozen times the average
LEAST_CHANCE = 0.01  # so that no fewer than five items can raise an alert


class Test(NamedTuple):
    level: float  # items at least this odd count
    examples_level: float  # and so do examples
    horizon: int  # the pool holds all such items from this arrival on
    starts: np.ndarray  # of each window
    chances: np.ndarray  # for each window and centre


class Expectation:
    """Traffic is counted from the items that are not odd, so a new class does not hide itself by swelling it.

    A class that is surely busier than the rest gets its own figure, which is why a surge raises no alert.
    """

    def __init__(self, points: Points) -> None:
        self._state = state = points.state
        usual = np.flatnonzero(state.recent.p_values > ODD)
        self._first = state.seen - len(state.recent)
        self._arrivals, self._classes = self._first + usual, state.reference.number(state.recent.closest[usual])
        self._sizes, self._examples = state.reference.sizes, max(state.reference.sizes[:-1].sum(), 1)
        self._rates = np.bincount(self._classes, minlength=len(self._sizes)) / max(len(state.recent), 1)

        far, strange, odd = np.maximum.accumulate(state.horizons).tolist()
        self._tests = [
            self._test(BEYOND, ODD, far, FAR_SHARE * BEYOND / FAR),
            self._test(FAR, ODD, far, FAR_SHARE),
            self._test(ODD, ODD, odd, 1),
        ]
        if strange < odd:  # it adds nothing but a longer memory
            self._tests.append(self._test(STRANGE, STRANGE, strange, 1))

    def tests(self, local_classes: np.ndarray) -> Iterator[Test]:
        for test, *per_class in self._tests:
            recent, earlier = (traffic[:, local_classes].mean(axis=2) for traffic in per_class)
            yield test._replace(chances=(recent / (recent + earlier + 1)).clip(LEAST_CHANCE).astype(np.float32))

    def _test(
        self, level: float, examples_level: float, horizon: int, share: float
    ) -> tuple[Test, np.ndarray, np.ndarray]:
        """With the items per example of each class: at most so many in each window, and at least so many before it."""
        seen = self._state.seen
        starts = np.unique(np.maximum(horizon, seen - WINDOWS))
        within = np.array([self._counts(start, seen) for start in starts])
        before = self._counts(horizon, seen) - within
        usual, surely = within.sum(axis=1, keepdims=True) + 1, np.maximum(np.sqrt(within) - 1, 0) ** 2  # 2σ down
        recent = np.maximum(usual / self._examples, surely / self._sizes)
        possibly = (np.sqrt(before.clip(0)) + 1) ** 2
        earlier = np.minimum(before.sum(axis=1, keepdims=True) / self._examples, possibly / self._sizes)
        scale = share / (1 - ODD)
        return Test(level, examples_level, horizon, starts, np.empty(0)), scale * recent, scale * earlier

    def _counts(self, start: int, end: int) -> np.ndarray:
        """Before the items that are remembered, the stream is taken to have been like them."""
        low, high = np.searchsorted(self._arrivals, [start, end])
        forgotten = max(0, min(end, self._first) - start)
        return np.bincount(self._classes[low:high], minlength=len(self._sizes)) + forgotten * self._rates
