"""The encoder for inspection: a photo's vector describes how it differs from good parts."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Self

import faiss
import numpy as np
from xxhash import xxh3_64_intdigest

from openworld.encoders.base import Encoded, Encoder, Located
from openworld.encoders.image.codec import pixels_of
from openworld.encoders.image.photos import PhotoEncoder
from openworld.encoders.inspection.defect import Baseline
from openworld.encoders.inspection.memory import MAX_PATCHES, Comparison, Memory
from openworld.encoders.inspection.patches import grid_for, patch_model
from openworld.encoders.running import run_all
from openworld.heatmap import resampled
from openworld.parts import Part, digest_of
from openworld.wording import counted

BASELINE_PHOTOS = 100  # plenty for two quantiles and a covariance
KEPT_VECTORS = 4096  # one event asks for the same photo's vector several times


def key_of(content: bytes) -> int:
    return xxh3_64_intdigest(content)


@dataclass(frozen=True, eq=False)
class InspectionEncoder(Encoder):
    """It is fitted on good parts alone. Until then, a vector describes what stands out within the photo."""

    tag = "inspection"

    backbone: PhotoEncoder  # names and pins the model
    classes: tuple[str, ...] = ()  # the good ones
    baseline: Baseline = field(default_factory=Baseline)
    origin: str = ""  # a digest of the photos that it was fitted on
    memory: Memory = field(default_factory=lambda: Memory({}))
    _vectors: dict[int, np.ndarray] = field(default_factory=dict, init=False)

    @property
    def learns(self) -> bool:
        return True

    def fit(self, contents: Sequence[bytes], labels: Sequence[str] | None) -> tuple[InspectionEncoder, np.ndarray]:
        nothing_trained = np.zeros(len(contents), bool)
        if not labels:
            return InspectionEncoder(self.backbone), nothing_trained
        keys, pinned = [*map(key_of, contents)], replace(self, backbone=self.backbone.pinned())
        owners = {key: label for label, key in sorted(zip(labels, keys, strict=True))}
        memory = pinned.holding(owners, dict(zip(keys, contents, strict=True))).memory
        held = sorted(memory.photos)
        sample = _each(lambda key: memory.compare(key, memory.photos[key]), held[:BASELINE_PHOTOS])
        baseline = Baseline.of(sample, len(held))
        classes, origin = tuple(sorted(set(labels))), digest_of(np.array(held, np.uint64).tobytes())
        return InspectionEncoder(pinned.backbone, classes, baseline, origin, memory), nothing_trained

    def holding(self, owners: Mapping[int, Hashable], contents: Mapping[int, bytes]) -> Self:
        """With just these photos in its memory, each given by key with its class. `contents` has any that are new.

        When they do not all fit, the classes take turns, and each gives a uniform sample: its lowest keys.
        """
        known, taken, turns = self.memory.photos, Counter[Hashable](), []
        for key in sorted(owners):
            taken[owners[key]] += 1
            turns.append((taken[owners[key]], key))
        kept, room = [], MAX_PATCHES
        for _, key in sorted(turns):
            rows, columns = known[key].arrays["patches"].shape[:2] if key in known else _grid(contents[key])
            if (room := room - rows * columns) < 0:
                break
            kept.append(key)
        if known.keys() == set(kept):
            return self
        new = [key for key in kept if key not in known]
        photos = {**known, **dict(zip(new, self._on_photos(self._photo, [contents[key] for key in new]), strict=True))}
        return replace(self, memory=Memory({key: photos[key] for key in kept}))

    def without(self, keys: Set[int]) -> Self:
        kept = {key: photo for key, photo in self.memory.photos.items() if key not in keys}
        return self if len(kept) == len(self.memory.photos) else replace(self, memory=Memory(kept))

    def encode(self, contents: Sequence[bytes]) -> Encoded:
        if not contents:
            return Encoded(np.empty((0, 0), np.float32), {})
        return Encoded(np.stack(self._on_photos(self._vector, contents)), {})

    def locate(self, content: bytes) -> Located | None:
        (comparison,) = self._on_photos(self._compare, [content])
        if comparison.good is None:
            return None
        height, width = pixels_of(content).shape[:2]
        return Located(resampled(self.baseline.heat(comparison), height, width), comparison.good)

    def describe(self) -> Mapping[str, str]:
        return {"image": f"compared patch by patch with {counted(len(self.memory.photos), 'good photo')}"}

    def to_part(self) -> Part:
        baseline = self.baseline
        arrays = {name: value for name, value in vars(baseline).items() if isinstance(value, np.ndarray)}
        numbers = [baseline.count, baseline.usual, baseline.high]
        fitted = {"classes": self.classes, "baseline": numbers, "origin": self.origin}
        return Part(arrays, {**self.backbone.to_part().meta, "encoder": self.tag, **fitted})

    @property
    def pieces(self) -> Mapping[str, Part]:
        return self.memory.pieces

    @classmethod
    def from_parts(cls, part: Part, pieces: Mapping[str, Part]) -> Self:
        classes, origin = tuple(part.meta["classes"]), part.meta["origin"]
        count, usual, high = part.meta["baseline"]
        baseline = Baseline(count, usual, high, **part.arrays)
        return cls(PhotoEncoder.from_part(part), classes, baseline, origin, Memory.from_pieces(pieces))

    def _on_photos[Result](self, work: Callable[[bytes], Result], contents: Sequence[bytes]) -> list[Result]:
        if contents:
            patch_model(self.backbone.located)  # once, before the threads each want it
        return _each(work, contents)

    def _photo(self, content: bytes) -> Part:
        return Memory.photo_of(patch_model(self.backbone.located)(pixels_of(content)))

    def _compare(self, content: bytes) -> Comparison:
        key = key_of(content)
        return self.memory.compare(key, self.memory.photos.get(key) or self._photo(content))

    def _vector(self, content: bytes) -> np.ndarray:
        if (vector := self._vectors.get(key := key_of(content))) is None:
            if len(self._vectors) >= KEPT_VECTORS:
                self._vectors.clear()
            vector = self._vectors[key] = self.baseline.vector(self._compare(content))
        return vector


def _grid(content: bytes) -> tuple[int, int]:
    return grid_for(*pixels_of(content).shape[:2])


def _each[Item, Result](work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """One photo to a core, so FAISS is kept from starting threads of its own."""

    def alone(item: Item) -> Result:
        threads = faiss.omp_get_max_threads()
        faiss.omp_set_num_threads(1)
        try:
            return work(item)
        finally:
            faiss.omp_set_num_threads(threads)

    return run_all(alone, items, side_by_side=True)
