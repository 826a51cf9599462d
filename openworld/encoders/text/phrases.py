"""Which of the examples' commonest words and pairs of words a text uses.

A sentence vector says what a text is about. These say how it is put: a question, a wish, a form, a stack trace.
"""

import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from openworld.encoders.running import unit_length
from openworld.encoders.text.words import words_of

MAX_PHRASES = 511  # as accurate as all of them, since the rare ones seldom meet again
MIN_TEXTS = 3  # have a phrase; a rarer one would make its few examples look alike, and flatter them
OPENING = 3_000  # characters of a text


@dataclass(frozen=True, eq=False)
class Phrases:
    marks: np.ndarray  # checksums, so that a model holds no one's words
    rarities: np.ndarray  # inverse document frequencies

    @classmethod
    def fit(cls, texts: Sequence[str]) -> Self:
        distinct = set(texts)
        counts = Counter(mark for text in distinct for mark in _marks(text))
        common = [mark for mark, count in counts.items() if count >= MIN_TEXTS]
        marks = sorted(common, key=lambda mark: (-counts[mark], mark))[:MAX_PHRASES]
        rarities = 1 + np.log([len(distinct) / counts[mark] for mark in marks])
        return cls(np.array(marks, np.uint32), rarities.astype(np.float32))

    @property
    def width(self) -> int:
        """With one coordinate that every text has, which gives a text with none of the phrases its length."""
        return len(self.marks) + 1

    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        used = np.zeros((len(texts), self.width), np.float32)
        for row, text in enumerate(texts):
            used[row, [self._places[mark] for mark in _marks(text) & self._places.keys()]] = 1
        used[:, :-1] *= self.rarities
        used[:, -1] = 1
        return unit_length(used)

    @cached_property
    def _places(self) -> dict[int, int]:
        return {mark: place for place, mark in enumerate(self.marks.tolist())}


def _marks(text: str) -> set[int]:
    words = words_of(text[:OPENING])
    return {zlib.crc32(phrase.encode()) for phrase in {*words, *map(" ".join, pairwise(words))}}
