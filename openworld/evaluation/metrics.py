"""Open-world metrics (Bendale and Boult, CVPR 2015), and the scoring of alerts. Arrays in, figures out."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, fields
from statistics import median
from typing import Self

import numpy as np
from sklearn.metrics import roc_auc_score, roc_curve

from openworld.evaluation.figures import Alerts, OpenSet, Routing, Setting

PURITY = 0.7  # the share of an alert's items that one class must have, for a person to see that class in it
SURE = 0.95  # the confidence at which a team would route without looking
CONFIDENCES = (0, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.925, SURE, 0.975, 0.99)
ROC_POINTS = 200  # about one for every two pixels of the plot


@dataclass(frozen=True)
class Outcomes:
    """Verdicts beside the truth, one entry per item. Class names are in arrays of objects, with None for unknown."""

    truth: np.ndarray
    is_new: np.ndarray
    labels: np.ndarray
    closest: np.ndarray
    p_values: np.ndarray
    confidence: np.ndarray

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @property
    def right(self) -> np.ndarray:
        return np.asarray(self.labels == self.truth)

    @property
    def closest_right(self) -> np.ndarray:
        return np.asarray(self.closest == self.truth)

    @property
    def unknown(self) -> np.ndarray:
        return np.array([label is None for label in self.labels], bool)


def open_set(outcomes: Outcomes) -> OpenSet:
    """The AUROC ranks p-values rather than novelty, since only they mean the same in every round's world."""
    new, known, unknown, right = outcomes.is_new, ~outcomes.is_new, outcomes.unknown, outcomes.right
    f_new, m_new, error = _errors(outcomes, unknown)
    return OpenSet(
        known_items=int(known.sum()),
        new_items=int(new.sum()),
        accuracy=float(right[known].mean()),
        wrong_class=float((~right & ~unknown)[known].mean()),
        f_new=f_new,
        m_new=m_new,
        open_world_error=error,
        closed_set_error=float((~outcomes.closest_right)[known].mean()),
        auroc=float(roc_auc_score(new, -outcomes.p_values)) if new.any() else None,
    )


def trade_off(outcomes: Outcomes, rates: Iterable[float]) -> list[Setting]:
    return [Setting(rate, *_errors(outcomes, outcomes.p_values <= rate)) for rate in rates]


def _errors(outcomes: Outcomes, unknown: np.ndarray) -> tuple[float, float | None, float | None]:
    """F_new, M_new and the open-world error, if these items are called unknown and the rest get their closest class."""
    new, known = outcomes.is_new, ~outcomes.is_new
    f_new = float(unknown[known].mean())
    if not new.any():
        return f_new, None, None
    m_new = float((~unknown[new]).mean())
    return f_new, m_new, float((unknown | (~outcomes.closest_right))[known].mean()) + m_new


def automation(outcomes: Outcomes) -> list[Routing]:
    known, right = ~outcomes.is_new, outcomes.closest_right

    def precision(rows: np.ndarray) -> float | None:
        return float(right[rows].mean()) if rows.any() else None

    def at(confidence: float) -> Routing:
        sure = outcomes.confidence >= confidence
        with_new = None if known.all() else precision(sure)
        return Routing(confidence, float(sure[known].mean()), precision(sure & known), with_new)

    return list(map(at, CONFIDENCES))


def roc(outcomes: Outcomes) -> list[tuple[float, float]]:
    if not outcomes.is_new.any():
        return []
    false, true, _ = roc_curve(outcomes.is_new, -outcomes.p_values)
    kept = np.unique(np.linspace(0, len(false) - 1, ROC_POINTS).round().astype(int))
    return list(zip(false[kept].tolist(), true[kept].tolist(), strict=True))


def accuracies(outcomes: Outcomes) -> tuple[float, float]:
    """On the old classes and on the new ones."""
    return float(outcomes.right[~outcomes.is_new].mean()), float(outcomes.right[outcomes.is_new].mean())


@dataclass(frozen=True)
class Raised:
    """A `new_class` alert: how many items had arrived by then, and which of them it named."""

    arrived: int
    places: Sequence[int]


@dataclass(frozen=True)
class Detection:
    """One stream's alerts, scored."""

    stream: Counter[str]
    delays: dict[str, int | None]  # for each new class, how many of its items had come by its first alert
    repeats: int
    mixed: int
    false: int


def score_alerts(raised: Iterable[Raised], stream: np.ndarray, new: Collection[str]) -> Detection:
    """`stream` holds the true class of each item, in the order of arrival."""
    delays: dict[str, int | None] = dict.fromkeys(new)
    repeats = mixed = false = 0
    for alert in raised:
        members = Counter(stream[list(alert.places)])
        name, count = members.most_common(1)[0]
        if 2 * sum(members[each] for each in new) <= members.total():
            false += 1
        elif count / members.total() < PURITY:
            mixed += 1
        elif delays[name] is None:
            delays[name] = int((stream[: alert.arrived] == name).sum())
        else:
            repeats += 1
    return Detection(Counter(stream), delays, repeats, mixed, false)


def total_alerts(detections: Sequence[Detection]) -> Alerts:
    delays = [delay for each in detections for delay in each.delays.values()]
    announced = [delay for delay in delays if delay is not None]
    return Alerts(
        stream_items=sum(each.stream.total() for each in detections),
        new_classes=len(delays),
        announced=len(announced),
        items_before_alert=median(announced) if announced else None,
        repeats=sum(each.repeats for each in detections),
        mixed=sum(each.mixed for each in detections),
        false=sum(each.false for each in detections),
    )
