"""A file that grows: followed through rotation, edits and restarts. Its rows get the ids that `ingest` gives."""

import io
import os
import re
import time
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO

from openworld import OpenWorldError, World
from openworld.parts import digest_of
from openworld.readers import Layout, Record, Source
from openworld.readers.identity import FileIds, followed_ledger
from openworld.readers.ledger import Ledger
from openworld.readers.numbering import Numbering
from openworld.readers.reading import file_records
from openworld.readers.source import LINE_FORMATS, format_by_suffix
from openworld.readers.tail import FileTail, Piece
from openworld_services.sources.base import MAX_BATCH_BYTES, POLL_SECONDS

PATIENCE_SECONDS = 10.0  # for a quote to close, before its line is taken to be bad
LOG_PATIENCE_SECONDS = 1.0  # for the stack trace that may follow a log's last line
REWRITE_SECONDS = 1.0  # for a program that writes the whole file again, old rows and all, to finish
CHECKED_BYTES = 2**18  # of what was read last; a file that no longer has them there was written anew
BACKUPS = ("~", ".bak", ".orig")  # what an editor renames the old file to, which is no rotation
FIRST_BYTES = 2**18  # are read at a time, and twice as many as long as they hold too few rows


@dataclass(frozen=True)
class Place:
    """How far we have read. The digest of the last bytes shows whether a file is still the one we were reading."""

    generation: int = 0  # counts rotations and truncations
    inode: int = 0
    offset: int = 0
    rows: int = 0  # lines
    samples: int = 0  # of a recording
    last_length: int = 0
    last_digest: str = digest_of(b"")
    key: str = ""  # of the file's ledger; empty until we know whether it is a copy of one that we have read
    records: int = 0

    def is_in(self, file: io.FileIO) -> bool:
        file.seek(self.offset - self.last_length)
        return digest_of(file.read(self.last_length)) == self.last_digest


