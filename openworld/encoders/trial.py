"""How well left-out rows are named, and left-out classes noticed, under some weights of the blocks of features.

It runs the recogniser's kernel model on a sample, where one inverse gives every row's left-out prediction.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from openworld.recognition.algebra import invert_cholesky
from openworld.recognition.cap.kernel import GAMMA, RIDGE
from openworld.recognition.cap.nonconformity import Nonconformity
from openworld.recognition.cap.spacing import RANK

FOLDS = 3  # of the classes
MIN_CLASSES = 6  # with fewer, none is left out: what notices one class says little of the next
SOFTNESS = 0.25  # of the usual margin; a near miss counts as part of a mistake, which steadies a small sample
EVIDENCE = 2.0  # standard errors of gain, before a weight moves
LEAST_GAIN = 0.001  # and this much more, since a loss near 0 has next to no error
PASSES = 2
_LOWEST_EXPONENT = -18.0


@dataclass(frozen=True)
class Trial:
    classes: np.ndarray
    left_out: Sequence[np.ndarray]  # for each round, a mask of the rows whose classes play the unknown
    judged: np.ndarray  # a mask of the rows that no network trained on

    @classmethod
    def of(cls, classes: np.ndarray) -> Self:
        several = classes.max() + 1 >= MIN_CLASSES
        rounds = [classes % FOLDS == fold for fold in range(FOLDS)] if several else [classes < 0]
        return cls(classes, rounds, np.ones(len(classes), bool))

    def best_weights(
        self, distances: Sequence[np.ndarray], weights: Sequence[float], choices: Sequence[Sequence[float]]
    ) -> list[float]:
        """Coordinate descent from `weights`, given each block's squared distances and the weights that it may take."""

        def losses_of(trial: Sequence[float]) -> np.ndarray:
            total = np.zeros_like(distances[0])
            for block, weight in zip(distances, trial, strict=True):
                total += weight * block
            return self.losses(total)

        best = tuple(weights)
        tried = {best: losses_of(best)}
        for _ in range(PASSES):
            for block, allowed in enumerate(choices):
                others = [(*best[:block], weight, *best[block + 1 :]) for weight in allowed]
                tried |= {other: losses_of(other) for other in others if other not in tried}
                proven = [other for other in others if self._is_proven(tried[best] - tried[other])]
                best = min(proven, key=lambda other: float(tried[other].sum()), default=best)
        return list(best)

    def losses(self, distances: np.ndarray) -> np.ndarray:
        """Each row's part of the share of mistakes, and its part of 1 − AUROC."""
        losses = np.zeros((2, len(self.classes)))
        for left_out in self.left_out:
            known, unknown = np.flatnonzero(~left_out), np.flatnonzero(left_out)
            mistakes, strangeness = self._fare(distances, known, unknown)
            judged = known[self.judged[known]]
            losses[0, judged] += mistakes[self.judged[known]] / len(judged)
            if len(unknown):
                ours, theirs = strangeness[judged], strangeness[unknown]
                losses[1, judged] += _share_below(theirs, ours) / (2 * len(judged))
                losses[1, unknown] += (1 - _share_below(ours, theirs)) / (2 * len(unknown))
        return losses / len(self.left_out)

    def _is_proven(self, gains: np.ndarray) -> bool:
        """The next item is drawn like a row, but the next unknown like a class, and few classes prove little."""
        by_class = np.bincount(self.classes, gains[1])
        count = len(by_class)
        variance = gains[0].var() * len(self.classes) + by_class.var() * count**2 / max(1, count - 3)
        return bool(gains.sum() > EVIDENCE * variance**0.5 + LEAST_GAIN)

    def _fare(self, distances: np.ndarray, known: np.ndarray, unknown: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How wrong each known row is when left out, and how strange every row is."""
        to_known, own = distances[:, known], (known, np.arange(len(known)))
        rank = min(RANK, len(known) - 1)
        spacings = np.partition(to_known[known], rank)[:, rank]
        scale = float(np.median(spacings) or to_known.mean() or 1)
        kernel = np.exp(np.maximum(-GAMMA / scale * to_known, _LOWEST_EXPONENT))
        kernel[own] = 1 + RIDGE
        targets = np.equal.outer(self.classes[known], np.unique(self.classes[known])).astype(np.float32)
        factor = kernel[known].astype(np.float64)
        try:
            invert_cholesky(factor)
        except np.linalg.LinAlgError:  # rows spread over more magnitudes than their distances have digits
            return np.ones(len(known)), np.zeros(len(self.classes))
        weights = factor.T @ (factor @ targets)
        sums = np.empty((len(self.classes), targets.shape[1]))
        sums[unknown] = kernel[unknown] @ weights
        sums[known] = targets - weights / np.square(factor).sum(axis=0)[:, None]

        rivals = np.where(targets > 0, 0, sums[known])
        margins = np.vecdot(sums[known], targets) - rivals.max(axis=1)
        mistakes = 0.5 - 0.5 * np.tanh(margins / (2 * SOFTNESS * np.abs(margins).mean() or 1))
        to_known[own] = np.inf
        best, nearest = sums.max(axis=1).clip(0, 1), to_known.min(axis=1)
        fresh = known[self.judged[known]]
        return mistakes, Nonconformity.fit(best[fresh], nearest[fresh], scale).of(best, nearest)


def _share_below(reference: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """A tie counts half."""
    ordered = np.sort(reference)
    return np.asarray((ordered.searchsorted(scores) + ordered.searchsorted(scores, "right")) / (2 * len(ordered)))
