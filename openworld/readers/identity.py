"""Ids for rows that have none, such that reading a file again adds only what is new.

An id holds the file's key, the row's number and a digest of its item. A file keeps its key while it starts with
everything that it held when last seen, or while it has mostly the same rows. In such an edited copy a row keeps the
id that it had, wherever it now stands. Any other file under the same name gets a new key.
"""

import hashlib
from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import batched, chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from openworld.errors import BadItem, OpenWorldError
from openworld.readers.formats import Samples, read_rows
from openworld.readers.items import Record, stacked
from openworld.readers.json_text import any_json
from openworld.readers.layout import WORDED, Layout
from openworld.readers.ledger import Ledger, as_saved_again, row_hash
from openworld.readers.source import LINE_FORMATS, Source
from openworld.readers.spelling import in_any_spreadsheet
from openworld.wording import counted

if TYPE_CHECKING:
    from openworld import World

_DIGITS = 7  # of hex, twice: a clash takes hundreds of millions of files
_REMEMBERED_FILES = 1000  # under one name: a daily export, for years
_LEDGERS = 3  # the latest files under one name, whose edited copies are recognised
_LEDGER_ROWS = 2**20  # as many as a spreadsheet opens
_CHECKED_BYTES, _CHECKED_ROWS = 2**25, 2000  # own ids are checked first: all of a file this small, or else this many
_CHUNK = 2**20
_MOVABLE = "readers/example files"  # their ids, by a digest of name and content

Ledgers = dict[str, Ledger]  # by key, the latest last


