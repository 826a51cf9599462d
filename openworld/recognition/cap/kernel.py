"""The CAP models of one block's classes: kernel ridge regression on one-hot targets, under an abating bound.

With d_i the distance from x to class i's nearest example, and s the block's scale:

    g_i(x) = clip(Σ_j A_ji exp(−γ ‖x − x_j‖² / s), floor, 1),  A = (K + λI)⁻¹ Y
    f_i(x) = g_i(x) exp(−α d_i² / s) while d_i ≤ τ_i, and 0 beyond

A block's best class has the highest f_i. A block of wide classes has a large s and would flatter them, so between
blocks the lowest d_i² / (g_i + b) wins, in the input's own unit.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from openworld.parts import Part
from openworld.recognition.algebra import centre_of, invert_cholesky, squared_distances, squared_norms, unit_of
from openworld.recognition.cap import ageing, spacing
from openworld.recognition.cap.detectors import ClassDetector
from openworld.recognition.cap.training_set import TrainingSet
from openworld.recognition.sample import FEW

GAMMA = 0.6  # γ: at an example's 10th neighbour, the kernel has fallen by about half
RIDGE = 0.1  # λ: lets near-duplicates with different labels disagree
ABATING = 0.1  # α: mild, so that the kernel sum picks the class wherever it has an opinion
FLOOR = 1e-3  # where the sum has none, distance alone still ranks items; likewise between copies in two blocks
RIVALRY_FLOOR = 0.2  # b: where no sum has an opinion, the nearest example decides
NEARNESS = 0.3  # the margin of an item that is far from all examples, but much nearer to one class
BOOST = 0.5  # a class with 1/k of the usual examples has its sum raised by k to this power
WIDENING = 0.25  # and its squared distances cut by k to this power, which fades to 0 as the class reaches FEW
LOCAL_ROWS = 256  # an answer in a block of more than twice as many moves only the weights of this many nearest rows
STALE_SHARE = 0.05  # of a block's rows may come and go in that way before it is solved whole again
_LOWEST_EXPONENT = -18.0  # smaller kernel values change nothing, and their products are denormal and slow
_FLOAT32_RANGE = 2e3  # beyond this ratio of squared norm to squared spacing, float32 rounds distances visibly


class Matches(NamedTuple):
    """For each item, a block's best class."""

    classes: np.ndarray
    sums: np.ndarray  # g_i
    margins: np.ndarray  # its lead over the next class
    distances: np.ndarray  # d_i², and infinite beyond τ

    def beat(self, others: Matches) -> np.ndarray:
        """Whether each is better than the same item's match in another block."""
        return np.asarray(
            self.distances / (self.sums + RIVALRY_FLOOR) < others.distances / (others.sums + RIVALRY_FLOOR)
        )

    def take(self, rows: np.ndarray | slice) -> Matches:
        return Matches(*(column[rows] for column in self))

    def put(self, rows: np.ndarray, others: Matches) -> None:
        for ours, theirs in zip(self, others, strict=True):
            ours[rows] = theirs


