"""The rows that a file has held: twelve bytes each, and nothing of their content."""

import time
from array import array
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Self

from xxhash import xxh3_64_intdigest

if TYPE_CHECKING:
    from openworld import World

MOST_ROWS = 2**20  # as many as a spreadsheet opens
_PAGE = 4096  # rows in a bookmark, so that adding one writes little
_NEARLY_ALL = 0.9  # of a file's rows; one that keeps these is a copy of it, however much it has grown
_STYLE, _DATES = 0xFC00, 0xFFFF  # the bits of a row's hash for how its dates are written, and for them as written


@dataclass
class Ledger:
    key: str  # of the file, from which its rows' ids are made
    hashes: array[int] = field(default_factory=partial(array, "Q"))  # of each whole row, to match by
    digests: array[int] = field(default_factory=partial(array, "I"))  # as in each row's id
    rows: int = 0  # in the file when it was last read
    is_edited: bool = False  # then a row's place here is no longer its place in the file
    saved_at: float = 0
    _saved: tuple[str, int, int, bool] = ("", 0, 0, False)

    @classmethod
    def load(cls, world: World, bookmark: str) -> Self:
        """Empty, and with no key, if none was saved."""
        ledger = cls("")
        for number in count():
            page = world.bookmark(f"{bookmark}/{number}")
            if not page or (number and page[0] != ledger.key):  # the rest is of the ledger that this one replaced
                break
            ledger.key, ledger.rows, ledger.is_edited, ledger.saved_at, hashes, digests = page
            ledger.hashes.frombytes(b64decode(hashes))
            ledger.digests.frombytes(b64decode(digests))
            if len(ledger.hashes) < (number + 1) * _PAGE:
                break
        ledger._saved = ledger._state(bookmark)
        return ledger

    def save(self, world: World, bookmark: str) -> None:
        """Must come before its rows are stored, so that a crash cannot part them from their file."""
        if self._saved == self._state(bookmark):
            return
        start = self._saved[1] if self._saved[0] == bookmark else 0
        for number in range(start // _PAGE, len(self.hashes) // _PAGE + 1):
            rows = slice(number * _PAGE, (number + 1) * _PAGE)
            columns = [b64encode(column[rows]).decode() for column in (self.hashes, self.digests)]
            world.set_bookmark(f"{bookmark}/{number}", [self.key, self.rows, self.is_edited, time.time(), *columns])
        self._saved = self._state(bookmark)

    def _state(self, bookmark: str) -> tuple[str, int, int, bool]:
        return bookmark, len(self.hashes), self.rows, self.is_edited

    def shared_with(self, hashes: Sequence[int]) -> int:
        """How many rows a file shares with this one; 0 if too few for a copy."""
        unmatched = Unmatched(self.hashes, 0)
        shared = sum(unmatched.take(each) is not None for each in hashes)
        return shared if 2 * shared > max(self.rows, len(hashes)) or shared >= _NEARLY_ALL * self.rows else 0


class Unmatched:
    """A ledger's rows from `start` on, each to be taken once. Equal rows go by occurrence."""

    def __init__(self, hashes: Sequence[int], start: int) -> None:
        self._hashes, self._places = hashes, defaultdict[int, list[int]](list)
        for place in reversed(range(start, len(hashes))):
            self._places[hashes[place] | _DATES].append(place)

    def take(self, row_hash: int) -> int | None:
        """Dates that are written alike must be equal. Otherwise a spreadsheet may have dropped their seconds."""
        places = self._places.get(row_hash | _DATES, [])
        for at in reversed(range(len(places))):
            if not (difference := self._hashes[places[at]] ^ row_hash) or difference & _STYLE:
                return places.pop(at)
        return None


def hash_row(row: bytes, dates: str = "") -> int:
    """`row` is what a spreadsheet leaves alone, and `dates` are its dates as written."""
    if not dates:
        return xxh3_64_intdigest(row) | _DATES
    written = dates.encode()
    style = xxh3_64_intdigest(written.translate(None, b"0123456789")) & _STYLE
    return xxh3_64_intdigest(row) & ~_DATES | style | xxh3_64_intdigest(written) & (_DATES ^ _STYLE)
