"""The two steps from a user's item to a vector: a codec makes it bytes to store, an encoder makes those a vector."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np

from openworld.parts import Part


@dataclass(frozen=True)
class Packed:
    """One content per item. Where `errors` (position → cause) has one, the content is UTF-8 text of what came."""

    contents: list[bytes]
    errors: dict[int, str]


@dataclass(frozen=True)
class Encoded:
    """One float32 row per content, all finite. Rows named in `errors` (position → cause) are zeros."""

    vectors: np.ndarray
    errors: dict[int, str]

    @property
    def usable(self) -> np.ndarray:
        """A mask of the rows that were encoded."""
        return np.isin(np.arange(len(self.vectors)), list(self.errors), invert=True)


@dataclass(frozen=True)
class Located:
    """Where a photo is unlike good parts, and the hash of the most similar good photo."""

    heatmap: np.ndarray
    good: int


class Codec(Protocol):
    """Checks items of one kind and gives each a canonical stored form: equal items, equal bytes."""

    def pack(self, items: Any) -> Packed:
        """Raises only when `items` is no batch at all; a bad item, a `BadItem` included, lands in `errors`."""

    def unpack(self, content: bytes) -> Any:
        """The item as a person would see it: a str, a dict, a uint8 image or a float array."""


class Encoder(ABC):
    """An immutable map from contents to vectors. A row's vector never depends on its batch."""

    tag: ClassVar[str]  # names the class in a stored part

    @property
    def verbatim(self) -> bool:
        """Whether the vector is the content itself, so that storing it too would be waste."""
        return False

    @property
    def pretrained(self) -> bool:
        """Whether a model made the vectors, so that labels add little to them."""
        return False

    @property
    def fitted(self) -> bool:
        """Whether `encode` works. A pretrained encoder is born fitted."""
        return True

    @property
    def learns(self) -> bool:
        """Whether fitting again on more data could change the vectors."""
        return False

    @abstractmethod
    def fit(self, contents: Sequence[bytes], labels: Sequence[str] | None) -> tuple[Encoder, np.ndarray]:
        """A new encoder, and a mask of the rows that its network trained on, which must never calibrate.

        Without labels only shapes and scales are fitted. Rows that do not match the rest are passed over,
        and `encode` then reports them.
        """

    @abstractmethod
    def encode(self, contents: Sequence[bytes]) -> Encoded: ...

    @abstractmethod
    def describe(self) -> Mapping[str, str]:
        """For people: how the input is treated; for a table, one entry per column."""

    def treatments(self) -> Mapping[str, str]:
        """Each column's, as `columns` takes them; empty unless a table."""
        return {}

    def unusual(self, content: bytes, neighbours: Sequence[bytes]) -> Mapping[str, float]:
        """Each column's share of the distance to these examples, largest first; empty unless a table."""
        return {}

    def locate(self, content: bytes) -> Located | None:
        """None unless the encoder inspects parts."""
        return None

    @property
    def pieces(self) -> Mapping[str, Part]:
        """Stored beside `to_part`. They come and go one by one, and leave the stored vectors valid."""
        return {}

    @abstractmethod
    def to_part(self) -> Part: ...
