"""The rows that a file has held, by which an edited copy of it is recognised and matched."""

import re
import zlib
from array import array
from base64 import b64decode, b64encode
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

_NEARLY_ALL = 0.9  # of a file's rows; one that keeps these is a copy of it, however much it has grown
_TRAILING_ZEROS = re.compile(rb'"0++(?=\d*+\.)')  # backwards, which lets the search skip to the quotes


@dataclass
class Ledger:
    """Twelve bytes a row, and nothing of its content."""

    rows: int = 0  # in the file when it was last read
    is_edited: bool = False  # then a row's place here is no longer its place in the file
    hashes: array[int] = field(default_factory=partial(array, "Q"))  # of the whole row, to match by
    digests: array[int] = field(default_factory=partial(array, "I"))  # as in its id

    @classmethod
    def from_json(cls, saved: Sequence[Any]) -> Self:
        return cls(saved[0], saved[1], array("Q", b64decode(saved[2])), array("I", b64decode(saved[3])))

    def to_json(self) -> list[Any]:
        return [self.rows, self.is_edited, b64encode(self.hashes).decode(), b64encode(self.digests).decode()]

    def add(self, row_hash: int, digest: int) -> int:
        """Returns its place."""
        self.hashes.append(row_hash)
        self.digests.append(digest)
        self.rows += 1
        return len(self.hashes) - 1

    def shared_with(self, hashes: Sequence[int]) -> int:
        """How many rows a file shares with this one; 0 if too few for a copy."""
        shared = (Counter(hashes) & Counter(self.hashes)).total()
        return shared if 2 * shared > max(self.rows, len(hashes)) or shared >= _NEARLY_ALL * self.rows else 0

    def match(self, hashes: Sequence[int]) -> list[int]:
        """The place of each row of an edited copy. Equal rows go by occurrence, and new ones are added."""
        free = defaultdict(list)
        for place in reversed(range(len(self.hashes))):
            free[self.hashes[place]].append(place)
        places = [free[each].pop() if free[each] else self.add(each, each >> 36) for each in hashes]
        self.rows, self.is_edited = len(hashes), True
        return places


def row_hash(content: bytes) -> int:
    return zlib.crc32(content) << 32 | zlib.adler32(content)


def as_saved_again(row: bytes) -> bytes:
    """A row in JSON, with 1.5 for 1.50, 2 for 2.0 and one kind of line break. Quick enough for every row."""
    return _TRAILING_ZEROS.sub(b'"', row[::-1])[::-1].replace(b'."', b'"').replace(rb"\r\n", rb"\n")
