"""Which file this is, so that reading it again adds only what is new.

A file keeps its key while it starts with everything that it once held, or while it has mostly the same rows, whether
it was ingested or followed. Any other file under the same name gets a new key.
"""

import hashlib
from array import array
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from openworld.errors import OpenWorldError
from openworld.readers.formats import read_rows
from openworld.readers.items import Record, stacked
from openworld.readers.layout import Layout
from openworld.readers.ledger import MOST_ROWS, Ledger
from openworld.readers.numbering import DIGITS, Numbering, content_bytes, digest_with, row_id
from openworld.readers.source import LINE_FORMATS, Source
from openworld.wording import counted

if TYPE_CHECKING:
    from openworld import World

_REMEMBERED_FILES = 1000  # under one name: a daily export, for years
_LEDGERS = 3  # the latest files under one name, whose edited copies are recognised
_CHECKED_BYTES, _CHECKED_ROWS = 2**25, 2000  # own ids are checked first: all of a file this small, or else this many
_CHUNK = 2**20
_MOVABLE = "readers/example files"  # their ids, by a digest of name and content

Read = Callable[[], Iterator[Record]]


def followed_ledger(path: Path) -> str:
    """Its bookmark."""
    return f"readers/followed/{hashlib.sha256(bytes(path.resolve())).hexdigest()}"


class FileIds:
    """`save` must come before the rows are stored."""

    def __init__(self, world: World, layout: Layout, *, teaching: bool = False) -> None:
        self._world, self._layout, self._teaching = world, layout, teaching
        self._unsaved: dict[str, Any] = {}
        self._ledgers: dict[str, Ledger] = {}  # by bookmark; the last is still being read
        self._copies = Counter[str]()

    def identify(self, file: Source, read: Read) -> Iterator[Record]:
        if file.is_one_item:
            yield from (record.with_id(self._of_file(file, content_bytes(record.item))) for record in read())
            return
        numbering, bookmark, states = self.recognise(file, read)
        records = read()
        if not (head := list(islice(records, 1))):
            return
        if head[0].id:
            head += islice(records, None if (file.size or 0) <= _CHECKED_BYTES else _CHECKED_ROWS)
            self._refuse_if_taken(file, head)
            file.notes.pop("copy", None)
        self._unsaved |= states
        self._ledgers.pop(bookmark, None)
        self._ledgers[bookmark] = numbering.ledger
        yield from map(numbering.identify, chain(head, records))

    def save(self) -> None:
        for bookmark, ledger in self._ledgers.items():
            ledger.save(self._world, bookmark)
        for bookmark, value in self._unsaved.items():
            self._world.set_bookmark(bookmark, value)
        self._unsaved, self._ledgers = {}, dict(list(self._ledgers.items())[-1:])

    def recognise(self, file: Source, read: Read, new_key: str = "") -> tuple[Numbering, str, dict[str, Any]]:
        """Its numbering, the bookmark for its ledger, and the bookmarks that remember its present state."""
        name = f"readers/{'example' if self._teaching else 'file'}/{hashlib.sha256(file.name.encode()).hexdigest()}"
        states: list[Any] = self._world.bookmark(name) or []
        slots = [f"{name}/rows/{slot}" for slot in range(_LEDGERS)]
        ledgers = {slot: Ledger.load(self._world, slot) if states else Ledger("") for slot in slots}
        followed = [Ledger.load(self._world, followed_ledger(file.path))] if file.path and not self._teaching else []
        known = sorted((each for each in (*ledgers.values(), *followed) if each.key), key=lambda each: -each.saved_at)

        length, digests = self._digests(file, {each["length"] for each in states})
        starts = [each for each in states if digests.get(each["length"]) == each["digest"]]
        if earlier := max(starts, key=lambda each: each["length"], default=None):
            ledger = next((each for each in known if each.key == earlier["key"]), Ledger(earlier["key"]))
        else:
            first = f"example/{file.name}" if self._teaching and not states else f"{file.name}/{digests[length]}"
            ledger = self._copied_from(file, read, known) or Ledger(new_key or first)

        slot = min(slots, key=lambda slot: (ledgers[slot].key != ledger.key, ledgers[slot].saved_at))
        state = {"length": length, "digest": digests[length], "key": ledger.key}  # older ones stay: a copy may return
        only_grew = bool(earlier) and not ledger.is_edited
        numbering = Numbering(ledger, self._layout.kind, teaching=self._teaching, only_grew=only_grew)
        return numbering, slot, {} if state in states else {name: [*states, state][-_REMEMBERED_FILES:]}

    def _copied_from(self, file: Source, read: Read, known: list[Ledger]) -> Ledger | None:
        # A file that is rewritten for ever fills its ledger, and must then begin another.
        if not (known := [each for each in known if not (each.is_edited and len(each.hashes) == MOST_ROWS)]):
            return None
        hashes = array("Q", map(Numbering(known[0], self._layout.kind, teaching=self._teaching).hash, read()))
        shared, ledger = max(((each.shared_with(hashes), each) for each in known), key=lambda pair: pair[0])
        if not shared:
            return None
        ledger.rows = min(len(hashes), MOST_ROWS)
        if changed := len(hashes) - shared:
            file.notes["copy"] = f"{file.name} is an edited copy, with {counted(changed, 'new or changed row')}."
        return ledger

    def _of_file(self, file: Source, content: bytes) -> str:
        """An example that was moved to another class's folder keeps its id, so that the move is a correction."""
        digest = digest_with(file.name, content)
        if not self._teaching:
            return row_id(file.name, 1, digest)
        if _MOVABLE not in self._unsaved:
            self._unsaved[_MOVABLE] = self._world.bookmark(_MOVABLE) or {}
        key = hashlib.sha256(file.name.rpartition("/")[2].encode() + content).hexdigest()[: 2 * DIGITS]
        ids: list[str] = self._unsaved[_MOVABLE].setdefault(key, [])
        self._copies[key] += 1
        if self._copies[key] > len(ids):
            ids.append(row_id(file.name, len(ids) + 1, digest))
        return ids[self._copies[key] - 1]

    def _refuse_if_taken(self, file: Source, records: list[Record]) -> None:
        states = self._world.match(stacked([each.item for each in records]), [each.id for each in records])
        if states.count("other") > max(1, states.count("same")):
            first = records[states.index("other")].id
            raise OpenWorldError(
                f"{file.name}: {states.count('other'):,} of its ids, such as {first!r}, are taken by other items. "
                "Give its rows ids that are unique in this world, or read it with '' as its column of ids.",
                remedy=("id",),
            )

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
