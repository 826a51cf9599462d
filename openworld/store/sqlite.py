"""A world in one SQLite file, with its locks in files beside it."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import get_args

from filelock import BaseFileLock, FileLock, Timeout
from sqlalchemy import Connection, QueuePool, create_engine, event, exc
from sqlalchemy.pool import ConnectionPoolEntry

from openworld.errors import StorageError
from openworld.records import Claim
from openworld.store.database import Database, Lock

PRAGMAS = ("busy_timeout=60000", "cache_size=-16384")
WRITING_PRAGMAS = (
    "page_size=16384",  # holds ten typical vectors; the default wastes a quarter of each page
    "journal_mode=WAL",
    "synchronous=FULL",  # acknowledged means on disk
    "fullfsync=ON",  # on macOS, a plain fsync stops at the drive's cache
    "secure_delete=ON",  # erased means overwritten
)
WIPE_TRY_SECONDS = 0.1  # for which one try at a wipe keeps writers waiting


class Sqlite(Database):
    BEGIN_READING = "BEGIN"

    def __init__(self, file: Path, read_only: bool) -> None:
        self._file, self._wipe_owed = file, file.with_name(".wipe")
        self._file_locks = {name: self._file_lock(name) for name in get_args(Lock)}
        engine = create_engine(
            "sqlite://", creator=self._open, poolclass=QueuePool, max_overflow=-1, hide_parameters=True
        )
        if read_only:
            event.listen(engine, "checkout", self._reopen_if_changed)
        super().__init__(engine, read_only)

    def _reopen_if_changed(self, _: object, record: ConnectionPoolEntry, __: object) -> None:
        """A newer copy may have been moved into its place, or a writer may have come to a file that was at rest."""
        with suppress(OSError):
            status = self._file.stat()
            stamp = status.st_ino, status.st_mtime_ns, self._immutable()
            self.file_id = status.st_ino
            if record.info.setdefault("stamp", stamp) != stamp:
                raise exc.DisconnectionError

    def _immutable(self) -> bool:
        """Whether SQLite has no log beside the file, and would fail to create one."""
        return not os.access(self._file.parent, os.W_OK) and not Path(f"{self._file}-wal").exists()

    def _open(self) -> sqlite3.Connection:
        mode = f"ro&immutable={self._immutable():d}" if self.read_only else "rw"
        # We say BEGIN ourselves, so that reads and migrations are transactions too.
        connection = sqlite3.connect(
            f"{self._file.as_uri()}?mode={mode}", uri=True, isolation_level=None, check_same_thread=False
        )
        for pragma in PRAGMAS + (() if self.read_only else WRITING_PRAGMAS):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self.lock("writer"), self.connect() as db:  # SQLite before 3.51.3 has a checkpoint race between writers
            db.exec_driver_sql("BEGIN IMMEDIATE")
            yield db
            db.commit()
            if self._wipe_owed.exists():
                with suppress(exc.DBAPIError):  # the commit stands, and the next one tries again
                    self._try_to_wipe(db, 0)

    def _shared_lock(self, name: Lock, wait: bool) -> AbstractContextManager[bool]:
        if not self._file.exists():  # SQLite would go on writing to the open file, which nobody can read
            raise StorageError(f"{self._file} has been deleted or moved while it was open. Nothing was changed.")
        return _held(self._file_locks[name], wait)

    def _claim(self, number: int, stack: ExitStack) -> Claim | None:
        taken = stack.enter_context(_held(self._file_lock(f"claim-{number:x}"), wait=False))
        return Claim(lambda: True, stack.pop_all().close) if taken else None

    def _file_lock(self, name: str) -> BaseFileLock:
        return FileLock(self._file.with_name(f".{name}.lock"), thread_local=False)

    def owe_wipe(self) -> None:
        self._wipe_owed.touch()

    def wipe(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while self._wipe_owed.exists():
            if time.monotonic() > deadline:
                return False
            time.sleep(WIPE_TRY_SECONDS)
            with self.lock("writer"), self.connect() as db:
                self._try_to_wipe(db, WIPE_TRY_SECONDS)
        return True

    def _try_to_wipe(self, db: Connection, seconds: float) -> None:
        usual = db.exec_driver_sql("PRAGMA busy_timeout").scalar()
        db.exec_driver_sql(f"PRAGMA busy_timeout={1000 * seconds:.0f}")
        try:
            reader_in_the_way = db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
        finally:
            db.exec_driver_sql(f"PRAGMA busy_timeout={usual}")
        if not reader_in_the_way:
            self._wipe_owed.unlink(missing_ok=True)


@contextmanager
def _held(lock: BaseFileLock, wait: bool) -> Iterator[bool]:
    try:
        lock.acquire(blocking=wait, poll_interval=0.002)
    except Timeout:
        yield False
        return
    except OSError as error:
        raise StorageError(f"Cannot write {lock.lock_file}: {error.strerror}. Nothing was changed.") from error
    try:
        yield True
    finally:
        lock.release()
