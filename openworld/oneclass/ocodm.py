"""The one-class optimal margin distribution machine as a scikit-learn outlier detector."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
from scipy.linalg import lapack, solve_triangular
from sklearn.metrics.pairwise import rbf_kernel

from openworld.oneclass import scaling
from openworld.oneclass.detector import Arrays, Contamination, Detector, Positive, Seed
from openworld.oneclass.margin import optimal_weights

# Up to this many rows the RBF solution is exact. Beyond, w lies in the span of a sample, so time stays linear in rows.
_MOST_LANDMARKS = 2000
# A landmark this close to the span of the others adds only rounding noise.
_RANK_TOLERANCE = 1e-10
_ROWS_AT_ONCE = 4096


@dataclass(kw_only=True, eq=False, repr=False)
class OCODM(Detector):
    """Finds a w that keeps the margin w·φ(x) of normal items within 1 ± θ. The score is its deviation from 1.

    A one-class SVM is steered by its smallest margins, which noise supplies; this penalises both sides, squared.
    After Lin, Xiao and Liu, 2023. It is a reconstruction: the binary ODM of Zhang and Zhou (TKDE 2020) with
    every label +1. Inputs are scaled to [0, 1] and never centred, which would make the linear optimum w = 0.

    Args:
        kernel: "rbf" encloses the normal items. "linear", the paper's, is faster but sees along one direction only.
        mu: The cost of a margin above the band, relative to one below it.
        theta: Half the width of the band that costs nothing.
        C: The weight of the costs against ‖w‖². Higher follows the training items more closely.
        gamma: The RBF kernel is exp(−γ‖x − z‖²), on the scaled items. None takes 1 over their total variance.
        contamination: The share of training items that `predict` calls anomalies.
        random_state: Picks the RBF kernel's landmarks when there are more than 2,000 items.

    >>> normal = np.random.default_rng(0).normal([20, 3000], [1, 100], (500, 2))
    >>> OCODM().fit(normal).predict([[20, 3000], [35, 3000]]).tolist()
    [1, -1]
    """

    kernel: Literal["rbf", "linear"] = "rbf"
    mu: Positive = 1.0
    theta: Annotated[float, Field(ge=0, lt=1)] = 0.4
    C: Positive = 100.0
    gamma: Positive | None = None
    contamination: Contamination = 0.05
    random_state: Seed = None

    def margins(self, X: ArrayLike) -> np.ndarray:
        """w·φ(x), which is the dual's Σ (ζ_i − β_i) k(x_i, x)."""
        items = self._items_to_score(X)
        return self._margins(items)

    def _fit(self, items: np.ndarray, rng: np.random.Generator) -> None:
        scale = scaling.unit_range(items)
        rows = scaling.scaled(items, scale).reshape(len(items), -1)
        self.arrays_ = scale | ({"w": self._solve(rows)} if self.kernel == "linear" else self._fit_rbf(rows, rng))
        self._set_offset(self._strangeness(items), self.contamination)

    def _fit_rbf(self, rows: np.ndarray, rng: np.random.Generator) -> Arrays:
        """With K = LLᵀ on the landmarks, φ(x) = L⁻¹ k(landmarks, x) turns the kernel problem into a linear one."""
        gamma = self.gamma or 1 / (rows.var(0).sum() or 1)
        landmarks = rows if len(rows) <= _MOST_LANDMARKS else rng.choice(rows, _MOST_LANDMARKS, replace=False)
        factor, pivots, rank, _ = lapack.dpstrf(rbf_kernel(landmarks, gamma=gamma), tol=_RANK_TOLERANCE, lower=True)
        landmarks, factor = landmarks[pivots[:rank] - 1], factor[:rank, :rank]
        features = solve_triangular(factor, rbf_kernel(rows, landmarks, gamma).T, lower=True, overwrite_b=True).T
        coefficients = solve_triangular(factor, self._solve(features), lower=True, trans="T")
        return {"landmarks": landmarks, "coefficients": coefficients, "gamma": np.array([gamma])}

    def _solve(self, features: np.ndarray) -> np.ndarray:
        return optimal_weights(features, mu=self.mu, theta=self.theta, C=self.C)

    def _strangeness(self, items: np.ndarray) -> np.ndarray:
        return np.asarray(np.abs(self._margins(items) - 1))

    def _margins(self, items: np.ndarray) -> np.ndarray:
        batches = (items[start : start + _ROWS_AT_ONCE] for start in range(0, len(items), _ROWS_AT_ONCE))
        return np.concatenate([self._batch_margins(batch) for batch in batches])

    def _batch_margins(self, items: np.ndarray) -> np.ndarray:
        arrays = self.arrays_
        rows = scaling.scaled(items, arrays).reshape(len(items), -1)
        if "w" in arrays:
            return np.asarray(rows @ arrays["w"])
        return np.asarray(rbf_kernel(rows, arrays["landmarks"], arrays["gamma"].item()) @ arrays["coefficients"])
