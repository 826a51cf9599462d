"""What the encoders of all kinds share."""

import zlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from openworld.encoders.base import Encoded
from openworld.errors import OpenWorldError
from openworld.parts import Part

FIT_ROWS = 10_000  # enough for any scale or quantile, and it keeps fitting flat in the size of the world


class Features(ABC):
    """An encoder that trains no network. The defaults are those of a pretrained one."""

    tag: ClassVar[str]  # names the class in a stored part

    @property
    def fitted(self) -> bool:
        return True

    @property
    def learns(self) -> bool:
        return False

    @property
    def verbatim(self) -> bool:
        return False

    @property
    def picture_shape(self) -> tuple[int, int, int] | None:
        """Channels, height and width, when a vector is a picture's pixels."""
        return None

    def fit(self, contents: Sequence[bytes], labels: Sequence[str] | None) -> tuple[Features, np.ndarray]:
        nothing_trained = np.zeros(len(contents), bool)
        if not contents or (self.fitted and not self.learns):
            return self, nothing_trained
        rows = evenly(canonical_order(contents, labels), FIT_ROWS)
        sample_labels = None if labels is None else [labels[row] for row in rows]
        return self._fit([contents[row] for row in rows], sample_labels), nothing_trained

    def encode(self, contents: Sequence[bytes]) -> Encoded:
        if not self.fitted:
            raise OpenWorldError("this world's encoder has not seen any data yet; teach it some examples first")
        return self._encode(contents)

    def unusual(self, content: bytes, neighbours: Sequence[bytes]) -> Mapping[str, float]:
        return {}

    def _fit(self, contents: Sequence[bytes], labels: Sequence[str] | None) -> Self:
        """Fit on a bounded sample whose order does not depend on the caller's."""
        return self

    @abstractmethod
    def _encode(self, contents: Sequence[bytes]) -> Encoded: ...

    @abstractmethod
    def describe(self) -> Mapping[str, str]: ...

    @abstractmethod
    def to_part(self) -> Part: ...

    @classmethod
    @abstractmethod
    def from_part(cls, part: Part) -> Self: ...


@dataclass(frozen=True)
class Pretrained(Features):
    """An encoder that is all in a model's files, so that only the model's name is stored."""

    model: str

    def describe(self) -> Mapping[str, str]:
        return {self.tag: f"embedded by {self.model}"}

    def to_part(self) -> Part:
        return Part(meta={"encoder": self.tag, "model": self.model})

    @classmethod
    def from_part(cls, part: Part) -> Self:
        return cls(part.meta["model"])


def canonical_order(contents: Sequence[bytes], labels: Sequence[str] | None) -> np.ndarray:
    """Row numbers class by class, shuffled by content, so that any stride through them is a stratified sample."""
    names = [""] * len(contents) if labels is None else labels
    keys = list(zip(names, map(zlib.crc32, contents), contents, strict=True))
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), int)


def evenly(rows: np.ndarray, at_most: int) -> np.ndarray:
    return rows if len(rows) <= at_most else rows[np.arange(at_most) * len(rows) // at_most]


def commonest(shapes: Iterable[tuple[int, ...]]) -> tuple[int, ...]:
    return Counter(shapes).most_common(1)[0][0]


def without_errors(encoded: Encoded) -> np.ndarray:
    """A mask of the rows that were encoded."""
    mask = np.ones(len(encoded.vectors), bool)
    mask[list(encoded.errors)] = False
    return mask
