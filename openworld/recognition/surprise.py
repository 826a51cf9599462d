"""How surprising an item is in its best class: one number from three signs of strangeness.

    doubt       −log g_i: the kernel sum does not pick this class clearly
    isolation   the squared distance to the class's nearest example, in units of how far apart they lie at that spot
    remoteness  the mean squared distance to a few of its examples, in one unit for all classes

Which sign tells most depends on the data. Where known classes overlap, doubt is common and means little; where they
are tight, distance varies widely among known items. So each counts in units of its own spread among the examples.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from openworld.recognition.examples import FEW

SHARES = np.array([0.42, 0.23, 0.35])  # they add up to 1, which puts a usual item's surprise near 1
USUAL_SPREADS = np.array([0.3, 0.22, 0.8])  # assumed while examples are few; remoteness's is a share of its median
LEAST_SPREAD = 1 / 3  # of the usual one: a sign that never varied must not decide alone
_ENOUGH = 15_000  # examples, for two quantiles
SOFTENING = 0.05  # added to g_i, since a sum of 0.001 is no stranger than one of 0.01


@dataclass(frozen=True)
class Surprise:
    weights: np.ndarray

    @classmethod
    def fit(cls, signs: np.ndarray, rows: np.ndarray, scale: float) -> Self:
        """From these rows of the left-out examples. `scale` is a usual squared distance, for when they give none."""
        terms = _terms(signs[rows[:: len(rows) // _ENOUGH + 1]])
        usual, high = np.quantile(terms, [0.5, 0.9], axis=0) if len(terms) else np.zeros((2, 3))
        assumed = USUAL_SPREADS * [1, 1, usual[2] or scale]
        spreads = (len(terms) * (high - usual) + FEW * assumed) / (len(terms) + FEW)
        return cls(SHARES / np.maximum(spreads, LEAST_SPREAD * assumed))

    def of(self, signs: np.ndarray) -> np.ndarray:
        return np.asarray(_terms(signs) @ self.weights)


def _terms(signs: np.ndarray) -> np.ndarray:
    """`signs` has a row for each item: its kernel sum, isolation and remoteness."""
    terms: np.ndarray = np.maximum(signs, 0)
    terms[:, 0] = np.log((1 + SOFTENING) / (terms[:, 0] + SOFTENING))
    terms[:, 1] = np.log1p(terms[:, 1])
    return terms
