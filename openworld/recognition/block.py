"""The kernel CAP models of a few neighbouring classes, solved together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from openworld.parts import Part
from openworld.recognition.examples import Examples
from openworld.recognition.layout import squared_distances

OUTSIDERS = 500
RIDGE = 0.03
REACH = 36.0


@dataclass(frozen=True, eq=False)
class Block:
    classes: tuple[Examples, ...]
    part: Part

    @classmethod
    def fit(cls, members: Sequence[Examples], neighbours: Sequence[Examples]) -> Self:
        classes = (*members, *neighbours)
        vectors = np.concatenate([one.vectors for one in classes]).astype(float)
        owners = np.repeat(np.arange(len(classes)), [len(one) for one in classes])
        gaps = squared_distances(vectors, np.stack([one.mean for one in members])).min(axis=1)
        gaps[owners < len(members)] = -1
        rows = np.sort(np.argsort(gaps)[: sum(map(len, members)) + OUTSIDERS])
        vectors, owners = vectors[rows], owners[rows]
        distances = squared_distances(vectors - vectors[0], vectors - vectors[0])
        rank = min(10, len(rows) // 2)
        scale = np.median(np.partition(distances, rank)[:, rank]) or (vectors[0] @ vectors[0]) / 4 or 1.0
        targets = np.eye(len(classes))[owners]
        inverse = np.linalg.inv(np.exp(-0.6 * distances / scale) + RIDGE * np.eye(len(rows)))
        weights = inverse @ targets
        np.fill_diagonal(distances, np.inf)
        left_out = _surprise(targets - weights / inverse.diagonal()[:, None], distances / scale, owners).min(axis=1)
        arrays = {"rows": rows, "owners": owners, "weights": weights, "left_out": left_out[owners < len(members)]}
        meta = {"names": [one.name for one in classes], "members": len(members), "scale": float(scale)}
        return cls(classes, Part(arrays, meta))

    @classmethod
    def from_part(cls, part: Part, classes: Mapping[str, Examples]) -> Self:
        return cls(tuple(classes[name] for name in part.meta["names"]), part)

    @property
    def members(self) -> tuple[Examples, ...]:
        return self.classes[: self.part.meta["members"]]

    @cached_property
    def vectors(self) -> np.ndarray:
        return np.asarray(np.concatenate([one.vectors for one in self.classes])[self.part.arrays["rows"]], float)

    def surprise(self, vectors: np.ndarray) -> np.ndarray:
        """-log f_i for each item and class."""
        origin = self.vectors[0]
        distances = squared_distances(vectors - origin, self.vectors - origin) / self.part.meta["scale"]
        return _surprise(np.exp(-0.6 * distances) @ self.part.arrays["weights"], distances, self.part.arrays["owners"])


def _surprise(sums: np.ndarray, distances: np.ndarray, owners: np.ndarray) -> np.ndarray:
    nearest = np.stack([distances[:, owners == i].min(axis=1, initial=np.inf) for i in range(sums.shape[1])], axis=1)
    return np.where(nearest > REACH, np.inf, 0.3 * nearest - np.log(sums.clip(1e-3, 1)))
