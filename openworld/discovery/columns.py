"""The three sets of items that discovery reasons about, each as parallel arrays."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Columns:
    positions: np.ndarray  # rises with arrival

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(**{name: column[rows] for name, column in vars(self).items()})

    def join(self, *others: Self) -> Self:
        filled = [part for part in (self, *others) if len(part)]  # an empty part does not know the vectors' width
        if len(filled) < 2:
            return filled[0] if filled else self
        return type(self)(**{name: np.concatenate([vars(part)[name] for part in filled]) for name in vars(self)})


@dataclass(frozen=True, eq=False)
class Pool(Columns):
    """The odd items that discovery still holds, oldest first, scored by today's model."""

    ids: np.ndarray
    times: np.ndarray
    vectors: np.ndarray
    p_values: np.ndarray
    closest: np.ndarray  # class names; "" before any class exists
    labelled: np.ndarray  # by a person; such items stay, so that undo can give them back to their group
    groups: np.ndarray  # 0 for none


@dataclass(frozen=True, eq=False)
class Examples(Columns):
    """A bounded sample of each class's examples."""

    vectors: np.ndarray
    labels: np.ndarray


@dataclass(frozen=True, eq=False)
class Recent(Columns):
    """The latest items of the stream, odd or not, as they were scored on arrival."""

    p_values: np.ndarray
    closest: np.ndarray