@dataclass(frozen=True, eq=False)
class Kernel:
    """`part` also holds how the members' rows, and then some negatives, fared when left out of the solve."""

    data: TrainingSet
    detectors: Mapping[int, ClassDetector]  # by member; each replaces that member's g_i
    part: Part

    @classmethod
    def fit(cls, data: TrainingSet, detectors: Mapping[int, ClassDetector]) -> Self:
        vectors, targets = data.vectors, data.targets
        centre, unit, distances, (scale, spacings) = _measure(data, vectors)
        exponents = np.multiply(distances, -GAMMA / scale, out=distances)
        everything = np.arange(len(exponents))
        background = min(float(np.exp(np.median(exponents[:: len(exponents) // FEW + 1]))), math.exp(-GAMMA))
        ages = ageing.pays(data.ticks, targets, lambda rows: _gram(exponents[rows], rows), background)
        weights, errors = _solve(_gram(exponents, everything, data.ticks if ages else None, background), targets)

        np.fill_diagonal(exponents, -np.inf)
        nearest = data.highest_by_member(exponents)
        gaps = np.take_along_axis(nearest[: data.own], data.owners[: data.own, None], 1).ravel() / -GAMMA
        widest = np.maximum.reduceat(np.where(np.isfinite(gaps), gaps, 0), data.starts[: len(data.members)])
        sparseness = spacing.sparseness(gaps, data.owners[: data.own])
        usual = spacings[: len(widest)] * _widths(data, sparseness)
        reach = np.maximum(spacing.REACH * usual, spacing.REACH_PAST_GAP * widest)
        meta = {"unit": unit * (scale / GAMMA) ** 0.5, "dtype": distances.dtype.name, "revised": 0}
        meta |= {"ages": ages, "background": background}
        kernel = cls(data, detectors, Part({"centre": centre, "reach": reach, "sparseness": sparseness}, meta))

        sums = (targets - errors) * kernel._boosts
        matches = kernel._match(vectors, sums, nearest)
        # A negative matters only if its own class loses here: a fresh item like it might then stay.
        rows = np.flatnonzero((everything < data.own) | (sums.argmax(axis=1) != data.owners))
        return kernel._with(weights, data.keys[rows], matches.take(rows), 0)

    def revised(self, data: TrainingSet) -> Self | None:
        """For nearly the same rows: one step of block coordinate descent, on the rows nearest those that changed.

        Its time is linear in the rows where a solve's is cubic. None when only a whole solve will do.
        """
        count, meta = len(data.owners), self.part.meta
        if count <= 2 * LOCAL_ROWS or data.names != self.data.names or len(data.members) != len(self.data.members):
            return None
        _, before, now = np.intersect1d(self.data.identities, data.identities, assume_unique=True, return_indices=True)
        added, removed = np.delete(np.arange(count), now), np.delete(np.arange(len(self.data.owners)), before)
        changes = len(added) + len(removed)
        if changes > LOCAL_ROWS // spacing.RANK or meta["revised"] + changes > STALE_SHARE * count:
            return None
        kernel, vectors, targets = replace(self, data=data), data.vectors, data.targets
        background = meta["background"]
        ages = ageing.pays(data.ticks, targets, lambda rows: _gram(kernel._exponents(vectors[rows]), rows), background)
        if ages != meta["ages"]:
            return None
        gone = self.data.vectors[removed] if len(removed) else vectors[:0]
        to_changed = kernel._exponents(np.concatenate([vectors[added], gone]))
        closeness = to_changed.max(axis=0, initial=-np.inf)
        closeness[added] = np.inf
        local = np.sort(np.argsort(-closeness, kind="stable")[:LOCAL_ROWS])
        gram = _gram(kernel._exponents(vectors[local]), local, data.ticks if ages else None, background)
        weights = np.zeros(targets.shape, np.float32)
        weights[now], weights[local] = self.part.arrays["weights"][before], 0
        weights[local], errors = _solve(gram.take(local, axis=1), targets[local] - gram @ weights)

        # Earlier rows keep their left-out matches, which so few changes hardly move.
        keys, earlier = self.left_out
        fresh, origins = added[added < data.own], np.zeros(count, int)
        origins[now] = before
        origins = np.append(origins[: data.own], np.arange(self.data.own, len(keys)))
        matches, exponents = earlier.take(origins), to_changed[: len(fresh)]
        exponents[np.arange(len(fresh)), fresh] = -np.inf
        sums = (targets[fresh] - errors[local.searchsorted(fresh)]) * kernel._boosts
        matches.put(fresh, kernel._match(vectors[fresh], sums, data.highest_by_member(exponents)))
        keys = np.append(data.keys[: data.own], keys[self.data.own :])
        return kernel._with(weights, keys, matches, meta["revised"] + changes)

    def over(self, data: TrainingSet, part: Part | None = None) -> Self:
        """The same kernel for the same rows, held by newer samples."""
        kernel = replace(self, data=data, part=part or self.part)
        if "_examples" in vars(self):
            vars(kernel)["_examples"] = self._examples
        return kernel

    def match(self, vectors: np.ndarray) -> tuple[Matches, np.ndarray]:
        """With each item's highest sum among all the classes, the negatives' included."""
        sums, nearest = self._evaluate(vectors)
        return self._match(vectors, sums, nearest), sums.argmax(axis=1)

    def probabilities(self, vectors: np.ndarray) -> np.ndarray:
        """f_i of each member."""
        return np.asarray(np.exp(self._logs(vectors, *self._evaluate(vectors)), dtype=float).clip(max=1))

    @property
    def left_out(self) -> tuple[np.ndarray, Matches]:
        """With the rows' keys."""
        return self.part.arrays["keys"], Matches(*(self.part.arrays[name] for name in Matches._fields))

    @property
    def scale(self) -> float:
        return float(GAMMA * self.part.meta["unit"] ** 2)

    def _with(self, weights: np.ndarray, keys: np.ndarray, left_out: Matches, revised: int) -> Self:
        arrays = {
            **self.part.arrays,
            **left_out._replace(classes=left_out.classes.astype(np.uint8))._asdict(),
            "keys": keys,
            "weights": weights.astype(np.float16),  # rounds a sum by about 0.001, and halves a snapshot
        }
        return self.over(self.data, Part(arrays, {**self.part.meta, "revised": revised}))

    def _exponents(self, vectors: np.ndarray) -> np.ndarray:
        """−γ d² / s to each row. A far item may overflow on the way, and then fails the test against τ as it should."""
        examples = self._examples
        items = np.empty((len(vectors), examples.shape[1]), examples.dtype)
        points = items[:, :-2]
        np.subtract(vectors, self.part.arrays["centre"], out=points, dtype=examples.dtype)
        points /= self.part.meta["unit"]
        items[:, -2], items[:, -1] = 1, np.vecdot(points, points)
        return np.asarray(items @ examples.T)

    def _evaluate(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each class's sum, and each member's highest exponent."""
        exponents = self._exponents(vectors)
        nearest = self.data.highest_by_member(exponents)
        values = np.maximum(exponents, _LOWEST_EXPONENT, dtype=np.float32)
        sums = np.exp(values, out=values) @ self._weights
        if self.part.meta["ages"]:  # the fading share is not raised: no later label offsets the latest one's
            ticks = self.data.ticks
            fading = ageing.fading(values, self.part.meta["background"], ticks.max(keepdims=True), ticks)
            sums = (1 - ageing.FADING_SHARE) * sums + fading @ self._weights / self._boosts
        return sums, nearest

    def _logs(self, vectors: np.ndarray, sums: np.ndarray, nearest: np.ndarray) -> np.ndarray:
        """log f_i of each member. It writes the detectors' scores into `sums`."""
        for member, detector in self.detectors.items():
            sums[:, member] = detector.probability(vectors)
        members = len(self.data.members)
        clipped, nearest = np.minimum(np.maximum(sums[:, :members], FLOOR), 1), nearest[:, :members]
        logs = np.log(clipped) + nearest * (ABATING / GAMMA)
        return np.asarray(np.where(nearest >= self._limits, logs, -np.inf))

    @np.errstate(invalid="ignore")  # a lone example, left out, is infinitely far from its class
    def _match(self, vectors: np.ndarray, sums: np.ndarray, nearest: np.ndarray) -> Matches:
        logs = self._logs(vectors, sums, nearest)
        members = logs.argmax(axis=1)
        at = np.arange(len(members)), members
        clipped = np.fmin(np.fmax(sums, 0), 1)
        best, clipped[at] = clipped[at], 0
        apart, second = FLOOR - np.minimum(nearest, 0), clipped.max(axis=1)
        own, apart[at] = apart[at], np.inf
        margins = best - second
        if apart.shape[1] > 1:  # what no sum claims goes to the nearest example, by its lead over the next class's
            margins += NEARNESS * np.fmax(1 - best - second, 0) * np.fmax(1 - own / apart.min(axis=1), 0)
        return Matches(members, best, margins, np.where(logs[at] > -np.inf, self._units[members] * own, np.inf))

    @cached_property
    def _examples(self) -> np.ndarray:
        """Rows as [2z, −‖z‖², −1], so that one product with items as [x, 1, ‖x‖²] gives every exponent."""
        vectors = self.data.vectors
        examples = np.empty((len(vectors), vectors.shape[1] + 2), self.part.meta["dtype"])
        points = examples[:, :-2]
        np.subtract(vectors, self.part.arrays["centre"], out=points, dtype=examples.dtype)
        points /= self.part.meta["unit"] / 2
        examples[:, -2], examples[:, -1] = np.vecdot(points, points) / -4, -1
        return examples

    @cached_property
    def _weights(self) -> np.ndarray:
        return np.asarray(self.part.arrays["weights"] * self._boosts)

    @cached_property
    def _boosts(self) -> np.ndarray:
        return np.asarray(np.maximum(1, min(FEW, self.data.usual_size) / self.data.sizes) ** BOOST, np.float32)

    @cached_property
    def _limits(self) -> np.ndarray:
        return np.asarray(-GAMMA * self.part.arrays["reach"], self.part.meta["dtype"])

    @cached_property
    def _units(self) -> np.ndarray:
        """For each member, the squared distance at which an exponent is −1."""
        return np.asarray(self.part.meta["unit"] ** 2 / _widths(self.data, self.part.arrays["sparseness"]))


def _widths(data: TrainingSet, sparseness: np.ndarray) -> np.ndarray:
    """Of the members. A small one is as wide as its examples lie apart, so far as their fewness can explain that."""
    sizes = data.sizes[: len(sparseness)]
    fewness = np.where(sizes < FEW, data.usual_size / sizes, 1).clip(1)
    assumed, seen = fewness ** (WIDENING * (1 - sizes / FEW)), np.minimum(sparseness, fewness)
    return np.asarray(np.maximum(assumed, seen))


def _measure(data: TrainingSet, vectors: np.ndarray) -> tuple[np.ndarray, float, np.ndarray, spacing.Spacing]:
    """Squared distances between all rows, from a centre and in a unit; in float64 only if heavy tails demand it."""
    centre = centre_of(vectors[: data.own])
    offsets = np.subtract(vectors, centre, dtype=np.float64)
    unit = unit_of(offsets if offsets.any() else centre)
    offsets /= unit
    for dtype in (np.float32, np.float64):
        points = offsets.astype(dtype)
        distances = squared_distances(points, points)
        np.fill_diagonal(distances, 0)
        to_origin = float(squared_norms(centre / unit))
        found = spacing.measure(distances, data.owners, data.sizes, data.own, to_origin=to_origin)
        finest = found.scale * np.minimum(found.of_classes, 1)
        if (squared_norms(points) <= _FLOAT32_RANGE * finest[data.owners]).all():
            break
    return centre, unit, distances, found


def _gram(
    exponents: np.ndarray, rows: np.ndarray, ticks: np.ndarray | None = None, background: float = 0
) -> np.ndarray:
    """These rows of K + λI, from their exponents. With `ticks`, examples age."""
    gram: np.ndarray = exponents.clip(_LOWEST_EXPONENT, 0).astype(np.float32, copy=False)
    np.exp(gram, out=gram)
    if ticks is not None:
        gram = ageing.aged(gram, background, ticks[rows], ticks)
    gram[np.arange(len(rows)), rows] = 1 + RIDGE
    return gram


def _solve(gram: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights, and each row's error had it been left out: A / diag((K + λI)⁻¹)."""
    while True:
        factor = gram.copy()
        try:
            invert_cholesky(factor)
        except np.linalg.LinAlgError:  # rows spread over more magnitudes than float64 has digits
            np.fill_diagonal(gram, 2 * gram.diagonal())
        else:
            weights = factor.T @ (factor @ targets)
            return weights, weights / np.einsum("ij,ij->j", factor, factor)[:, None]
