"""What the encoders of all kinds share."""

import zlib
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from openworld.encoders.base import Encoded, Encoder
from openworld.encoders.hub import ModelFiles, find_model, loading
from openworld.errors import OpenWorldError
from openworld.parts import Part

FIT_ROWS = 10_000  # enough for any scale or quantile, and it keeps fitting flat in the size of the world
EMBEDDING_SHARE = 1 / 16  # a louder embedding usually hides what the taught classes do not show
STUDIED_ROWS = 2_000  # of those, for what needs their vectors


class Block(NamedTuple):
    """Neighbouring coordinates that weigh as one. `weight` multiplies their squared distances; 0 leaves them out."""

    name: str
    width: int
    weight: float = 1.0
    optional: bool = False  # another block reads the same input


@dataclass(frozen=True, eq=False)
class Features(Encoder):
    """An encoder that trains no network. Its fields are stored as JSON, unless it says otherwise."""

    @property
    def picture_shape(self) -> tuple[int, int, int] | None:
        """Channels, height and width, when a vector is a picture's pixels."""
        return None

    @property
    def blocks(self) -> list[Block]:
        """A vector's parts, each with the weight that it has until the labels show better; empty if it is one."""
        return []

    @property
    def embedding_share(self) -> float:
        """Of their variance, for a Deep SVDD embedding, until the labels show better."""
        return 0 if self.pretrained else EMBEDDING_SHARE

    def column_distances(self, content: bytes, others: Sequence[bytes], blocks: Sequence[Block]) -> dict[str, float]:
        """Each column's squared distance to these items, under these weights; empty unless a table."""
        return {}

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

    def _fit(self, contents: Sequence[bytes], labels: Sequence[str] | None) -> Self:
        """Fit on a bounded sample whose order does not depend on the caller's."""
        return self

    @abstractmethod
    def _encode(self, contents: Sequence[bytes]) -> Encoded: ...

    def to_part(self) -> Part:
        return Part(meta={"encoder": self.tag, **{k: v for k, v in asdict(self).items() if v is not None}})

    @classmethod
    def from_part(cls, part: Part) -> Self:
        stored = {field.name: part.meta[field.name] for field in fields(cls) if field.name in part.meta}
        return cls(**{name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()})


@dataclass(frozen=True, eq=False)
class Pretrained(Features):
    """An encoder that runs a model's files. Its first fit records which, and from then on it accepts no others."""

    files: ClassVar[tuple[str, ...]] = ("preprocessor_config.json",)  # one that it must have, then optional ones

    model: str
    revision: str | None = None
    fingerprint: str | None = ""  # empty until the first fit; None in format 1, which recorded none

    @property
    def learns(self) -> bool:
        return self.fingerprint == ""

    @property
    def pretrained(self) -> bool:
        return True

    @cached_property
    def located(self) -> ModelFiles:
        with loading(self.model, "this world's items"):
            found = find_model(self.model, self.files, self.revision)
        if self.fingerprint and found.fingerprint != self.fingerprint:
            download = f"run `hf download {self.model} --revision {self.revision} --force-download`"
            raise OpenWorldError(
                f"the files of the model {self.model!r} are not those that made this world's vectors; "
                f"{download if self.revision else 'put the old ones back'}, "
                f"or move the world to the new ones with `openworld refit WORLD --encoder {self.model}`"
            )
        return found

    def pinned(self) -> Self:
        return replace(self, revision=self.located.revision, fingerprint=self.located.fingerprint)

    def _fit(self, contents: Sequence[bytes], labels: Sequence[str] | None) -> Self:
        return self.pinned()

    def describe(self) -> Mapping[str, str]:
        return {self.tag: f"embedded by {self.model}"}

    @classmethod
    def from_part(cls, part: Part) -> Self:
        return super().from_part(Part(part.arrays, {"fingerprint": None, **part.meta}))


def canonical_order(contents: Sequence[bytes], labels: Sequence[str] | None) -> np.ndarray:
    """Row numbers class by class, shuffled by content, so that any stride through them is a stratified sample."""
    names = [""] * len(contents) if labels is None else labels
    keys = list(zip(names, map(zlib.crc32, contents), contents, strict=True))
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), int)


def evenly(rows: np.ndarray, at_most: int) -> np.ndarray:
    return rows if len(rows) <= at_most else rows[np.arange(at_most) * len(rows) // at_most]


def commonest(shapes: Iterable[tuple[int, ...]]) -> tuple[int, ...]:
    return Counter(shapes).most_common(1)[0][0]
