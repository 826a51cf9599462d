"""A log line as a shape, and a shape as a vector.

A *shape* is a string with one character for each token of a line: `VALUE`, or a word's hash within its role's range.
So shapes are compared, hashed and aligned at the speed of strings, and a model holds no line's text.
A *skeleton* is a shape whose names count as values.

A vector opens with a sketch of the words, which gives it the distances that maps and neighbours need. The shape
follows, scaled by a power of two: exactly recoverable, and too small to count in a distance.
"""

import re
import zlib
from collections.abc import Sequence
from enum import IntEnum

import numpy as np

VALUE = "*"
MAX_TOKENS = 128
SKETCH = 64
WIDTH = SKETCH + MAX_TOKENS

_HASHES = 0x28000  # for each role; six of them fit in Unicode's upper planes
_SCALE = np.float32(2.0**-40)


class WordRole(IntEnum):
    """What a word's place says of it. The number is where its range of characters starts."""

    NAME = 0x10000  # a user's or a host's, say: it never makes a line new, but a label may tell two apart
    PROGRAM = 0x38000  # in syslog, where several programs often print the same message
    SLOT = 0x60000  # where values often stand, such as after "for" or "="
    WORD = 0x88000
    VERB = 0xB0000  # going by its ending, which "Ahmed" and "Nanjing" have too
    FIXED = 0xD8000  # never a value, such as "failed"

    @classmethod
    def of(cls, code: str) -> WordRole:
        return cls(ord(code) - (ord(code) - cls.NAME) % _HASHES)

    def code(self, word: str) -> str:
        return chr(self + 1 + zlib.crc32(word.encode()) % (_HASHES - 1))  # the range's first stands for any word

    def recast(self, code: str) -> str:
        """The same word in this role."""
        return chr(self + ord(code) - WordRole.of(code))


_NAMES = re.compile(f"[{chr(WordRole.NAME)}-{chr(WordRole.PROGRAM - 1)}]")


def skeleton_of(shape: str) -> str:
    return _NAMES.sub(VALUE, shape)


def words_of(skeleton: str) -> str:
    return skeleton.replace(VALUE, "")


def to_vectors(shapes: Sequence[str]) -> np.ndarray:
    distinct, which = _numbered(shapes)
    codes = np.array(distinct, f"U{MAX_TOKENS}").view(np.uint32).reshape(-1, MAX_TOKENS)
    rows, places = np.nonzero(codes >= WordRole.PROGRAM)
    word_codes = codes[rows, places]
    table = np.zeros((len(distinct), WIDTH), np.float32)
    sketch = table[:, :SKETCH]
    for shift in (0, 9):  # each word moves two entries, so that few words are mistaken for each other
        hashes = word_codes >> shift
        signs = np.where(hashes & SKETCH, 1, -1).astype(np.float32)
        np.add.at(sketch, (rows, hashes % SKETCH), signs)
    sketch /= np.linalg.norm(sketch, axis=1, keepdims=True).clip(1)
    table[:, SKETCH:] = codes * _SCALE
    return np.asarray(table[which])


def shapes_in(vectors: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The distinct shapes, and which of them each vector has."""
    width = next((short for short in (24, 48) if not vectors[:, SKETCH + short].any()), MAX_TOKENS)  # as most are
    codes = (vectors[:, SKETCH : SKETCH + width] / _SCALE).astype(np.uint32)
    return _numbered(codes.view(f"U{width}").ravel().tolist())


def _numbered(shapes: Sequence[str]) -> tuple[list[str], np.ndarray]:
    numbers = {shape: number for number, shape in enumerate(dict.fromkeys(shapes))}
    return list(numbers), np.fromiter(map(numbers.__getitem__, shapes), np.intp, len(shapes))
