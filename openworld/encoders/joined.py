"""Joins an encoder's blocks of features and a Deep SVDD embedding of them, each at the weight that it earns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from openworld.encoders import weighing
from openworld.encoders.base import Encoded, Encoder
from openworld.encoders.features import STUDIED_ROWS, Block, Features, canonical_order, evenly
from openworld.encoders.network import Network
from openworld.parts import Part

MIN_ROWS = 60  # fewer cannot show that a weight is wrong
MIN_NETWORK_ROWS = 200  # half are held out, and it takes 100 to certify a false alarm rate of 1%
MAX_TRAINING_ROWS = 5_000  # training is capped in steps, so more rows would be seen too seldom to matter
GAIN_ROWS = 500  # plenty for one variance

_WEIGHTS = "network/"


@dataclass(frozen=True, eq=False)
class JoinedEncoder(Encoder):
    tag = "joined"
    features: Features
    blocks: Sequence[Block] = ()
    network: Network | None = None
    taught: bool = False  # it was fitted with labels
    weighed: bool = False  # and enough of them for a trial
    spare: dict[bytes, np.ndarray] = field(
        default_factory=dict
    )  # the trial's costly features, until they are asked for

    @property
    def fitted(self) -> bool:
        return self.features.fitted

    @property
    def learns(self) -> bool:
        return self.taught or self.features.learns or not self.pretrained

    @property
    def verbatim(self) -> bool:
        return self.features.verbatim and self.network is None

    @property
    def pretrained(self) -> bool:
        return self.features.pretrained

    def fit(self, contents: Sequence[bytes], labels: Sequence[str] | None) -> tuple[JoinedEncoder, np.ndarray]:
        features, trained = self.features.fit(contents, labels)
        joined = JoinedEncoder(features, features.blocks, taught=bool(labels))
        if labels is None or len(contents) < (MIN_ROWS if joined.blocks else MIN_NETWORK_ROWS):
            return joined, trained
        order = canonical_order(contents, labels)
        classes = np.unique(np.array(labels, object), return_inverse=True)[1]
        share = features.embedding_share if classes.any() else 0
        if classes.any():
            rows = weighing.sample(evenly(order, STUDIED_ROWS), classes)
            encoded = features.encode([contents[row] for row in rows])
            vectors, tried = encoded.vectors[encoded.usable], classes[rows][encoded.usable]
            if features.pretrained and not features.verbatim:
                joined.spare.update(zip((contents[row] for row in rows[encoded.usable]), vectors, strict=True))
            if len(vectors) >= MIN_ROWS:
                joined = replace(joined, blocks=weighing.of_blocks(vectors, tried, joined.blocks), weighed=True)
            if len(vectors) >= MIN_NETWORK_ROWS:
                share = weighing.of_embedding(joined._weighted(vectors), tried, features.picture_shape, share)
        if share and len(contents) >= MIN_NETWORK_ROWS:
            # Every second row of each class, so that the rest remain a fair sample of all.
            rows = evenly(order[1::2], MAX_TRAINING_ROWS)
            encoded = joined.encode([contents[row] for row in rows])
            fresh = joined.encode([contents[row] for row in evenly(order[::2], GAIN_ROWS)])
            rows, vectors, others = rows[encoded.usable], encoded.vectors[encoded.usable], fresh.vectors[fresh.usable]
            if len(rows) >= MIN_NETWORK_ROWS // 2 and len(others):
                network = Network.train(vectors, classes[rows], others, features.picture_shape, share)
                joined = replace(joined, network=network)
                trained[rows] |= network is not None
        return joined, trained

    def encode(self, contents: Sequence[bytes]) -> Encoded:
        encoded = self._features_of(contents)
        vectors = self._weighted(encoded.vectors)
        if self.network:
            vectors = np.hstack([vectors, self.network.embed(vectors, self.features.picture_shape)])
            vectors[list(encoded.errors)] = 0
        return Encoded(vectors, encoded.errors)

    def describe(self) -> Mapping[str, str]:
        if not self.weighed:
            return self.features.describe()
        weights = {block.name: block.weight for block in self.blocks} or {"features": 1}
        weights["Deep SVDD embedding"] = self.network.share if self.network else 0
        listed = ", ".join(f"{name} {weight:.2g}" if weight else f"{name} none" for name, weight in weights.items())
        return {**self.features.describe(), "(weights)": listed}

    def treatments(self) -> Mapping[str, str]:
        return self.features.treatments()

    def unusual(self, content: bytes, neighbours: Sequence[bytes]) -> Mapping[str, float]:
        if not self.fitted or not neighbours:
            return {}
        distances = self.features.column_distances(content, neighbours, self.blocks)
        total = sum(distances.values())
        return {name: part / total for name, part in sorted(distances.items(), key=lambda d: -d[1]) if part > 0}

    def to_part(self) -> Part:
        part, network = self.features.to_part(), self.network
        arrays, meta = dict(part.arrays), {**part.meta, self.tag: None}
        meta |= {"blocks": [list(block) for block in self.blocks], "taught": self.taught, "weighed": self.weighed}
        if network:
            arrays |= {_WEIGHTS + name: array for name, array in network.weights.items()} | {"input_mean": network.mean}
            meta[self.tag] = {"spread": network.spread, "gain": network.gain, "share": network.share}
        return Part(arrays, meta)

    @classmethod
    def around(cls, features: Features, part: Part) -> Self:
        """Restore from a part, given the features that were restored from it."""
        meta = part.meta
        weights = {name.removeprefix(_WEIGHTS): w for name, w in part.arrays.items() if name.startswith(_WEIGHTS)}
        network = Network(weights, part.arrays["input_mean"], **meta[cls.tag]) if weights else None
        blocks = [Block(*block) for block in meta.get("blocks", ())]
        return cls(features, blocks, network, meta.get("taught", False), meta.get("weighed", False))

    def _features_of(self, contents: Sequence[bytes]) -> Encoded:
        if not self.spare:
            return self.features.encode(contents)
        spare = {row: one for row, content in enumerate(contents) if (one := self.spare.pop(content, None)) is not None}
        rest = [row for row in range(len(contents)) if row not in spare]
        encoded = self.features.encode([contents[row] for row in rest])
        vectors = np.empty((len(contents), encoded.vectors.shape[1]), np.float32)
        for row, vector in [*zip(rest, encoded.vectors, strict=True), *spare.items()]:
            vectors[row] = vector
        return Encoded(vectors, {rest[place]: cause for place, cause in encoded.errors.items()})

    def _weighted(self, vectors: np.ndarray) -> np.ndarray:
        if all(block.weight == 1 for block in self.blocks):
            return vectors
        parts = zip(self.blocks, weighing.split(vectors, self.blocks), strict=True)
        return np.hstack([part * block.weight**0.5 for block, part in parts if block.weight])
