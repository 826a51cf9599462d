"""From a photo's comparison with good parts to a vector that describes its defect, and to a heatmap."""

from typing import NamedTuple, Self

import numpy as np

from openworld.encoders.inspection.memory import Comparison
from openworld.encoders.running import unit_length

WORST_PATCHES = 4


def score(comparison: Comparison) -> float:
    return float(np.sort(comparison.distances, axis=None)[-WORST_PATCHES:].mean())


class Scale(NamedTuple):
    """The scores of good photos, each left out of the memory."""

    usual: float = 0.15
    high: float = 0.25

    @classmethod
    def of(cls, scores: list[float]) -> Self:
        if len(scores) < 2:
            return cls()
        usual, high = np.quantile(scores, [0.5, 0.9]).tolist()
        return cls(usual, max(high, 1.1 * usual, 1e-3))


def vector(comparison: Comparison, scale: Scale) -> np.ndarray:
    width = comparison.patches.shape[-1]
    worst = np.argsort(comparison.distances, axis=None)[-WORST_PATCHES:]
    found, good = (side.reshape(-1, width)[worst].mean(axis=0) for side in (comparison.patches, comparison.nearest))
    direction = unit_length(np.stack([found, found - good])).ravel()
    return np.asarray(direction * np.tanh((score(comparison) / scale.high) ** 2), np.float32)


def heat(comparison: Comparison, scale: Scale) -> np.ndarray:
    top = max(1.5 * scale.high, comparison.distances.max())
    return np.asarray((comparison.distances - scale.usual) / (top - scale.usual)).clip(0, 1)
