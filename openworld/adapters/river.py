"""`Recognizer` as a river classifier."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import repeat
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from river import base

from openworld.errors import OpenWorldError
from openworld.recognition import Recognizer, Verdicts

_MOST_WAITING = 1000  # examples; one solve for many costs little more than for one
_LARGEST = 1e30  # the length of a row of these still fits float32


class _Rows(NamedTuple):
    features: tuple[Hashable, ...]
    values: np.ndarray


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
        self._waiting: list[_Rows] = []  # learned at the next prediction
        self._waiting_classes: list[int] = []

    def learn_one(self, x: dict[Hashable, Any], y: Any) -> None:
        self._learn(_of_dict(x), [y])

    def learn_many(self, X: pd.DataFrame, y: Iterable[Any]) -> None:
        self._learn(_of_frame(X), list(y))

    def predict_one(self, x: dict[Hashable, Any], **kwargs: Any) -> Any:
        return self._predict(_of_dict(x))[0]

    def predict_many(self, X: pd.DataFrame) -> pd.Series[Any]:
        return pd.Series(self._predict(_of_frame(X)), X.index, object)

    def confidence_one(self, x: dict[Hashable, Any]) -> float:
        """The chance that its closest class is right."""
        return float(self._recognize(_of_dict(x)).confidence[0])

    @property
    def _multiclass(self) -> bool:
        return True

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"false_alarm_rate"}

    def _learn(self, rows: _Rows, labels: Sequence[Any]) -> None:
        if len(rows.values) != len(labels) or any(not isinstance(y, Hashable) or pd.isna(y) is True for y in labels):
            raise OpenWorldError("give one label for each example; None stands for unknown, and cannot be taught")
        self._waiting.append(rows)
        self._waiting_classes += [self._numbers.setdefault(label, len(self._numbers)) for label in labels]
        if len(self._waiting_classes) >= _MOST_WAITING:
            self._catch_up()

    def _predict(self, rows: _Rows) -> list[Any]:
        labels = list(self._numbers)
        return [None if name is None else labels[int(name)] for name in self._recognize(rows).labels]

    def _recognize(self, rows: _Rows) -> Verdicts:
        self._catch_up()
        self._recognizer.false_alarm_rate = self.false_alarm_rate
        return self._recognizer.recognize(self._vectors(rows))

    def _catch_up(self) -> None:
        if not self._waiting:
            return
        if new := set().union(*(rows.features for rows in self._waiting)) - self._columns.keys():
            self._columns |= {feature: at for at, feature in enumerate(sorted(new, key=repr), len(self._columns) + 1)}
            self._recognizer.widen(len(new))
        self._recognizer.learn(np.concatenate([*map(self._vectors, self._waiting)]), self._waiting_classes)
        self._waiting, self._waiting_classes = [], []

    def _vectors(self, rows: _Rows) -> np.ndarray:
        """Column 0 holds the length of all features that no example has, which keeps every distance exact."""
        columns = np.fromiter(map(self._columns.get, rows.features, repeat(0)), int)
        vectors = np.zeros((len(rows.values), len(self._columns) + 1), np.float32)
        vectors[:, columns] = rows.values
        vectors[:, 0] = np.linalg.norm(rows.values[:, columns == 0].astype(float), axis=1)
        return vectors


def _of_dict(x: Mapping[Hashable, Any]) -> _Rows:
    return _checked(tuple(x), [list(x.values())])


def _of_frame(X: pd.DataFrame) -> _Rows:
    return _checked(tuple(X.columns), X.to_numpy())


def _checked(features: tuple[Hashable, ...], cells: Any) -> _Rows:
    """Cells are looked at one by one only when numpy does not find them all plain numbers."""
    with suppress(ValueError):
        values = np.asarray(cells)
        if values.ndim == 2 and values.dtype.kind in "biuf" and (abs(values) <= _LARGEST).all():
            return _Rows(features, values.astype(np.float32))
    for row in cells:
        for feature, value in zip(features, row, strict=True):
            if not isinstance(value, Real | np.bool_) or not abs(float(value)) <= _LARGEST:
                raise OpenWorldError(f"feature {feature!r} is {value!r}; give numbers within ±{_LARGEST:g}")
    return _Rows(features, np.array(cells, np.float32))