class FileIds:
    """`save` must come before the rows are stored, so that a crash cannot part them from their file."""

    def __init__(self, world: World, layout: Layout, *, teaching: bool = False) -> None:
        self._world, self._layout, self._teaching = world, layout, teaching
        self._unsaved: dict[str, Any] = {}
        self._copies = Counter[str]()

    def identify(self, file: Source, read: Callable[[], Iterator[Record]]) -> Iterator[Record]:
        records = read()
        if (first := next(records, None)) is None:
            return
        records = chain([first], records)
        if file.is_one_item:
            yield first.with_id(self._of_file(file, content_bytes(first.item)))
        elif first.id is None:
            yield from self._numbered(file, records, read)
        else:
            checked = list(islice(records, None if (file.size or 0) <= _CHECKED_BYTES else _CHECKED_ROWS))
            yield from self._numbered(file, chain(self._unless_clashing(file, checked), records), None)

    def save(self) -> None:
        for bookmark, value in self._unsaved.items():
            self._world.set_bookmark(bookmark, value)
        self._unsaved.clear()

    def _of_file(self, file: Source, content: bytes) -> str:
        """An example that was moved to another class's folder keeps its id, so that the move is a correction."""
        digest = _digest(file.name, content)
        if not self._teaching:
            return _row_id(file.name, 1, digest)
        if _MOVABLE not in self._unsaved:
            self._unsaved[_MOVABLE] = self._world.bookmark(_MOVABLE) or {}
        key = hashlib.sha256(file.name.rpartition("/")[2].encode() + content).hexdigest()[: 2 * _DIGITS]
        ids: list[str] = self._unsaved[_MOVABLE].setdefault(key, [])
        self._copies[key] += 1
        if self._copies[key] > len(ids):
            ids.append(_row_id(file.name, len(ids) + 1, digest))
        return ids[self._copies[key] - 1]

    def _numbered(
        self, file: Source, records: Iterator[Record], read_again: Callable[[], Iterator[Record]] | None
    ) -> Iterator[Record]:
        """Without `read_again`, the file has ids of its own, and needs no ledger."""
        states: list[Any] = self._world.bookmark(self._bookmark(file)) or []
        saved = self._world.bookmark(f"{self._bookmark(file)}/rows") if states and read_again else None
        ledgers = {key: Ledger.from_json(each) for key, each in (saved or {}).items()}
        length, digests = self._digests(file, {each["length"] for each in states})
        starts = [each for each in states if digests.get(each["length"]) == each["digest"]]
        earlier = max(starts, key=lambda each: each["length"], default=None)
        new_key = f"example/{file.name}" if self._teaching and not states else f"{file.name}/{digests[length]}"
        key: str = earlier["key"] if earlier else new_key
        if read_again and ledgers and (not earlier or ledgers.get(key, Ledger()).is_edited):
            hashes = array("Q", (self._hash(record, content_bytes(record.item)) for record in records))
            shared = {key: ledger.shared_with(hashes) for key, ledger in ledgers.items()}
            records, closest = read_again(), key if earlier else max(shared, key=shared.__getitem__)
            if earlier or shared[closest]:
                return self._of_copy(file, records, hashes, closest, ledgers)
        if not earlier or earlier["length"] < length:  # the shorter state stays, in case an older copy comes back
            state = {"length": length, "digest": digests[length], "key": key}
            self._unsaved[self._bookmark(file)] = [*states, state][-_REMEMBERED_FILES:]
        if read_again:
            return self._by_place(file, records, key, ledgers)
        return (
            record if record.id else record.with_id(_row_id(key, number, _digest(key, content_bytes(record.item))))
            for number, record in enumerate(records, 1)
        )

    def _by_place(self, file: Source, records: Iterator[Record], key: str, ledgers: Ledgers) -> Iterator[Record]:
        ledger, known = Ledger(), ledgers.get(key, Ledger()).rows
        for number, record in enumerate(records, 1):
            digest = _digest(key, content := content_bytes(record.item))
            if number <= _LEDGER_ROWS:
                ledger.add(self._hash(record, content), digest)
                if number.bit_count() == 1 and number > known:  # at each doubling, in case this reading is cut short
                    self._keep(file, ledgers, key, ledger)
            yield record.with_id(_row_id(key, number, digest))
        if ledger.rows > known:
            self._keep(file, ledgers, key, ledger)

    def _of_copy(
        self, file: Source, records: Iterator[Record], hashes: Sequence[int], key: str, ledgers: Ledgers
    ) -> Iterator[Record]:
        ledger = ledgers[key]
        known, places = len(ledger.hashes), ledger.match(hashes)
        self._keep(file, ledgers, key, ledger)
        if changed := len(ledger.hashes) - known:
            file.notes["copy"] = f"{file.name} is an edited copy, with {counted(changed, 'new or changed row')}."
        ids = (_row_id(key, place + 1, ledger.digests[place]) for place in places)
        for batch in batched(map(Record.with_id, records, ids, strict=False), _CHECKED_ROWS, strict=False):
            yield from self._as_stored(list(batch))[0] if self._layout.kind in (*WORDED, "table") else batch

    def _bookmark(self, file: Source) -> str:
        return f"readers/{'example' if self._teaching else 'file'}/{hashlib.sha256(file.name.encode()).hexdigest()}"

    def _keep(self, file: Source, ledgers: Ledgers, key: str, ledger: Ledger) -> None:
        latest = [*(each for each in ledgers.items() if each[0] != key), (key, ledger)][-_LEDGERS:]
        self._unsaved[f"{self._bookmark(file)}/rows"] = {key: ledger.to_json() for key, ledger in latest}

    def _unless_clashing(self, file: Source, records: list[Record]) -> list[Record]:
        records, states = self._as_stored(records)
        if states.count("other") > max(1, states.count("same")):
            first = records[states.index("other")].id
            raise OpenWorldError(
                f"{file.name}: {states.count('other'):,} of its ids, such as {first!r}, are taken by other items. "
                "Give its rows ids that are unique in this world, or read it with '' as its column of ids.",
                remedy=("id",),
            )
        return records

    def _as_stored(self, records: list[Record]) -> tuple[list[Record], list[str]]:
        """How each stands to the world. A row that a spreadsheet has respelled takes its stored spelling."""
        states: list[str] = [
            *self._world.match(stacked([each.item for each in records]), [each.id for each in records])
        ]
        others = [at for at, each in enumerate(records) if states[at] == "other" and isinstance(each.item, dict | str)]
        stored = {item.id: item.content for item in self._world.items(ids=[str(records[at].id) for at in others])}
        for at in others:
            content = stored.get(str(records[at].id))
            if in_any_spreadsheet(records[at].item) == in_any_spreadsheet(content):
                records[at], states[at] = replace(records[at], item=content), "same"
        return records, states

    def _hash(self, record: Record, content: bytes) -> int:
        """In a stream, the same reading at another time is another row."""
        if self._layout.kind != "log" and isinstance(record.item, dict | str):
            content = as_saved_again(content)
        if not self._teaching and (record.time or record.metadata):
            content += any_json([record.time, record.metadata])
        return row_hash(content)

    def _digests(self, source: Source, lengths: set[int]) -> tuple[int, dict[int, str]]:
        """The content's length, and the digest of its start at each of `lengths` and at its end."""
        digest, length, digests = hashlib.sha256(), 0, {}
        waiting = sorted(lengths, reverse=True)
        for chunk in self._content(source):
            while waiting and waiting[-1] <= length + len(chunk):
                start = digest.copy()
                start.update(chunk[: waiting[-1] - length])
                digests[waiting.pop()] = start.hexdigest()
            digest.update(chunk)
            length += len(chunk)
        return length, {**digests, length: digest.hexdigest()}

    def _content(self, source: Source) -> Iterator[bytes]:
        """Bytes that only grow at the end when rows are added, which those of a workbook or an array do not."""
        if source.format in LINE_FORMATS:
            with source.open() as file:
                yield from iter(partial(file.read, _CHUNK), b"")
        else:
            yield from (content_bytes(row.value) for row in read_rows(source, self._layout))


def _row_id(key: str, number: int, digest: int) -> str:
    """One file's ids start alike, which keeps the index on them cheap to extend."""
    return f"{_prefix(key)}-{number}-{digest:0{_DIGITS}x}"


@lru_cache(maxsize=1)
def _prefix(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:_DIGITS]


def _digest(key: str, content: bytes) -> int:
    return int(hashlib.sha256(key.encode() + content).hexdigest()[-_DIGITS:], 16)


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
