"""Joins an encoder's features with a Deep SVDD embedding of them, which draws each class towards its own centre."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from openworld.encoders.base import Encoded, Encoder
from openworld.encoders.features import Features, canonical_order, evenly
from openworld.oneclass.embedding import embed, train_embedding
from openworld.parts import Part

MIN_ROWS = 200  # half are held out, and it takes 100 to certify a false alarm rate of 1%
MAX_TRAINING_ROWS = 5_000  # training is capped in steps, so more rows would be seen too seldom to matter
GAIN_ROWS = 500  # plenty for one variance
VARIANCE_SHARE = 1 / 16  # of the features' variance; a louder embedding hides what the taught classes do not show
INPUT_LIMIT = 1e6  # standard deviations; keeps a wild item's embedding finite

_WEIGHTS = "network/"


@dataclass(frozen=True, eq=False)
class Network:
    """A trained embedding, with the scaling of its input and its output."""

    weights: Mapping[str, np.ndarray]
    mean: np.ndarray
    spread: float
    gain: float

    @classmethod
    def train(
        cls, vectors: np.ndarray, classes: np.ndarray, fresh: np.ndarray, shape: tuple[int, ...] | None
    ) -> Self | None:
        """None when the rows are all alike. `fresh` rows set the gain, as trained ones huddle at their centres."""
        variance = float(vectors.var(axis=0, dtype=float).sum())
        if variance == 0:
            return None
        mean, spread = vectors.mean(axis=0, dtype=float), (variance / vectors.shape[1]) ** 0.5
        weights = train_embedding(_scaled(vectors, mean, spread, shape), classes)
        embedded = float(embed(weights, _scaled(fresh, mean, spread, shape)).var(axis=0, dtype=float).sum())
        return cls(weights, mean, spread, (VARIANCE_SHARE * variance / embedded) ** 0.5) if embedded > 0 else None

    def embed(self, vectors: np.ndarray, shape: tuple[int, ...] | None) -> np.ndarray:
        embedded = embed(self.weights, _scaled(vectors, self.mean, self.spread, shape)).astype(float) * self.gain
        largest = np.finfo(np.float32).max
        return np.asarray(np.clip(embedded, -largest, largest), np.float32)


@dataclass(frozen=True, eq=False)
class JoinedEncoder(Encoder):
    """The features alone until there are enough examples to train on some and calibrate on the rest."""

    tag = "joined"
    features: Features
    network: Network | None = None

    @property
    def fitted(self) -> bool:
        return self.features.fitted

    @property
    def learns(self) -> bool:
        return True

    def fit(self, contents: Sequence[bytes], labels: Sequence[str] | None) -> tuple[JoinedEncoder, np.ndarray]:
        features, trained = self.features.fit(contents, labels)
        if labels is None or len(contents) < MIN_ROWS:
            return JoinedEncoder(features), trained
        # Every second row of each class, so that the rest remain a fair sample of all.
        order = canonical_order(contents, labels)
        rows = evenly(order[1::2], MAX_TRAINING_ROWS)
        encoded = features.encode([contents[row] for row in rows])
        usable = encoded.usable
        rows = rows[usable]
        fresh = features.encode([contents[row] for row in evenly(order[::2], GAIN_ROWS)])
        if len(rows) < MIN_ROWS // 2 or not fresh.usable.any():
            return JoinedEncoder(features), trained
        classes = np.unique(np.array([labels[row] for row in rows], object), return_inverse=True)[1]
        network = Network.train(encoded.vectors[usable], classes, fresh.vectors[fresh.usable], features.picture_shape)
        trained[rows] = network is not None
        return JoinedEncoder(features, network), trained

    def encode(self, contents: Sequence[bytes]) -> Encoded:
        encoded = self.features.encode(contents)
        if self.network is None:
            return encoded
        vectors = np.hstack([encoded.vectors, self.network.embed(encoded.vectors, self.features.picture_shape)])
        vectors[list(encoded.errors)] = 0
        return Encoded(vectors, encoded.errors)

    def describe(self) -> Mapping[str, str]:
        return self.features.describe()

    def treatments(self) -> Mapping[str, str]:
        return self.features.treatments()

    def unusual(self, content: bytes, neighbours: Sequence[bytes]) -> Mapping[str, float]:
        return self.features.unusual(content, neighbours)

    def to_part(self) -> Part:
        part, network = self.features.to_part(), self.network
        if network is None:
            return Part(part.arrays, {**part.meta, self.tag: None})
        weights = {_WEIGHTS + name: array for name, array in network.weights.items()}
        return Part(
            {**part.arrays, **weights, "input_mean": network.mean},
            {**part.meta, self.tag: {"spread": network.spread, "gain": network.gain}},
        )

    @classmethod
    def around(cls, features: Features, part: Part) -> Self:
        """Restore from a part, given the features that were restored from it."""
        if part.meta[cls.tag] is None:
            return cls(features)
        weights = {name.removeprefix(_WEIGHTS): w for name, w in part.arrays.items() if name.startswith(_WEIGHTS)}
        return cls(features, Network(weights, part.arrays["input_mean"], **part.meta[cls.tag]))


def _scaled(vectors: np.ndarray, mean: np.ndarray, spread: float, shape: tuple[int, ...] | None) -> np.ndarray:
    inputs: np.ndarray = np.clip((vectors - mean) / spread, -INPUT_LIMIT, INPUT_LIMIT).astype(np.float32)
    return inputs if shape is None else inputs.reshape(-1, *shape)
