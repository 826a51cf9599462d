"""Ids for rows that have none, such that reading a file again adds only what is new.

An id is a digest of the file's key, the row's number and its item. A file keeps its key for as long
as it starts with everything that it held when last seen; any other file under its name gets a new one.
"""

import hashlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from openworld.readers.formats import Samples, read_rows
from openworld.readers.layout import Layout
from openworld.readers.source import LINE_FORMATS, Source
from openworld.readers.text import any_json

if TYPE_CHECKING:
    from openworld import World

_ID_DIGITS = 7  # of hex, twice: a clash takes hundreds of millions of files
_REMEMBERED_FILES = 1000  # under one name: a daily export, for years
_CHUNK = 2**20


def row_id(key: str, number: int, item: Any) -> str:
    """One file's ids start alike, which keeps the index on them cheap to extend."""
    digest = hashlib.sha256(key.encode())
    file = digest.hexdigest()[:_ID_DIGITS]
    digest.update(_as_bytes(item))
    return f"{file}-{number}-{digest.hexdigest()[-_ID_DIGITS:]}"


class FileKeys:
    """Gives each file its key. `save` must come before the rows are stored, so that a crash cannot part them."""

    def __init__(self, world: World, layout: Layout) -> None:
        self._world = world
        self._layout = layout
        self._unsaved: dict[str, list[Any]] = {}

    def key(self, source: Source) -> str:
        bookmark = f"readers/file/{hashlib.sha256(source.name.encode()).hexdigest()}"
        seen: list[Any] = list(self._world.bookmark(bookmark) or [])
        length, digests = self._digests(source, {each["length"] for each in seen})
        starts = [each for each in seen if digests.get(each["length"]) == each["digest"]]
        earlier = max(starts, key=lambda each: each["length"], default=None)
        key: str = earlier["key"] if earlier else f"{source.name}/{digests[length]}"
        if length and (earlier is None or earlier["length"] < length):
            # The shorter state stays too, in case an older copy of the file comes back.
            self._unsaved[bookmark] = [*seen, {"length": length, "digest": digests[length], "key": key}]
        return key

    def save(self) -> None:
        for bookmark, seen in self._unsaved.items():
            self._world.set_bookmark(bookmark, seen[-_REMEMBERED_FILES:])
        self._unsaved.clear()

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
            yield from (_as_bytes(row.value) for row in read_rows(source, self._layout))


def _as_bytes(value: Any) -> bytes:
    if isinstance(value, Samples):
        value = value.values
    if isinstance(value, np.ndarray):
        return value.tobytes()
    if isinstance(value, Path):
        return value.read_bytes()
    if type(value) is dict and np.ndarray in map(type, value.values()):  # spares spelling each number out
        return b"\0".join(map(_as_bytes, value.values()))
    return value if isinstance(value, bytes) else any_json(value)
