"""ν: from nonconformity to novelty and a conformal p-value, by how the examples fared when left out."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from openworld.recognition.confidence import Confidence, ceiling
from openworld.recognition.sample import FEW, Role
from openworld.recognition.scorer import Best, LeftOut

# No class may bear more than this multiple of the false alarm rate. Equal rates for all would let far more unknowns
# in through the widest classes.
CLASS_EXCESS = 2.4
RATES = np.array([0.2, 0.1, 0.05, 0.02, 0.01, 0.005])  # where that is enforced; novelty is linear in between
LEAST_RANK = 3  # a class's two strangest examples say too little about its tail
FADING = 0.05  # past a spared tail, leniency ends once 1 − novelty has fallen by this share, so strangers gain nothing
SPARED_UP_TO = 0.97  # of novelty, about 30 times a usual nonconformity. No feedback makes farther space familiar
CONFIDENCE_ROWS = 4000  # left-out examples; plenty for three coefficients
_TIE = 1e-4  # novelties this close count as equal, so that rounding cannot turn a tie into an alarm


@dataclass(frozen=True)
class Tail:
    """The weighted share of examples that are at least as novel as an item."""

    novelty: np.ndarray  # ascending
    shares: np.ndarray  # for each of those, and then for an item beyond them all

    @classmethod
    def of(cls, novelty: np.ndarray, weights: np.ndarray) -> Self:
        order = np.argsort(novelty)
        item = weights.mean() if len(weights) else 1.0  # the item counts itself, as in any conformal p-value
        descending = np.append(item, np.flip(weights.take(order)))
        above = np.flip(descending.cumsum())
        return cls(novelty[order], above / above[0])

    def p_values(self, novelty: np.ndarray) -> np.ndarray:
        p_values: np.ndarray = self.shares[self._with_ties.searchsorted(novelty)]
        last = self._with_ties[-1] if len(self.novelty) else 0.0
        if novelty.max() > last or last >= 1:
            # Ranks end at 1 / (n + 1), which few examples leave above the rate. From there p falls as f_i does.
            with np.errstate(divide="ignore", invalid="ignore"):
                excess = np.where(novelty > last, 1 / (1 - novelty) - 1 / (1 - last), 0)
            p_values *= np.exp(-excess) * (novelty < 1)
        return p_values

    def thresholds(self, rates: np.ndarray) -> np.ndarray:
        places = (-self.shares).searchsorted(-rates) - 1
        return np.asarray(self.novelty[places.clip(0, len(self.novelty) - 1)])

    @cached_property
    def _with_ties(self) -> np.ndarray:
        return np.asarray(self.novelty + _TIE * self.novelty * (1 - self.novelty))


@dataclass(frozen=True)
class Leniency:
    """Rising piecewise linear maps of novelty, one for each class that needs it. Map k is laid over [2k, 2k + 1]."""

    offsets: np.ndarray  # 2k for each class; map 0 changes nothing
    before: np.ndarray
    after: np.ndarray

    @classmethod
    def fit(cls, classes: int, left_out: LeftOut, typical: np.ndarray) -> Self:
        """Pulls each class's own tail down to the thresholds of all, where it would otherwise bear too many alarms."""
        leniency = cls(np.zeros(classes), np.array([0.0, 1.0]), np.array([0.0, 1.0]))
        answered = np.bincount(left_out.owners[typical], minlength=classes) < FEW  # these have nothing better to go by
        rows = typical | (answered[left_out.owners] & (left_out.weights > 0))
        owners = left_out.owners[rows]
        counts = np.bincount(owners, minlength=classes)
        large = np.flatnonzero(counts >= FEW)
        if classes == 1 or not len(large) or not typical.any():
            return leniency
        plain, best = leniency.novelty(left_out.best.take(rows)), left_out.best.take(typical)
        ranks = (CLASS_EXCESS * RATES * (counts[large, None] + 1)).astype(int)  # from the most novel
        tails = plain[np.lexsort((plain, owners))][counts.cumsum()[large, None] - np.maximum(ranks, 1)]
        for _ in range(3):  # sparing one class moves the thresholds, which may expose another
            thresholds = Tail.of(leniency.novelty(best), left_out.weights[typical]).thresholds(RATES)
            spared = ((tails > thresholds) & (ranks >= LEAST_RANK)).any(axis=1)
            if spared.any():
                leniency = cls._through(classes, large[spared], tails[spared], ranks[spared] >= LEAST_RANK, thresholds)
        return leniency

    @classmethod
    def _through(
        cls, classes: int, spared: np.ndarray, tails: np.ndarray, known: np.ndarray, thresholds: np.ndarray
    ) -> Self:
        offsets = np.zeros(classes)
        offsets[spared] = 2 * np.arange(1, len(spared) + 1)
        ends = np.ones((len(spared), 1))
        faded = 1 - (1 - FADING) * (1 - (tails * known).max(axis=1, keepdims=True))
        before = np.hstack([0 * ends, tails, faded, ends]) + offsets[spared, None]
        after = np.hstack([0 * ends, np.minimum(tails, thresholds), faded, ends])
        used = np.hstack([ends, known, ends, ends]) > 0
        before = np.maximum.accumulate(np.where(used, before, 0), axis=1)
        used[:, 1:] &= np.diff(before) > 0
        return cls(offsets, np.append([0, 1], before[used]), np.append([0, 1], after[used]))

    def novelty(self, best: Best) -> np.ndarray:
        plain = 1 - 1 / (1 + np.maximum(best.nonconformity, 0, dtype=float))
        if len(self.before) == 2:  # no class is spared
            return np.asarray(plain)
        return np.asarray(np.interp(plain + self.offsets[best.classes], self.before, self.after))


