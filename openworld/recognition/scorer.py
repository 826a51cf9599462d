"""What the Recognizer needs from φ, the models of all classes together."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from openworld.parts import Part
from openworld.recognition.sample import ClassSample


@dataclass(frozen=True)
class Best:
    """Each item's best class, by number, and how strange the item would be in it: infinitely, where f_i is 0."""

    classes: np.ndarray
    nonconformity: np.ndarray
    margins: np.ndarray  # the best class's lead over the next, from −1 to 1

    def take(self, rows: np.ndarray) -> Best:
        return Best(self.classes[rows], self.nonconformity[rows], self.margins[rows])

    @staticmethod
    def joined(batches: Sequence[Best]) -> Best:
        if len(batches) == 1:
            return batches[0]
        return Best(*map(np.concatenate, zip(*(vars(batch).values() for batch in batches), strict=True)))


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

    def updated(self, classes: Mapping[str, ClassSample], replaced: Collection[str], revise: bool) -> Self:
        """For these classes, sorted by name. The `replaced` ones may have lost examples.

        With `revise`, the result may depend a little on the order in which the examples came.
        """

    def to_parts(self) -> dict[str, Part]: ...


def numbered(parts: Mapping[str, Part], prefix: str) -> list[Part]:
    """The parts named prefix/0, prefix/1 and so on."""
    found: list[Part] = []
    while part := parts.get(f"{prefix}/{len(found)}"):
        found.append(part)
    return found
