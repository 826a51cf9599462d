"""A folder that files are dropped into. Each is read as `ingest` would read it, and none is moved or changed."""

import logging
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from openworld import OpenWorldError, World, readers
from openworld.parts import digest_of
from openworld.readers import Layout, Record
from openworld.readers.folders import members
from openworld.readers.identity import FileIds
from openworld.readers.preview import fitted
from openworld.readers.reading import read_members
from openworld_services.logs import log
from openworld_services.sources.base import POLL_SECONDS

SETTLE_SECONDS = 1.0  # a file that stays the same this long is taken to be whole
SCAN_SHARE = 0.1  # of the time, at most, goes to listing a huge folder
FILES_PER_ROUND = 500  # are marked done together, and so read again together after a crash
# Done files are kept in a ring of bookmarks: the first lists them all, and each other one adds a round.
RING = 256


class WatchedFolder:
    def __init__(self, path: Path, world: World) -> None:
        self._path = path
        self._world = world
        self._layout = Layout.of(world)
        self._ids = FileIds(world, self._layout)
        self._done = {state for slot in range(RING) for state in world.bookmark(f"folder:{path}:{slot}") or ()}
        self._slot = 0
        self._scanned: set[str] = set()
        self._next_scan = 0.0
        self._passed_over = ""
        self._ready: deque[tuple[str, readers.Source]] = deque()
        self._round: list[str] = []
        self._records: Iterator[Record] | None = None

    def poll(self, limit: int) -> list[Record]:
        if self._records is None:
            if not self._ready and time.monotonic() >= self._next_scan:
                self._scan()
            if not self._ready:
                time.sleep(POLL_SECONDS)
                return []
            files = dict(self._ready.popleft() for _ in range(min(len(self._ready), FILES_PER_ROUND)))
            self._round, self._records = list(files), self._read(list(files.values()))
        records = list(islice(self._records, limit))
        if len(records) < limit:
            self._records = None
        self._ids.save()
        return records

    def acknowledge(self) -> None:
        if self._round and self._records is None:
            self._done.update(self._round)
            states = self._round if self._slot else list(self._done)
            self._world.set_bookmark(f"folder:{self._path}:{self._slot}", states)
            self._round, self._slot = [], (self._slot + 1) % RING

    def close(self) -> None:
        self._records = None

    def _read(self, files: list[readers.Source]) -> Iterator[Record]:
        for file in files:
            with suppress(OpenWorldError):  # reading it will say what is wrong
                if file.format == "wav" and not self._layout.sample_rate:
                    self._layout = fitted(self._world, file, self._layout)
                    self._layout.remember_more(self._world)
        return read_members(files, self._layout, self._ids.identify)

    def _scan(self) -> None:
        started = time.monotonic()
        folder = readers.Source.from_path(self._path)
        files = {_state_of(file): file for file in members(folder, self._layout.kind)}
        if (passed_over := " ".join(folder.notes.values())) not in ("", self._passed_over):
            log(logging.WARNING, "files passed over", source=str(self._path), cause=passed_over)
        self._passed_over = passed_over
        self._done.intersection_update(files)
        self._ready.extend(
            (state, files[state]) for state in files if state in self._scanned and state not in self._done
        )
        self._scanned = set(files)
        self._next_scan = time.monotonic() + max(SETTLE_SECONDS, (time.monotonic() - started) / SCAN_SHARE)


def _state_of(file: readers.Source) -> str:
    """Changes whenever the file does."""
    assert file.path is not None
    status = file.path.stat()
    return digest_of(f"{file.name} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}".encode())[:16]
