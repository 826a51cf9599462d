"""`Recognizer` as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from openworld.errors import OpenWorldError
from openworld.recognition import Recognizer, Verdicts


class OpenWorldClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Learns a new class in any `partial_fit`, and can answer "none of these". It does not scale the features.

    Args:
        unknown_label: What `predict` gives for an unknown. None gives its closest class, so that every answer is in
            `classes_`, as scikit-learn's tools expect; `p_values` then tells the unknowns.
        false_alarm_rate: The share of rows like the taught ones to call unknown. It can change after `fit`.
        model: As for `Recognizer`.

    >>> normal = np.random.default_rng(0).normal(size=(50, 2))
    >>> OpenWorldClassifier(unknown_label=-1).fit(normal, [7] * 50).predict([[0, 0], [9, 9]]).tolist()
    [7, -1]
    """

    def __init__(self, *, unknown_label: Any = None, false_alarm_rate: float = 0.05, model: str = "cap") -> None:
        self.unknown_label = unknown_label
        self.false_alarm_rate = false_alarm_rate
        self.model = model

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        return self._learn(X, y, reset=True)

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """`classes` is ignored: a class exists from its first example on."""
        return self._learn(X, y, reset=not hasattr(self, "recognizer_"))

    def predict(self, X: ArrayLike) -> np.ndarray:
        verdicts = self._recognize(X)
        closest = np.array([self._labels[int(name or 0)] for name in verdicts.closest], self.classes_.dtype)
        if self.unknown_label is None:
            return closest
        if self.unknown_label in self._labels:
            raise OpenWorldError(f"unknown_label {self.unknown_label!r} is also a class; choose another")
        if isinstance(self.unknown_label, str) != isinstance(self._labels[0], str):
            closest = closest.astype(object)  # or numpy would turn the numbers into text
        return np.where([label is None for label in verdicts.labels], np.array(self.unknown_label), closest)

    def p_values(self, X: ArrayLike) -> np.ndarray:
        """A row is unknown when its p-value is at most `false_alarm_rate`."""
        return self._recognize(X).p_values

    def confidence(self, X: ArrayLike) -> np.ndarray:
        """The chance that each row's closest class is right."""
        return self._recognize(X).confidence

    def _learn(self, X: ArrayLike, y: ArrayLike, *, reset: bool) -> Self:
        """The recognizer knows a class by its place in `_labels`, since a label need not be a valid class name."""
        vectors, labels = validate_data(self, X, y, reset=reset, dtype=np.float32)
        check_classification_targets(labels)
        classes = np.unique(labels) if reset else unique_labels(self.classes_, labels)
        recognizer = Recognizer(false_alarm_rate=self.false_alarm_rate, model=self.model) if reset else self.recognizer_
        known = list(dict.fromkeys([*([] if reset else self._labels), *classes.tolist()]))
        numbers = {label: number for number, label in enumerate(known)}
        recognizer.learn(vectors, [numbers[label] for label in labels.tolist()])
        self.classes_: np.ndarray = classes
        self.recognizer_: Recognizer = recognizer
        self._labels: list[Any] = known
        return self

    def _recognize(self, X: ArrayLike) -> Verdicts:
        check_is_fitted(self, "recognizer_")
        recognizer = self.recognizer_.copy()
        recognizer.false_alarm_rate = self.false_alarm_rate
        return recognizer.recognize(validate_data(self, X, reset=False, dtype=np.float32))
