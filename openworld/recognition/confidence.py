"""The chance that an item's closest class is right.

Left-out examples show how the margin between the two best classes, and the p-value, foretell a mistake among known
classes. They hold no new class, so a prior adds that risk. People's answers about stored items then correct both, by a
second logistic regression. It models mistakes given the verdict, so it matters little that hard items are asked about.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

# Of 1, the margin and log p. Few examples, or examples without a mistake, leave the coefficients near these.
USUAL_COEFFICIENTS = np.array([0.5, 5.0, 0.0])
SPREADS = np.array([1.5, 2.5, 0.5])  # prior standard deviations of the coefficients, and of their corrections
NEW_SHARE = 0.02  # of items, taken to be of a class that the world lacks until answers tell otherwise
NEW_SHAPE = 0.15  # such items' p-values have the distribution p to this power: two thirds of them are below 5%
NO_LEAD = 0.03  # with a smaller margin, the closest class is a toss-up at best
_LEAST_P = 1e-4


@dataclass(frozen=True)
class Confidence:
    among_known: np.ndarray
    correction: np.ndarray

    @classmethod
    def fit(cls, margins: np.ndarray, p_values: np.ndarray, right: np.ndarray, weights: np.ndarray) -> Self:
        """From left-out examples."""
        features = _features(margins, p_values)
        change = _logistic(features, features @ USUAL_COEFFICIENTS, right, weights)
        return cls(USUAL_COEFFICIENTS + change, np.zeros(3))

    def corrected(self, margins: np.ndarray, p_values: np.ndarray, right: np.ndarray, weights: np.ndarray) -> Self:
        """From answered items, as they were scored on arrival."""
        features = _features(margins, p_values)
        return type(self)(self.among_known, _logistic(features, self._log_odds(features), right, weights))

    def of(self, margins: np.ndarray, p_values: np.ndarray) -> np.ndarray:
        features = _features(margins, p_values)
        log_odds = self._log_odds(features) + features @ self.correction
        return _chance(np.minimum(log_odds, 0, out=log_odds, where=margins < NO_LEAD))

    def _log_odds(self, features: np.ndarray) -> np.ndarray:
        mistaken = np.exp(features @ -self.among_known)
        new = _odds_of_new(features[:, 2])
        return np.asarray(-np.log(mistaken + new + mistaken * new))


def ceiling(p_values: np.ndarray) -> np.ndarray:
    """No answers vouch for an item that is stranger than the stream itself has been."""
    return np.asarray(1 / (1 + _odds_of_new(np.log(p_values + _LEAST_P))))


def _odds_of_new(log_p: np.ndarray) -> np.ndarray:
    return np.asarray(NEW_SHARE / (1 - NEW_SHARE) * NEW_SHAPE * np.exp((NEW_SHAPE - 1) * log_p))


def _features(margins: np.ndarray, p_values: np.ndarray) -> np.ndarray:
    features = np.ones((len(margins), 3))
    features[:, 1], features[:, 2] = margins, np.log(p_values + _LEAST_P)
    return features


def _chance(log_odds: np.ndarray) -> np.ndarray:
    return np.asarray(0.5 + 0.5 * np.tanh(log_odds / 2))


def _logistic(features: np.ndarray, offsets: np.ndarray, right: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The likeliest coefficients to add to the offsets, by Newton's method with bounded steps."""
    coefficients, precision = np.zeros(3), SPREADS**-2
    for _ in range(30):
        chances = _chance(offsets + features @ coefficients)
        gradient = (weights * (right - chances)) @ features - precision * coefficients
        curvature = features.T * (weights * chances * (1 - chances)) @ features + np.diag(precision)
        step = np.linalg.solve(curvature, gradient)
        largest = float(abs(features @ step).max(initial=0))
        coefficients += step / max(1, largest / 2)
        if largest < 0.01:
            break
    return coefficients