class FollowedFile:
    def __init__(self, path: Path, world: World) -> None:
        if (
            not path.is_file()
            or path.suffix == ".gz"
            or format_by_suffix(path.name) not in (*LINE_FORMATS, "json", None)
        ):
            raise OpenWorldError(
                f"Only a plain file of lines can be followed. Ingest {path.name}, or watch its folder."
            )
        self._path = path
        self._world = world
        self._layout = Layout.of(world)
        self._tail: tuple[int, FileTail] | None = None  # with its generation
        self._size = FIRST_BYTES
        self._unused = b""
        self._waiting = time.monotonic()
        self._bookmark = f"file:{path}"
        self._place = self._acknowledged = Place(**world.bookmark(self._bookmark) or {})
        self._ledger_bookmark = followed_ledger(path)
        self._numbering: Numbering | None = None
        self._file = self._find_place()

    def poll(self, limit: int) -> list[Record]:
        if not self._place.is_in(self._file):
            time.sleep(REWRITE_SECONDS)
            generation, numbering, held = self._place.generation, self._numbering, self._held_back()
            self._file.close()
            self._file = self._find_place()
            if self._place.generation != generation:
                return self._identified(held, numbering) if numbering else []
        if self._is_being_rewritten():
            time.sleep(POLL_SECONDS)
            return []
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
        place = self._place
        self._file.seek(max(0, place.offset - CHECKED_BYTES))
        before = self._file.read(min(place.offset, CHECKED_BYTES))
        data, piece = self._piece(limit, finished)
        if piece.size or not data:
            self._waiting = time.monotonic()
        self._unused = data[piece.size :]
        if not data:
            return []
        numbering = self._numbering = self._numbering or self._resume()
        records, last = self._identified(piece.records, numbering), (before + data[: piece.size])[-CHECKED_BYTES:]
        counts = place.offset + piece.size, place.rows + piece.lines, place.samples + piece.samples
        if piece.size:
            known = numbering.ledger.key, numbering.rows
            self._place = Place(place.generation, place.inode, *counts, len(last), digest_of(last), *known)
        return records

    def _identified(self, records: list[Record], numbering: Numbering) -> list[Record]:
        if records := list(map(numbering.identify, records)):
            numbering.ledger.save(self._world, self._ledger_bookmark)
        return records

    def _resume(self) -> Numbering:
        place, source = self._place, self._source()
        read = partial(file_records, source, self._layout)
        if not (place.key or place.offset):
            return FileIds(self._world, self._layout).recognise(source, read, self._new_key())[0]
        key, ledger = place.key or self._new_key(), Ledger.load(self._world, self._ledger_bookmark)
        numbering = Numbering(ledger if ledger.key == key else Ledger(key), self._layout.kind)
        if numbering.ledger.is_edited:
            for record in islice(read(), place.records):
                numbering.identify(record)
        else:
            numbering.skip(place.records)
        return numbering

    def _new_key(self) -> str:
        return f"{self._ledger_bookmark}/{self._place.generation}"

    def _source(self) -> Source:
        """The file that we have open, wherever it has been moved."""

        def opener() -> IO[bytes]:
            self._file.seek(0)
            return open(self._file.fileno(), "rb", closefd=False)

        source = Source(self._path.name, opener, None, size=os.fstat(self._file.fileno()).st_size, path=self._path)
        source.format = format_by_suffix(source.name) or "auto"
        return source

    def _is_being_rewritten(self) -> bool:
        """Half of a copy would pass for another file. One that never rests is a log that was truncated."""
        if self._numbering or self._place.key or self._place.offset or not self._place.generation:
            return False
        is_fresh = abs(time.time() - os.fstat(self._file.fileno()).st_mtime) < REWRITE_SECONDS
        return is_fresh and time.monotonic() - self._waiting < PATIENCE_SECONDS

    def _held_back(self) -> list[Record]:
        """Rows that were read but not yet passed on, such as a log's last line, for when the file has lost them."""
        data, self._unused, place = self._unused, b"", self._place
        if not (data and self._tail):
            return []
        read = partial(self._tail[1].read, line=place.rows, sample=place.samples)
        return read(data, limit=len(data), finished=False, patient=False).records

    def _piece(self, limit: int, finished: bool) -> tuple[bytes, Piece]:
        patience = LOG_PATIENCE_SECONDS if self._layout.kind == "log" else PATIENCE_SECONDS
        place, patient = self._place, not finished and time.monotonic() - self._waiting < patience
        while True:
            self._file.seek(place.offset)
            if not (data := self._file.read(self._size)):
                return data, Piece([], 0, 0, 0)
            at_end, is_full = len(data) < self._size, len(data) >= MAX_BATCH_BYTES
            piece = self._reader().read(
                data,
                line=place.rows,
                sample=place.samples,
                limit=limit,
                finished=(finished and at_end) or (is_full and b"\n" not in data),  # an endless line is a bad item
                patient=patient if at_end else not is_full,
            )
            if piece.size or at_end or is_full:
                wanted = piece.size * limit // max(1, len(piece.records))
                self._size = min(MAX_BATCH_BYTES, max(FIRST_BYTES, wanted + wanted // 8))
                return data, piece
            self._size *= 2

    def _reader(self) -> FileTail:
        if not self._tail or self._tail[0] != self._place.generation or not self._tail[1].is_settled:
            self._file.seek(0)
            self._tail = self._place.generation, FileTail(self._source(), self._file, self._layout)
        return self._tail[1]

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
        """After a rotation every row is new. An editor or rsync replaces the file, old rows and all."""
        ours, backups = os.fstat(self._file.fileno()), (Path(f"{self._path}{suffix}") for suffix in BACKUPS)
        replaced = ours.st_nlink == 0 or any(path.exists() and path.stat().st_ino == ours.st_ino for path in backups)
        file = io.FileIO(successor)
        self._file.close()
        self._file = file if replaced and self._place.is_in(file) else self._begin(file)
        if not replaced:
            self._place = replace(self._place, key=self._new_key())

    def _begin(self, file: io.FileIO) -> io.FileIO:
        self._place = Place(self._place.generation + 1, os.fstat(file.fileno()).st_ino)
        self._numbering, self._waiting = None, time.monotonic()
        return file
