"""From a photo's comparison with good parts to a vector that describes its defect, and to a heatmap.

With s the photo's score, and m and h the median and 90th percentile of the scores of n good photos:

    vector = [tanh(s / h) · look, GAP · σ((s − h) / (h − m)) + FEW / n · max(0, log(s / h))]

The look is the whitened mean of the worst patches, of unit length. Both terms rise with s, so that distance from the
good examples ranks photos as s does. Both level off, so that a faint crack and a deep one lie together. Among few
good photos one may reach that level by chance, and the logarithm keeps a gross defect beyond it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from openworld.encoders.inspection.memory import Comparison
from openworld.encoders.running import unit_length

WORST_PATCHES = 4  # their mean distance is the score; the worst one alone is noisy
SHARPNESS = 6  # a patch's weight in the look is its distance to this power, which follows a defect of any size
SHRINKAGE = 0.3  # of the mean variance, added in every direction before whitening
COVARIANCE_PATCHES = 40_000
GAP = 2.0  # as far as opposite looks: any two defects are then nearer to each other than to a good part
FEW = 20  # good photos; with no more than these, h and the threshold are loose
LEAST_SPREAD = 0.1  # h − m is at least this share of m, since a few photos may happen to score alike
CLEAR = 1.5  # a patch this many times h from good ones has full heat
_LEAST_SCORE = 1e-3  # good photos may be all but identical


def score(comparison: Comparison) -> float:
    return float(np.sort(comparison.distances, axis=None)[-WORST_PATCHES:].mean())


@dataclass(frozen=True, eq=False)
class Baseline:
    """How good photos fare, each left out of the memory. The defaults are usual ones, for when there are too few."""

    count: int = 1  # of the good photos
    usual: float = 0.25  # m
    high: float = 0.3  # h
    centre: np.ndarray | None = None  # of good patches
    whitening: np.ndarray | None = None  # mutes the directions in which they vary: lighting, grain and position

    @classmethod
    def of(cls, comparisons: Sequence[Comparison], count: int) -> Self:
        """From a sample of them."""
        patches = np.concatenate([comparison.patches for comparison in comparisons])
        variances, axes = np.linalg.eigh(np.cov(patches[:: len(patches) // COVARIANCE_PATCHES + 1].T))
        scaled: np.ndarray = axes / np.sqrt(variances + SHRINKAGE * max(variances.mean(), 1e-9))
        centre, whitening = patches.mean(axis=0), (scaled @ axes.T).astype(np.float32)
        if len(comparisons) == 1:
            return cls(centre=centre, whitening=whitening)
        usual, high = np.quantile([*map(score, comparisons)], [0.5, 0.9]).clip(_LEAST_SCORE).tolist()
        return cls(count, usual, max(high, (1 + LEAST_SPREAD) * usual), centre, whitening)

    def vector(self, comparison: Comparison) -> np.ndarray:
        weights: np.ndarray = (comparison.distances.ravel() + _LEAST_SCORE) ** SHARPNESS
        look: np.ndarray = (weights / weights.sum()) @ comparison.patches
        if self.centre is not None and self.whitening is not None:
            look = (look - self.centre) @ self.whitening
        found = score(comparison)
        direction: np.ndarray = math.tanh(found / self.high) * unit_length(look[None])[0]
        return np.concatenate([direction, [self._level(found)]], dtype=np.float32)

    def look_defective(self, vectors: np.ndarray) -> np.ndarray:
        """Whether each score is as far above h as h is above m, like 1% of good photos; further, among few."""
        return np.asarray(vectors[:, -1] > self._level(self.high + (1 + FEW / self.count) * (self.high - self.usual)))

    def heat(self, comparison: Comparison) -> np.ndarray:
        """From 0, for a patch no worse than the worst of a usual good photo, to 1."""
        top = max(CLEAR * self.high, float(comparison.distances.max()))
        heat: np.ndarray = (comparison.distances - self.usual) / (top - self.usual)
        return heat.clip(0, 1)

    def _level(self, found: float) -> float:
        sigmoid = (1 + math.tanh((found - self.high) / (self.high - self.usual) / 2)) / 2
        return GAP * sigmoid + FEW / self.count * math.log(max(1, found / self.high))
