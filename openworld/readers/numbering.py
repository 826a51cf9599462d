"""Gives one file's rows their ids: its key, a number, and a digest of the item. A known row keeps its id."""

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from openworld.encoders.respelling import resaved
from openworld.errors import BadItem
from openworld.readers.formats import Samples
from openworld.readers.items import Record
from openworld.readers.json_text import any_json
from openworld.readers.ledger import MOST_ROWS, Ledger, Unmatched, hash_row

DIGITS = 7  # of hex, twice: a clash takes hundreds of millions of files


class Numbering:
    def __init__(self, ledger: Ledger, kind: str | None, *, teaching: bool = False, only_grew: bool = False) -> None:
        """In a file that `only_grew`, an item at its old place is the old row, however the rest is read."""
        self.ledger, self.rows = ledger, 0
        self._kind, self._teaching, self._only_grew = kind, teaching, only_grew
        self._next = 0  # the place of the next row, unless it is found elsewhere
        self._unmatched: Unmatched | None = None  # needless while the rows come in the ledger's order

    def skip(self, rows: int) -> None:
        """To go on in a file that was never edited."""
        self.rows = self._next = rows

    def identify(self, record: Record) -> Record:
        ledger, content, place = self.ledger, _content(record), self._next
        digest = digest_with(ledger.key, content)
        self.rows += 1
        if self._unmatched or place < MOST_ROWS:
            row, ledger.rows = self.hash(record, content), max(ledger.rows, min(self.rows, MOST_ROWS))
            if not self._unmatched and place < len(ledger.hashes):
                if ledger.hashes[place] == row or (self._only_grew and ledger.digests[place] == digest):
                    digest = ledger.digests[place]
                else:
                    self._unmatched, self._next = Unmatched(ledger.hashes, place), len(ledger.hashes)
                    ledger.is_edited = True
            if self._unmatched and (known := self._unmatched.take(row)) is not None:
                return record.with_id(row_id(ledger.key, known + 1, ledger.digests[known]))
            if self._next == len(ledger.hashes) < MOST_ROWS:
                ledger.hashes.append(row)
                ledger.digests.append(digest)
        self._next += 1
        return record.with_id(row_id(ledger.key, self._next, digest))

    def hash(self, record: Record, content: bytes | None = None) -> int:
        """Of the whole row: in a stream, the same reading at another time is another row."""
        if record.id or (self._kind == "log" and not record.metadata):  # a log's time is in its line
            return hash_row(content or _content(record))
        row, dates = resaved(record.item) if isinstance(record.item, dict | str) else (content or _content(record), "")
        if record.metadata and not self._teaching:
            beside, its_dates = resaved(record.metadata if isinstance(record.metadata, dict) else str(record.metadata))
            row, dates = row + beside, dates + its_dates
        if record.time and not self._teaching and self._kind != "log":
            row, dates = b"%b %d" % (row, record.time // 60), f"{dates}{record.time % 60 or ''}"
        return hash_row(row, dates)


def _content(record: Record) -> bytes:
    return content_bytes(record.id or record.item)


def row_id(key: str, number: int, digest: int) -> str:
    """One file's ids start alike, which keeps the index on them cheap to extend."""
    return f"{_prefix(key)}-{number}-{digest:0{DIGITS}x}"


@lru_cache(maxsize=16)
def _prefix(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:DIGITS]


def digest_with(key: str, content: bytes) -> int:
    return int(hashlib.sha256(key.encode() + content).hexdigest()[-DIGITS:], 16)


def content_bytes(value: Any) -> bytes:
    if isinstance(value, str):
        return any_json(value)
    if isinstance(value, Samples):
        value = value.values
    if isinstance(value, np.ndarray):
        return value.tobytes()
    if isinstance(value, Path):
        return value.read_bytes()
    if isinstance(value, BadItem):
        value = {"raw": value.raw, "reason": value.reason}
    if type(value) is dict and np.ndarray in map(type, value.values()):  # spares spelling each number out
        return b"\0".join(map(content_bytes, value.values()))
    return value if isinstance(value, bytes) else any_json(value)
