"""A one-class method as the model of one class, in place of its kernel sum."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from openworld import oneclass
from openworld.parts import Part
from openworld.recognition.sample import ClassSample

DETECTORS = {"deep-svdd": "DeepSVDD", "goad": "GOAD", "ocodm": "OCODM"}
ENOUGH = 50  # examples; half train the detector, and half calibrate it


@dataclass(frozen=True, eq=False)
class ClassDetector:
    """`scores` holds the keys of the rows that trained the detector, and how the other rows scored."""

    weights: Part
    scores: Part

    @classmethod
    def train(cls, model: str, examples: ClassSample) -> Self:
        rows = examples.training_rows()
        detector = getattr(oneclass, DETECTORS[model])(random_state=0).fit(examples.rows.vectors[rows])
        usual, high = np.quantile(-detector.score_samples(np.delete(examples.rows.vectors, rows, axis=0)), [0.5, 0.9])
        meta = {"name": examples.name, "high": float(high), "spread": float(high - usual) or abs(float(high)) or 1.0}
        return cls(detector.to_part(), Part({"trained": examples.rows.keys[rows]}, meta))

    @property
    def trained(self) -> np.ndarray:
        return self.scores.arrays["trained"]

    def probability(self, vectors: np.ndarray) -> np.ndarray:
        """About 0.6 for the class's median item and 0.35 at its 90th percentile, which lets kernel sums compete."""
        excess = (-self._detector.score_samples(vectors) - self.scores.meta["high"]) / self.scores.meta["spread"]
        return np.asarray((1 + np.logaddexp(0, excess)) ** -2.0)

    @cached_property
    def _detector(self) -> Any:
        return getattr(oneclass, self.weights.meta["detector"]).from_part(self.weights)