class Feedback(NamedTuple):
    """Stored items as they were scored on arrival: the latest that people have labelled, and the latest of all."""

    novelty: np.ndarray
    margins: np.ndarray
    right: np.ndarray  # whether the closest class proved right
    weights: np.ndarray
    stream_novelty: np.ndarray
    stream_margins: np.ndarray
    stream_weights: np.ndarray


class Calibration:
    """Novelty never depends on the false alarm rate. A p-value does only in which examples it is ranked among.

    With feedback, an item is also ranked among the stream's latest items, each counting by its weight and the chance
    that it was of its closest class. The higher p-value stands, so feedback can only spare items.
    """

    def __init__(self, classes: int, left_out: LeftOut, feedback: Feedback | None) -> None:
        self.left_out = left_out
        self._usable = left_out.weights > 0
        self._typical = self._usable & (left_out.roles == Role.TYPICAL)
        self._leniency = Leniency.fit(classes, left_out, self._typical)
        self._novelty = self.novelty(left_out.best)
        self._certain = self._tail(self._typical)
        self._reference = self._certain if len(self._certain.novelty) >= FEW else self._rough
        self._confidence, self._stream = self._fit_confidence(), None
        if feedback and len(feedback.novelty):
            p_values = self._reference.p_values(feedback.novelty)
            self._confidence = self._confidence.corrected(feedback.margins, p_values, feedback.right, feedback.weights)
            counted = (feedback.stream_weights > 0) & (feedback.stream_novelty <= SPARED_UP_TO)
            if counted.sum() >= FEW:
                chances = self.confidence(feedback.stream_novelty, feedback.stream_margins) * feedback.stream_weights
                self._stream = Tail.of(feedback.stream_novelty[counted], chances[counted])

    def novelty(self, best: Best) -> np.ndarray:
        return self._leniency.novelty(best)

    def approximate(self, rate: float) -> bool:
        return bool(self._certain.shares[-1] > rate)

    def p_values(self, novelty: np.ndarray, rate: float) -> np.ndarray:
        p_values = (self._rough if self.approximate(rate) else self._certain).p_values(novelty)
        return p_values if self._stream is None else np.maximum(p_values, self._stream.p_values(novelty))

    def confidence(self, novelty: np.ndarray, margins: np.ndarray) -> np.ndarray:
        p_values = self._reference.p_values(novelty)
        chances = self._confidence.of(margins, p_values)
        if self._stream is not None:
            chances = np.minimum(chances, ceiling(np.maximum(p_values, self._stream.p_values(novelty))))
        return chances

    def class_rates(self, rate: float) -> list[float | None]:
        """The share of each class's left-out examples that are alarms; None if it has no typical ones."""
        owners, classes = self.left_out.owners[self._typical], len(self._leniency.offsets)
        if not len(owners):
            return [None] * classes
        alarms = self.p_values(self._novelty[self._typical], rate) <= rate
        totals = zip(np.bincount(owners, alarms, classes), np.bincount(owners, minlength=classes), strict=True)
        return [float(raised / count) if count else None for raised, count in totals]

    def left_out_p_values(self, rate: float) -> np.ndarray:
        """Examples that trained the encoder look familiar, so they are ranked among themselves."""
        p_values, fitted = self.p_values(self._novelty, rate), self.left_out.roles == Role.FITTED
        novelty = self._novelty[fitted]
        p_values[fitted] = (len(novelty) - np.sort(novelty).searchsorted(novelty)) / (len(novelty) + 1)
        return p_values

    def _fit_confidence(self) -> Confidence:
        rows = np.flatnonzero(self._usable)
        rows = rows[:: len(rows) // CONFIDENCE_ROWS + 1]
        best, weights = self.left_out.best.take(rows), self.left_out.weights[rows]
        p_values = self._reference.p_values(self._novelty[rows]) if len(rows) else weights
        # With a negative margin another block's class leads, and a fresh item would have gone there.
        right = (best.classes == self.left_out.owners[rows]) & (best.margins >= 0)
        return Confidence.fit(abs(best.margins), p_values, right, weights * len(rows) / (weights.sum() or 1))

    @cached_property
    def _rough(self) -> Tail:
        return self._tail(self._usable)

    def _tail(self, rows: np.ndarray) -> Tail:
        return Tail.of(self._novelty[rows], self.left_out.weights[rows])
