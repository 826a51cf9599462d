"""A Deep SVDD embedding of an encoder's features, which draws each class towards its own centre."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from openworld.oneclass.embedding import embed, train_embedding

INPUT_LIMIT = 1e6  # standard deviations; keeps a wild item's embedding finite


@dataclass(frozen=True, eq=False)
class Network:
    """A trained embedding, with the scaling of its input and its output."""

    weights: Mapping[str, np.ndarray]
    mean: np.ndarray
    spread: float
    gain: float
    share: float = 1 / 16  # of the features' variance, on rows that it has not seen

    @classmethod
    def train(
        cls, vectors: np.ndarray, classes: np.ndarray, fresh: np.ndarray, shape: tuple[int, ...] | None, share: float
    ) -> Self | None:
        """None when the rows are all alike. `fresh` rows set the gain, as trained ones huddle at their centres."""
        variance = float(vectors.var(axis=0, dtype=float).sum())
        if variance == 0:
            return None
        network = cls({}, vectors.mean(axis=0, dtype=float), (variance / vectors.shape[1]) ** 0.5, 1, share)
        network = replace(network, weights=train_embedding(network._scaled(vectors, shape), classes))
        embedded = float(network.embed(fresh, shape).var(axis=0, dtype=float).sum())
        return replace(network, gain=(share * variance / embedded) ** 0.5) if embedded > 0 else None

    def embed(self, vectors: np.ndarray, shape: tuple[int, ...] | None) -> np.ndarray:
        embedded = embed(self.weights, self._scaled(vectors, shape)).astype(float) * self.gain
        largest = np.finfo(np.float32).max
        return np.asarray(np.clip(embedded, -largest, largest), np.float32)

    def _scaled(self, vectors: np.ndarray, shape: tuple[int, ...] | None) -> np.ndarray:
        inputs: np.ndarray = np.clip((vectors - self.mean) / self.spread, -INPUT_LIMIT, INPUT_LIMIT).astype(np.float32)
        return inputs if shape is None else inputs.reshape(-1, *shape)
