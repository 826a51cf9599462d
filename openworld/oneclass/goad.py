"""GOAD as a scikit-learn outlier detector."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from openworld.oneclass import scaling
from openworld.oneclass.detector import Contamination, Detector, NonNegative, Positive, Seed, Sizes

if TYPE_CHECKING:
    from openworld.oneclass.transformations import Distances

_TABLE_WIDTHS, _IMAGE_WIDTHS = (32,), (128,)
_TABLE_BATCH, _IMAGE_BATCH = 64, 4
# The centres and the threshold come from at most this many training items, since each costs M forward passes.
_MOST_REFERENCE_ROWS, _MOST_REFERENCE_IMAGES = 5000, 500
# ε gives far items the score of a uniform guess, which must stay well above normal scores for them to stand out.
_CLEARLY_BELOW_UNIFORM = 0.5


@dataclass(kw_only=True, eq=False, repr=False)
class GOAD(Detector):
    """Learns to tell which of M transformations was applied to a normal item. Anomalies are where that fails.

    From Bergman and Hoshen, "Classification-Based Anomaly Detection for General Data", ICLR 2020. Tables get random
    linear maps and an MLP; images get 72 flips, shifts and quarter turns, and a CNN.

    Args:
        transformations: For tables, M. More are steadier, and time grows with up to its square.
        projection: For tables, the dimensions that each map projects to.
        widths: Units of the dense layers, the last being the features' dimensions. None picks by the kind of item.
        filters: For images, the filters of each convolution. A layer that widens also halves the sides.
        epsilon: The ε that makes P(m | T(x, m)) uniform far from every centre; 0 turns it off. None puts "far" just
            beyond the training items, unless a uniform P would pass for normal, as on most tables; then it takes 0.
        epochs: Passes over the items, each in all M transformations.
        batch_size: Items per step of Adam. None takes 64 rows or 4 images.
        learning_rate: Adam's; the last 40% of training runs at a tenth of it.
        contamination: The share of training items that `predict` calls anomalies.
        random_state: Makes a fit repeatable on one machine.

    >>> normal = np.random.default_rng(0).normal([20, 3000], [1, 100], (500, 2))
    >>> GOAD(random_state=0).fit(normal).predict([[20, 3000], [35, 3000]]).tolist()
    [1, -1]
    """

    transformations: Annotated[int, Field(ge=2)] = 64
    projection: PositiveInt = 32
    widths: Sizes | None = None
    filters: Sizes = (32, 32, 64, 64, 128)
    epsilon: NonNegative | None = None
    epochs: NonNegativeInt = 5
    batch_size: PositiveInt | None = None
    learning_rate: Positive = 1e-3
    contamination: Contamination = 0.05
    random_state: Seed = None

    def _fit(self, items: np.ndarray, rng: np.random.Generator) -> None:
        from openworld.oneclass import training, transformations

        # Identical items would be centred to 0, where every transformation looks the same.
        scale = scaling.standard(items, mean=0 if np.ptp(items, axis=0).any() else 1)
        scaled = scaling.scaled(items, scale)
        if items.ndim == 2:
            widths, batch_size, references = self.widths or _TABLE_WIDTHS, _TABLE_BATCH, _MOST_REFERENCE_ROWS
            drawn = transformations.table_network(items.shape[1], self.transformations, self.projection, widths, rng)
        else:
            widths, batch_size, references = self.widths or _IMAGE_WIDTHS, _IMAGE_BATCH, _MOST_REFERENCE_IMAGES
            drawn = transformations.image_network(items.shape[1], self.filters, widths, rng)
        schedule = training.Schedule(self.epochs, self.batch_size or batch_size, self.learning_rate)
        weights = transformations.train(drawn, training.to_tensor(scaled), schedule, rng)

        sample = scaled[rng.permutation(len(items))[:references]]
        weights["centres"] = transformations.mean_features(weights, sample)
        distances = transformations.distances(weights, sample)
        log_epsilon = self._log_epsilon(distances)
        self.arrays_ = scale | weights | {"log_epsilon": np.array([log_epsilon])}
        self._set_offset(distances.scores(log_epsilon), self.contamination)

    def _log_epsilon(self, distances: Distances) -> float:
        if self.epsilon is not None:
            return math.log(self.epsilon) if self.epsilon else -math.inf
        count = distances.to_own.shape[1]
        beyond_training = -float(distances.to_any.max()) - math.log(count)
        threshold = np.quantile(distances.scores(beyond_training), 1 - self.contamination, method="higher")
        return beyond_training if threshold < _CLEARLY_BELOW_UNIFORM * count * math.log(count) else -math.inf

    def _strangeness(self, items: np.ndarray) -> np.ndarray:
        from openworld.oneclass import transformations

        distances = transformations.distances(self.arrays_, scaling.scaled(items, self.arrays_))
        return distances.scores(self.arrays_["log_epsilon"].item())
