"""How strange an item is in its best class: the two factors of f_i, each in units of its spread among the examples.

    doubt     −log g_i: the kernel sum does not pick this class clearly, as between known classes
    distance  d_i²: the class's nearest example is far, as beyond them

Where known classes overlap, doubt is common and means little; where they are tight, distance varies widely among known
items. Dividing by the spreads lets the data decide which matters more.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from openworld.recognition.sample import FEW

USUAL_SPREADS = np.array([0.3, 0.8])  # assumed while examples are few; distance's is a share of its median
SOFTENING = 0.05  # added to g_i, since a sum of 0.001 is no stranger than one of 0.01


@dataclass(frozen=True)
class Nonconformity:
    doubt_weight: float
    distance_weight: float

    @classmethod
    def fit(cls, sums: np.ndarray, distances: np.ndarray, scale: float) -> Self:
        """From left-out examples. `scale` is a usual squared distance, for when they give none."""
        terms = np.array([_doubt(sums), distances])
        usual, high = np.quantile(terms, [0.5, 0.9], axis=1) if len(sums) else np.zeros((2, 2))
        assumed = USUAL_SPREADS * [1, usual[1] or scale]
        spreads = (len(sums) * (high - usual) + FEW * assumed) / (len(sums) + FEW)
        spreads = np.maximum(spreads, assumed / 3)  # a term that never varied must not decide alone
        return cls(*(0.5 / spreads).tolist())

    def of(self, sums: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """Near 1 for a usual item, and infinite beyond τ."""
        return np.asarray(self.doubt_weight * _doubt(sums) + self.distance_weight * distances)


def _doubt(sums: np.ndarray) -> np.ndarray:
    return np.asarray(np.log((1 + SOFTENING) / (sums + SOFTENING)))
