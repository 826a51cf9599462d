"""What the classes are about, by which the telling passage of a text is told from the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from openworld.encoders.running import unit_length

CENTRING = 0.5  # what all classes share tells a ticket from small talk, but not from a footer on the same subject
FOLDS = 2  # a text is judged by the examples of the other fold, so an example gains nothing from being one


@dataclass(frozen=True, eq=False)
class Topics:
    """For each fold, the direction of each class's mean, less part of the mean of all."""

    directions: np.ndarray  # (folds, classes, width)

    @classmethod
    def fit(cls, vectors: np.ndarray, labels: Sequence[str], folds: np.ndarray) -> Self:
        names, classes = np.unique(np.array(labels, object), return_inverse=True)
        directions = np.zeros((FOLDS, len(names), vectors.shape[1]), np.float32)
        for fold, means in enumerate(directions):
            others = folds != fold
            np.add.at(means, classes[others], vectors[others])
            counts = np.bincount(classes[others], minlength=len(names))
            if (present := counts > 0).any():
                means[present] /= counts[present, None]
                means[present] = unit_length(means[present] - CENTRING * means[present].mean(axis=0))
        return cls(directions.astype(np.float16))

    def relevance(self, passages: np.ndarray, fold: int) -> np.ndarray:
        """Each passage's cosine with the topic that it is most like."""
        cosines = unit_length(passages) @ self._directions[fold].T
        return np.asarray(cosines.max(axis=1))

    @cached_property
    def _directions(self) -> np.ndarray:
        return self.directions.astype(np.float32)
