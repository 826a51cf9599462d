"""Brings number columns to a scale on which distance means the same in each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

KNEE = 3  # typical deviations; an ordinary column stays linear over nearly all its values
HEAVY_TAIL = 4  # a mean deviation this many times the typical one marks a column that spans orders of magnitude
HEAVY_KNEE = 0.1  # such a column is logarithmic from this quantile of its deviations on
RARE_STEP = 2.0  # at most this far for a typical change, however seldom the column changes
SIDE_VALUES = 20  # with fewer on one side of the centre, its tail is unknown
MOST_SKEW = 3.0  # a side's gain differs from its column's by this factor at most
SHRINKAGE = 0.5  # of the mean variance, added in each direction, so that none is stretched by more than √3
ROWS_PER_COLUMN = 10  # with fewer, a covariance is mostly noise and would flatter the rows that it came from
MAX_WHITENED = 512  # columns; the matrix is quadratic in them, and too noisy to help beyond this
ROUNDING = 1e-14  # 0.1 + 0.2 is no change from 0.3
LARGEST = 1e300  # leaves room to subtract and to average


@dataclass(frozen=True, eq=False)
class Scaling:
    """gain × asinh((x − centre) / knee), which is linear up to the knee and logarithmic beyond it.

    `gain` has a row for below the centre and one for above: a step into a skewed column's short tail is the rarer.
    `whitening` then shortens the directions in which a class varies anyway. It is empty when there is none.
    """

    centre: np.ndarray
    knee: np.ndarray
    gain: np.ndarray
    whitening: np.ndarray

    @classmethod
    def fit(cls, numbers: np.ndarray, labels: Sequence[str] | None) -> Self:
        """`numbers` has one column per number column, with NaN for gaps."""
        columns = [_fit_column(column[~np.isnan(column)]) for column in numbers.clip(-LARGEST, LARGEST).T]
        fitted = np.array(columns).reshape(-1, 4).T.copy()
        centre, knee, gain = fitted[0], fitted[1], fitted[2:]
        plain = cls(centre, knee, gain, np.empty((0, 0)))
        if labels is None or len(set(labels)) < 2 or not 1 < len(columns) <= MAX_WHITENED:
            return plain
        return cls(centre, knee, gain, _whitening(plain.scale(numbers), np.array(labels, object)))

    def scale(self, numbers: np.ndarray) -> np.ndarray:
        """A gap becomes the centre."""
        compressed = _compressed(numbers, self.centre, self.knee)
        return np.asarray(compressed * np.where(compressed < 0, *self.gain))

    def whiten(self, scaled: np.ndarray) -> np.ndarray:
        return scaled @ self.whitening if self.whitening.size else scaled


def _compressed(values: np.ndarray, centre: np.ndarray | float, knee: np.ndarray | float) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.asarray(np.arcsinh(np.nan_to_num((values - centre) / knee)))


def _fit_column(values: np.ndarray) -> tuple[float, float, float, float]:
    """The centre, the knee, and the gains below and above."""
    centre = float(np.median(values)) if len(values) else 0.0
    changed = ~np.isclose(values, centre, rtol=ROUNDING, atol=0)
    if not changed.any():  # there is no spread to go by, so doubling or vanishing counts as two rare changes
        return centre, abs(centre) or 1.0, 2 * RARE_STEP, 2 * RARE_STEP
    deviations = np.abs(values[changed] - centre)
    typical = float(np.median(deviations))
    knee = float(np.quantile(deviations, HEAVY_KNEE)) if deviations.mean() > HEAVY_TAIL * typical else KNEE * typical
    compressed = _compressed(values, centre, knee)
    step = float(np.median(np.abs(compressed[changed])))
    gain, moves = 1 / max(float(compressed.std()), step / RARE_STEP), compressed[changed]
    return centre, knee, gain * _side_factor(moves, moves < 0), gain * _side_factor(moves, moves > 0)


def _side_factor(moves: np.ndarray, side: np.ndarray) -> float:
    """Evens out the two sides' fourth moments, which their tails decide."""
    if side.sum() <= SIDE_VALUES:
        return 1.0
    powers = (moves / np.abs(moves).max()) ** 4
    return float(np.clip(powers.mean() / max(powers[side].mean(), ROUNDING), MOST_SKEW**-4, MOST_SKEW**4) ** 0.25)


def _whitening(scaled: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The inverse square root of the covariance within classes, shrunk harder the fewer rows a column has."""
    _, classes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    sums = np.zeros((len(counts), scaled.shape[1]))
    np.add.at(sums, classes, scaled)
    residuals = scaled - (sums / counts[:, None])[classes]
    freedom = len(scaled) - len(counts)
    variances, directions = np.linalg.eigh(residuals.T @ residuals)
    if freedom == 0 or np.allclose(residuals, 0):
        return np.empty((0, 0))
    shrinkage = SHRINKAGE + ROWS_PER_COLUMN * scaled.shape[1] / freedom
    stretch = np.sqrt((1 + shrinkage) / (variances / variances.mean() + shrinkage))
    return np.asarray(directions * stretch @ directions.T)
