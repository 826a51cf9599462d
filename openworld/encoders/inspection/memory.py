"""The patches of good photos, and the search for each new patch's nearest one.

As in SPADE (Cohen and Hoshen, 2020), only the most similar photos are searched. That keeps the time per photo flat,
and lets a photo be left out of its own comparison, so that good examples can both be remembered and calibrate.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import faiss
import numpy as np

from openworld.encoders.running import unit_length
from openworld.parts import Part

MAX_PATCHES = 2**18  # 100 MB
SIMILAR_PHOTOS = 12
_PREFIX = "good/"


@dataclass(frozen=True)
class Comparison:
    patches: np.ndarray  # (rows × columns, width), each of unit length
    distances: np.ndarray  # (rows, columns): the cosine distance from each to its nearest good patch
    good: int | None  # the key of the most similar good photo


@dataclass(frozen=True, eq=False)
class Memory:
    """Each photo is its own part, so that one more writes only itself."""

    photos: Mapping[int, Part]  # by the hash of their content

    @classmethod
    def from_pieces(cls, pieces: Mapping[str, Part]) -> Self:
        return cls({int(name.removeprefix(_PREFIX)): part for name, part in pieces.items() if name.startswith(_PREFIX)})

    @property
    def pieces(self) -> dict[str, Part]:
        return {f"{_PREFIX}{key}": part for key, part in self.photos.items()}

    @staticmethod
    def photo_of(patches: np.ndarray) -> Part:
        return Part({"patches": patches, "mean": _units(patches).mean(axis=0)})

    def compare(self, key: int, photo: Part) -> Comparison:
        """With the other photos. Without any, the photo's own mean patch stands in."""
        patches, grid = _units(photo.arrays["patches"]), photo.arrays["patches"].shape[:2]
        similar = [other for other in self._by_likeness(photo) if other != key][:SIMILAR_PHOTOS]
        good = unit_length(photo.arrays["mean"][None])
        if similar:
            good = np.concatenate([_units(self.photos[other].arrays["patches"]) for other in similar])
        return Comparison(patches, _distances(patches, good).reshape(grid), next(iter(similar), None))

    def _by_likeness(self, photo: Part) -> Iterator[int]:
        if self.photos:
            count = min(len(self.photos), SIMILAR_PHOTOS + 1)
            _, found = faiss.knn(photo.arrays["mean"][None], self._looks, count)
            yield from (self._keys[row] for row in found.ravel())

    @cached_property
    def _keys(self) -> list[int]:
        return sorted(self.photos)

    @cached_property
    def _looks(self) -> np.ndarray:
        return np.stack([self.photos[key].arrays["mean"] for key in self._keys])


def _distances(patches: np.ndarray, good: np.ndarray) -> np.ndarray:
    """FAISS is eight times slower for fewer queries than its threshold, so blank ones make up the number."""
    blanks = max(0, faiss.cvar.distance_compute_blas_threshold // patches.shape[1] + 1 - len(patches))
    cosines, _ = faiss.knn(np.pad(patches, ((0, blanks), (0, 0))), good, 1, faiss.METRIC_INNER_PRODUCT)
    return np.asarray(np.maximum(0, 1 - cosines[: len(patches)]))


def _units(patches: np.ndarray) -> np.ndarray:
    rows = patches.reshape(-1, patches.shape[-1]).astype(np.float32)
    faiss.normalize_L2(rows)
    return rows
