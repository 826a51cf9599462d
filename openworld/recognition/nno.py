"""Nearest Non-Outlier (Bendale and Boult, 2015), the reference point: f_i(x) = max(0, 1 − ‖W(x − μ_i)‖ / τ)."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from openworld.parts import Part
from openworld.recognition.algebra import batches, squared_distances, squared_norms
from openworld.recognition.cap import spacing
from openworld.recognition.router import Means, Router
from openworld.recognition.sample import ClassSample, owners_of, stack
from openworld.recognition.scorer import Best, LeftOut

ENOUGH = 10  # examples, for a class to take part in learning W; half do, and half calibrate
MOST_ROWS, MOST_CLASSES = 5000, 500  # that W is learned on
RANK = 128  # W is the identity plus a change within this many principal axes, so it never loses a direction
STEPS = 40  # of L-BFGS
DECAY = 0.01  # draws W towards where it starts, the whitening within classes


@dataclass(frozen=True, eq=False)
class NnoScorer:
    """W is learned on the first classes and then kept, so a later class needs only its mean."""

    classes: Sequence[ClassSample]
    metric: Part

    @classmethod
    def train(cls, classes: Mapping[str, ClassSample]) -> Self:
        return cls(list(classes.values()), _learn_metric(list(classes.values())))

    def updated(self, classes: Mapping[str, ClassSample], replaced: Collection[str], revise: bool) -> Self:
        return type(self)(list(classes.values()), self.metric)

    @cached_property
    def names(self) -> list[str]:
        return [one.name for one in self.classes]

    def best(self, vectors: np.ndarray) -> Best:
        return self._best(*self._nearest(self._project(vectors), 2))

    def top(self, vectors: np.ndarray, count: int) -> list[dict[str, float]]:
        numbers, distances = self._nearest(self._project(vectors), count)
        scores = np.maximum(0, 1 - distances / self._tau).tolist()
        return [{self.names[n]: f for n, f in zip(*row, strict=True)} for row in zip(numbers, scores, strict=True)]

    def left_out(self) -> LeftOut:
        owners = owners_of([*map(len, self.classes)])
        found = [self._nearest(self._project(batch), 3) for batch in batches(stack(self.classes), 4096)]
        numbers, distances = map(np.concatenate, zip(*found, strict=True))
        distances[numbers == owners[:, None]] = np.inf
        best = self._best(np.column_stack([owners, numbers]), np.column_stack([self._to_own_mean, distances]))
        weights = [one.calibration_weights(self.metric.arrays["trained"]) for one in self.classes]
        roles = [one.rows.roles for one in self.classes]
        return LeftOut(best, owners, np.concatenate(roles), np.concatenate(weights))

    def to_parts(self) -> dict[str, Part]:
        return {"metric": self.metric}

    def _project(self, vectors: np.ndarray) -> np.ndarray:
        points = np.subtract(vectors, self.classes[0].mean)
        axes, change = self.metric.arrays["axes"], self.metric.arrays["change"]
        return np.asarray(points + points @ axes @ change @ axes.T if len(axes) == points.shape[1] else points)

    def _nearest(self, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        numbers = self._router.nearest(points.astype(np.float32), count)[1]
        return numbers, np.column_stack([squared_norms(points - self._means[column]) ** 0.5 for column in numbers.T])

    def _best(self, numbers: np.ndarray, distances: np.ndarray) -> Best:
        """From some classes for each item, and their distances."""
        winners = np.take_along_axis(numbers, distances.argmin(axis=1, keepdims=True), 1).ravel()
        first, second = np.sort(np.column_stack([distances, np.full(len(distances), np.inf)])).T[:2]
        with np.errstate(divide="ignore", invalid="ignore"):
            costs, ratios = -np.log(np.maximum(0, 1 - first / self._tau)), np.nan_to_num(first / second, nan=1)
        return Best(winners, costs * spacing.REACH**0.5, 1 - ratios**2)  # about 1 for a usual item, as in other models

    @cached_property
    def _means(self) -> np.ndarray:
        return self._project(np.stack([one.mean for one in self.classes]))

    @cached_property
    def _router(self) -> Router:
        return Router([Means(self._means, np.zeros(len(self._means)), self._means)])

    @cached_property
    def _to_own_mean(self) -> np.ndarray:
        """From each example to the mean of its classmates."""
        pairs = zip(self.classes, self._means, strict=True)
        return np.concatenate(
            [
                squared_norms(self._project(one.rows.vectors) - mean) ** 0.5 * len(one) / max(len(one) - 1, 1)
                for one, mean in pairs
            ]
        )

    @cached_property
    def _tau(self) -> float:
        """Calibration sets the threshold, so τ only has to be finite and out of its way."""
        squares = self._to_own_mean[self._to_own_mean > 0] ** 2
        if not len(squares):
            apart = squared_norms(self._means).max() or squared_norms(self.classes[0].mean) or 1.0
            return float(spacing.REACH * spacing.LONE_SHARE * apart) ** 0.5  # type: ignore[no-any-return]
        return float(np.sqrt(max(spacing.REACH * np.median(squares), spacing.REACH_PAST_GAP * squares.max())))


def _learn_metric(classes: Sequence[ClassSample]) -> Part:
    """Mensink et al.'s nearest class mean metric: maximise the likelihood of softmax(−½‖W(x − μ_c)‖²)."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    large = sorted((one for one in classes if len(one) >= ENOUGH), key=len, reverse=True)[:MOST_CLASSES]
    if len(large) < 2:
        return Part({"axes": np.empty((0, 0)), "change": np.empty((0, 0)), "trained": np.empty(0, np.uint64)})
    rows = [one.training_rows()[: MOST_ROWS // len(large)] for one in large]
    groups = [one.rows.vectors[chosen] - large[0].mean for one, chosen in zip(large, rows, strict=True)]
    owners, points = owners_of([*map(len, rows)]), np.concatenate(groups)
    axes = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)[2][:RANK].T
    points, means = points @ axes, np.stack([group.mean(axis=0) for group in groups]) @ axes
    start, identity = _whitening(points - means[owners]), np.eye(axes.shape[1])
    unit = ((points - means[owners]) @ start).std() or 1.0
    points, means = points @ start / unit, means @ start / unit

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        change = flat.reshape(identity.shape)
        x, mu = points @ (identity + change), means @ (identity + change)
        log_p = log_softmax(-squared_distances(x, mu) / 2, axis=1)
        pull = (np.eye(len(mu))[owners] - np.exp(log_p)) / len(x)
        gradient = means.T @ (pull.sum(axis=0)[:, None] * mu - pull.T @ x) - points.T @ (pull @ mu)
        value = -log_p[np.arange(len(x)), owners].mean() + DECAY * (change**2).sum()
        return value, (gradient + 2 * DECAY * change).ravel()

    found = minimize(loss, np.zeros(identity.size), jac=True, method="L-BFGS-B", options={"maxiter": STEPS})
    trained = np.concatenate([one.rows.keys[chosen] for one, chosen in zip(large, rows, strict=True)])
    change = start @ (identity + found.x.reshape(identity.shape)) - identity
    return Part({"axes": np.ascontiguousarray(axes), "change": change, "trained": trained})


def _whitening(deviations: np.ndarray) -> np.ndarray:
    """Shrinks each direction to the variance of the narrowest, trusting the variances less when rows are few."""
    variances, directions = np.linalg.eigh(deviations.T @ deviations)
    variances = variances.clip(0) + (variances.mean() * deviations.shape[1] / len(deviations) or 1.0)
    return np.asarray(directions * np.sqrt(variances.min() / variances) @ directions.T)
