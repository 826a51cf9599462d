"""A file that grows: followed through rotation, truncation and restarts."""

import io
import os
import re
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import BinaryIO

from openworld import OpenWorldError, World
from openworld.parts import digest_of
from openworld.readers import SUFFIXES, Layout, Record, is_delimited, parse_line
from openworld_services.sources.base import MAX_BATCH_BYTES, POLL_SECONDS
from openworld_services.sources.lines import read_line

MAX_ROW_LINES = 1_000  # for a CSV cell with line breaks; past this its quote was never going to close

_LINE_SUFFIXES = {".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".txt", ".log"}
_QUOTED_CELL = re.compile(rb'(?:^|(?<=[,;\t]))"(?:[^"]++|"")*+("?)')


@dataclass(frozen=True)
class Place:
    """How far we have read. The last row's digest shows whether a file is still the one we were reading."""

    generation: int = 0  # counts rotations and truncations
    inode: int = 0
    offset: int = 0
    rows: int = 0
    last_length: int = 0
    last_digest: str = digest_of(b"")

    def is_in(self, file: io.FileIO) -> bool:
        file.seek(self.offset - self.last_length)
        return digest_of(file.read(self.last_length)) == self.last_digest


class FollowedFile:
    def __init__(self, path: Path, world: World) -> None:
        if not path.is_file() or path.suffix.lower() in set(SUFFIXES) - _LINE_SUFFIXES:
            raise OpenWorldError(
                f"Only a plain file of lines can be followed. Ingest {path.name}, or watch its folder."
            )
        self._path = path
        self._world = world
        self._layout = Layout.of(world)
        self._delimited = is_delimited(path.name)
        self._bookmark = f"file:{path}"
        self._place = self._acknowledged = Place(**world.bookmark(self._bookmark) or {})
        self._file = self._find_place()

    def poll(self, limit: int) -> list[Record]:
        if not self._place.is_in(self._file):
            self._file.close()
            self._file = self._find_place()
        successor = self._successor()  # before reading, so that nothing written ahead of a rotation is missed
        offset = self._place.offset
        records = self._read(limit, finished=successor is not None)
        if self._place.offset == offset and successor is None:
            time.sleep(POLL_SECONDS)
        elif self._place.offset == offset and successor is not None:
            self._move_to(successor)
        return records

    def acknowledge(self) -> None:
        if self._place != self._acknowledged:
            self._world.set_bookmark(self._bookmark, asdict(self._place))
            self._acknowledged = self._place

    def close(self) -> None:
        self._file.close()

    def _read(self, limit: int, *, finished: bool) -> list[Record]:
        """Whole rows only, unless the writer has `finished` with this file."""
        records: list[Record] = []
        place = self._place
        offset, rows, last = place.offset, place.rows, None
        with open(self._file.fileno(), "rb", buffering=2**18, closefd=False) as reader:  # a new buffer is never stale
            reader.seek(0)
            header = self._read_row(reader) if self._delimited else None
            reader.seek(offset)
            while len(records) < limit and offset - place.offset < MAX_BATCH_BYTES:
                row = self._read_row(reader)
                if not row.endswith(b"\n") and not (finished and row):
                    break
                is_header = header is not None and offset == 0
                offset, rows, last = reader.tell(), rows + 1, row
                if row.strip() and not is_header:
                    records.append(self._record(row, rows, header))
        if last is not None:
            length = len(last) if len(last) < MAX_BATCH_BYTES else 1  # of a line that was cut, only the end is true
            self._place = replace(
                place, offset=offset, rows=rows, last_length=length, last_digest=digest_of(last[-length:])
            )
        return records

    def _read_row(self, reader: BinaryIO) -> bytes:
        row = read_line(reader)
        for _ in range(MAX_ROW_LINES):
            if not (self._delimited and b"" in _QUOTED_CELL.findall(row)) or len(row) >= MAX_BATCH_BYTES:
                break
            if not (more := read_line(reader)):
                return row.rstrip(b"\n")  # half written
            row += more
        return row

    def _record(self, row: bytes, number: int, header: bytes | None) -> Record:
        record = parse_line(row, self._layout, header=header)
        if record.id is not None:
            return record
        digest = digest_of(b"%b %d %b" % (os.fsencode(self._path), self._place.generation, row))
        return record.with_id(f"{self._path.name}:{number}:{digest[:16]}")

    def _find_place(self) -> io.FileIO:
        """The file that holds our place, which rotation may have renamed or copied; or else the new file's start."""
        renamed = [path for path in self._path.parent.iterdir() if path.lstat().st_ino == self._place.inode]
        for path in filter(Path.is_file, [*renamed, self._path, *self._rotated()]):
            file = io.FileIO(path)
            # An inode is used again once its file is gone, so with nothing read yet it proves nothing by itself.
            if self._place.is_in(file) and (self._place.offset or path.name.startswith(self._path.name)):
                self._place = replace(self._place, inode=os.fstat(file.fileno()).st_ino)
                return file
            file.close()
        return self._begin(io.FileIO(self._path))

    def _successor(self) -> Path | None:
        """The file that was written after ours. While that is empty, the writer may still be on ours."""
        ours = os.fstat(self._file.fileno())
        if not self._path.exists() or os.path.samestat(ours, self._path.stat()):
            return None
        newer = [path for path in self._rotated() if path.stat().st_mtime_ns > ours.st_mtime_ns]
        later = [path for path in [*newer, self._path] if path.stat().st_size and path.stat().st_ino != ours.st_ino]
        return later[0] if later else None

    def _rotated(self) -> list[Path]:
        """Such as events.jsonl.1 and events.jsonl-20240131, oldest first."""
        pattern = re.compile(re.escape(self._path.name) + r"[.-][\d._-]+")
        paths = [path for path in self._path.parent.iterdir() if pattern.fullmatch(path.name)]
        return sorted(paths, key=lambda path: path.stat().st_mtime_ns)

    def _move_to(self, successor: Path) -> None:
        replaced = os.fstat(self._file.fileno()).st_nlink == 0  # as editors and rsync do, old rows and all
        file = io.FileIO(successor)
        self._file.close()
        self._file = file if replaced and self._place.is_in(file) else self._begin(file)

    def _begin(self, file: io.FileIO) -> io.FileIO:
        self._place = Place(self._place.generation + 1, os.fstat(file.fileno()).st_ino)
        return file
