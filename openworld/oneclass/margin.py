"""Solves OCODM's primal problem exactly, by a finite Newton method.

    minimise ½‖w‖² + C / (2m(1−θ)²) Σ (ξ² + με²),  with ξ = max(0, 1 − θ − w·x) and ε = max(0, w·x − 1 − θ)

Once it is known which rows fall below the band 1 ± θ and which above, this is ridge regression. Newton's method
alternates between the two, and ends when the rows keep their sides: a few passes, where the dual QP has 2m unknowns.
"""

import numpy as np
from scipy.linalg import solve
from scipy.optimize import brentq

# It ends within a few dozen steps; the cap only stops rounding from moving a row across the band's edge for ever.
_MOST_STEPS = 500
_SMALLEST_MOVE = 1e-12


def optimal_weights(features: np.ndarray, *, mu: float, theta: float, C: float) -> np.ndarray:
    penalty = C / (len(features) * (1 - theta) ** 2)

    def costs_and_edges(margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row adds ½ cost (margin − edge)² to the objective."""
        edges = margins.clip(1 - theta, 1 + theta)
        return penalty * ((margins < edges) + mu * (margins > edges)), edges

    def slope(length: float, w: np.ndarray, step: np.ndarray, margins: np.ndarray, moves: np.ndarray) -> float:
        moved = margins + length * moves
        costs, edges = costs_and_edges(moved)
        return float((w + length * step) @ step + (costs * (moved - edges)) @ moves)

    w, margins = np.zeros(features.shape[1]), np.zeros(len(features))
    for _ in range(_MOST_STEPS):
        step = _ridge(features, *costs_and_edges(margins)) - w
        moves = features @ step
        line = (w, step, margins, moves)
        if np.abs(moves).max() < _SMALLEST_MOVE or slope(0, *line) >= 0:
            break
        length = 1.0 if slope(1, *line) <= 0 else brentq(slope, 0, 1, line)
        w, margins = w + length * step, margins + length * moves
    return w


def _ridge(features: np.ndarray, costs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Minimises ½‖w‖² + ½ Σ cost (w·x − target)², through the smaller of the two Gram matrices."""
    active = costs > 0
    roots = np.sqrt(costs[active])
    x, y = features[active], roots * targets[active]
    x *= roots[:, None]
    if len(x) >= x.shape[1]:
        return np.asarray(solve(x.T @ x + np.eye(x.shape[1]), x.T @ y, assume_a="pos"))
    return np.asarray(x.T @ solve(x @ x.T + np.eye(len(x)), y, assume_a="pos"))
