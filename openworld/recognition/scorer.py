"""What the Recognizer needs from φ, the models of all classes together."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from openworld.parts import Part
from openworld.recognition.examples import Examples


@dataclass(frozen=True)
class Best:
    """Each item's best class, by number, and how surprising the item would be in it: infinitely, where f_i is 0."""

    classes: np.ndarray
    surprise: np.ndarray


@dataclass(frozen=True)
class LeftOut:
    """How each example would have fared as a fresh item. Rows come class by class, each in its own order."""

    best: Best
    owners: np.ndarray  # its true class
    roles: np.ndarray
    weights: np.ndarray  # how many examples it stands for; 0 if it must not calibrate


class Scorer(Protocol):
    """Immutable, and never without a class."""

    @property
    def names(self) -> list[str]:
        """The classes, in the order that numbers them."""

    def best(self, vectors: np.ndarray) -> Best: ...

    def top(self, vectors: np.ndarray, count: int) -> list[dict[str, float]]:
        """f_i of each item's best classes, best first."""

    def left_out(self) -> LeftOut: ...

    def updated(self, classes: Mapping[str, Examples], replaced: Collection[str]) -> Self:
        """For these classes, sorted by name. The `replaced` ones may have lost examples."""

    def to_parts(self) -> dict[str, Part]: ...


def numbered(parts: Mapping[str, Part], prefix: str) -> list[Part]:
    """The parts named prefix/0, prefix/1 and so on."""
    found: list[Part] = []
    while part := parts.get(f"{prefix}/{len(found)}"):
        found.append(part)
    return found
