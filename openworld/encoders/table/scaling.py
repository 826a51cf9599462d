"""Brings number columns to a common scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Scaling:
    """gain × asinh((x − centre) / knee): linear up to the knee and logarithmic beyond it."""

    centre: np.ndarray
    knee: np.ndarray
    gain: np.ndarray

    @classmethod
    def fit(cls, numbers: np.ndarray, labels: Sequence[str] | None) -> Self:
        """`numbers` has one column per number column, with NaN for gaps."""
        fitted = np.array([_fit_column(column[~np.isnan(column)]) for column in numbers.T]).reshape(-1, 3)
        return cls(*fitted.T.copy())

    def apply(self, numbers: np.ndarray) -> np.ndarray:
        """A gap becomes the centre."""
        with np.errstate(over="ignore"):
            scaled: np.ndarray = self.gain * np.arcsinh(np.nan_to_num((numbers - self.centre) / self.knee))
        return scaled


def _fit_column(values: np.ndarray) -> tuple[float, float, float]:
    centre = float(np.median(values)) if len(values) else 0.0
    deviations = np.abs(values - centre)
    if not deviations.any():
        return centre, abs(centre) or 1.0, 1.0
    knee = 3 * float(np.median(deviations[deviations > 0]))
    return centre, knee, 1 / float(np.arcsinh((values - centre) / knee).std())
