"""One immutable version of everything that turns an item into a verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from openworld.encoders import load_encoder
from openworld.encoders.base import Encoded, Encoder
from openworld.parts import Part
from openworld.recognition import Recognizer
from openworld.store.items import ItemRow

_MODEL = "model/"


def without_errors(encoded: Encoded) -> np.ndarray:
    return np.delete(encoded.vectors, [*encoded.errors], axis=0) if encoded.errors else encoded.vectors


@dataclass(frozen=True, eq=False)
class Encoding:
    """An encoder, and what it was fitted on."""

    encoder: Encoder
    examples: int = 0  # how many there were at the time
    seen: frozenset[str] = frozenset()  # ids of the items that shaped it in any way
    trained: frozenset[str] = frozenset()  # ids of those that its network trained on

    @cached_property
    def parts(self) -> dict[str, Part]:
        fit = {"examples": self.examples, "seen": sorted(self.seen), "trained": sorted(self.trained)}
        return {"encoder": self.encoder.to_part(), "fit": Part(meta=fit)}

    @classmethod
    def from_parts(cls, parts: Mapping[str, Part]) -> Self:
        fit = parts["fit"].meta
        encoding = cls(
            load_encoder(parts["encoder"]), fit["examples"], frozenset(fit["seen"]), frozenset(fit["trained"])
        )
        encoding.__dict__["parts"] = {name: parts[name] for name in ("encoder", "fit")}
        return encoding

    @cached_property
    def version(self) -> int:
        """Equal encoders share a version, so a refit that changes nothing leaves every stored vector valid."""
        return int(self.parts["encoder"].digest[:15], 16)

    def is_current(self, row: ItemRow) -> bool:
        return row.vector is not None and row.encoder_version == self.version

    def vectors_of(self, rows: Sequence[ItemRow]) -> Encoded:
        """The stored vectors where they are this encoder's, and fresh ones for the rest."""
        current = [place for place, row in enumerate(rows) if self.is_current(row)]
        if not current:
            return self.encoder.encode([row.content for row in rows])
        stored = np.frombuffer(b"".join(rows[place].vector or b"" for place in current), "<f4").reshape(
            len(current), -1
        )
        if len(current) == len(rows):
            return Encoded(stored, {})
        stale = np.setdiff1d(np.arange(len(rows)), current).tolist()
        fresh = self.encoder.encode([rows[place].content for place in stale])
        vectors = np.empty((len(rows), stored.shape[1]), np.float32)
        vectors[current], vectors[stale] = stored, fresh.vectors
        return Encoded(vectors, {stale[place]: cause for place, cause in fresh.errors.items()})

    def encodable(self, rows: Sequence[ItemRow]) -> tuple[list[ItemRow], np.ndarray]:
        """The rows that this encoder accepts, and their vectors. An earlier encoder may have accepted others."""
        if not rows or not self.encoder.fitted:
            return [], np.empty((0, 0), np.float32)
        encoded = self.vectors_of(rows)
        return [row for place, row in enumerate(rows) if place not in encoded.errors], without_errors(encoded)

    def to_store(self, vectors: np.ndarray) -> list[bytes | None]:
        if self.encoder.verbatim:
            return [None] * len(vectors)
        return [vector.tobytes() for vector in vectors.astype("<f4", copy=False)]


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Nothing changes a snapshot's recognizer: learning works on a copy."""

    version: int
    encoding: Encoding
    recognizer: Recognizer

    @cached_property
    def parts(self) -> dict[str, Part]:
        return self.encoding.parts | {_MODEL + name: part for name, part in self.recognizer.to_parts().items()}

    @classmethod
    def from_parts(cls, version: int, encoding: Encoding, parts: Mapping[str, Part], false_alarm_rate: float) -> Self:
        model = {name.removeprefix(_MODEL): part for name, part in parts.items() if name.startswith(_MODEL)}
        return cls(version, encoding, Recognizer.from_parts(model, false_alarm_rate=false_alarm_rate))
