"""`Recognizer` as a river classifier."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from river import base

from openworld.errors import OpenWorldError
from openworld.recognition import Recognizer

Row = Mapping[Hashable, Any]

_MOST_WAITING = 1000  # examples; one solve for many costs little more than for one
_LARGEST = 1e30  # the length of a row of these still fits float32


class OpenWorldClassifier(base.Classifier):
    """Predicts None for what it has not been taught, and learns a new class from its first example.

    Features are numbers. As everywhere in river, they may come and go, and a missing one is 0. They are not scaled,
    and examples are kept as they came, so a scaler in front should be fitted first and then left alone.

    Args:
        false_alarm_rate: The share of items like the taught ones to call unknown.
        model: As for `Recognizer`.

    >>> classifier = OpenWorldClassifier()
    >>> for x in range(30):
    ...     classifier.learn_one({"x": x}, "low")
    >>> classifier.predict_one({"x": 10.5}), classifier.predict_one({"x": 500})
    ('low', None)
    """

    def __init__(self, false_alarm_rate: float = 0.05, model: str = "cap") -> None:
        self.false_alarm_rate = false_alarm_rate
        self.model = model
        self._recognizer = Recognizer(false_alarm_rate=false_alarm_rate, model=model)
        self._columns: dict[Hashable, int] = {}
        self._numbers: dict[Any, int] = {}  # the recognizer knows a class by number, since a label may be any value
        self._waiting: list[tuple[Row, Any]] = []  # learned at the next prediction

    def learn_one(self, x: dict[Hashable, Any], y: Any) -> None:
        self._learn([x], [y])

    def learn_many(self, X: pd.DataFrame, y: Iterable[Any]) -> None:
        self._learn(X.to_dict("records"), list(y))

    def predict_one(self, x: dict[Hashable, Any], **kwargs: Any) -> Any:
        return self._predict([x])[0]

    def predict_many(self, X: pd.DataFrame) -> "pd.Series[Any]":
        return pd.Series(self._predict(X.to_dict("records")), X.index, object)

    @property
    def _multiclass(self) -> bool:
        return True

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"false_alarm_rate"}

    def _learn(self, rows: Sequence[Row], labels: Sequence[Any]) -> None:
        if len(rows) != len(labels) or any(
            not isinstance(label, Hashable) or pd.isna(label) is True for label in labels
        ):
            raise OpenWorldError("give one label for each example; None stands for unknown, and cannot be taught")
        self._waiting += zip([*map(_checked, rows)], labels, strict=True)
        if len(self._waiting) >= _MOST_WAITING:
            self._catch_up()

    def _predict(self, rows: Sequence[Row]) -> list[Any]:
        self._catch_up()
        self._recognizer.false_alarm_rate = self.false_alarm_rate
        names, labels = self._recognizer.recognize(self._vectors([*map(_checked, rows)])).labels, list(self._numbers)
        return [None if name is None else labels[int(name)] for name in names]

    def _catch_up(self) -> None:
        if not self._waiting:
            return
        rows, labels = zip(*self._waiting, strict=True)
        if new := {feature for row in rows for feature in row if feature not in self._columns}:
            self._columns |= {feature: at for at, feature in enumerate(sorted(new, key=repr), len(self._columns) + 1)}
            self._recognizer.widen(len(new))
        numbers = [self._numbers.setdefault(label, len(self._numbers)) for label in labels]
        self._recognizer.learn(self._vectors(rows), numbers)
        self._waiting = []

    def _vectors(self, rows: Sequence[Row]) -> np.ndarray:
        """Column 0 holds the length of all features that no example has, which keeps every distance exact."""
        vectors = np.zeros((len(rows), len(self._columns) + 1), np.float32)
        for vector, row in zip(vectors, rows, strict=True):
            vector[[self._columns.get(feature, 0) for feature in row]] = list(row.values())
            vector[0] = math.hypot(*(value for feature, value in row.items() if feature not in self._columns))
        return vectors


def _checked(row: Row) -> Row:
    for feature, value in row.items():
        if not isinstance(value, Real | np.bool_) or not abs(float(value)) <= _LARGEST:
            raise OpenWorldError(f"feature {feature!r} is {value!r}; give numbers within ±{_LARGEST:g}")
    return dict(row)
