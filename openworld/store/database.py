"""Connections, transactions and locks."""

import sqlite3
import threading
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Literal, get_args

from filelock import BaseFileLock, FileLock, Timeout
from sqlalchemy import URL, Connection, create_engine, event, exc, func, select

from openworld.errors import OpenWorldError, StorageError

# Take them in this order, so that no two holders wait for each other.
Lock = Literal["learner", "watcher", "writer"]

SQLITE_PRAGMAS = (
    "page_size=16384",  # holds ten typical vectors; the default wastes a quarter of each page
    "journal_mode=WAL",
    "synchronous=FULL",  # acknowledged means on disk
    "secure_delete=ON",  # erased means overwritten
    "busy_timeout=60000",
    "cache_size=-16384",
)


class Database:
    """Readers see one consistent moment and never wait. Writers take turns, so positions appear in order."""

    def __init__(self, url: URL) -> None:
        self.file = Path(url.database or "") if url.get_backend_name() == "sqlite" else None
        self._closed = False
        self._thread_locks = {name: threading.Lock() for name in get_args(Lock)}
        if self.file:
            self._engine = create_engine(url, max_overflow=-1, hide_parameters=True)
            event.listen(self._engine, "connect", _configure_sqlite)
            folder = self.file.parent
            self._file_locks = {name: FileLock(folder / f".{name}.lock", thread_local=False) for name in get_args(Lock)}
        else:
            self._engine = create_engine(
                url, max_overflow=-1, hide_parameters=True, paramstyle="format", pool_pre_ping=True
            )

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self.connect() as connection:
            connection.exec_driver_sql("BEGIN" if self.file else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Commits, durably, unless the block raises."""
        with ExitStack() as stack:
            if self.file:  # SQLite before 3.51.3 has a checkpoint race between writing connections
                stack.enter_context(self.lock("writer"))
            connection = stack.enter_context(self.connect())
            if self.file:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.execute(select(func.pg_advisory_xact_lock(_lock_number("writer"))))
            yield connection
            connection.commit()

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """A connection outside any transaction of ours."""
        if self._closed:
            raise OpenWorldError("This world is closed; open it again with World.open(path).")
        try:
            with self._engine.connect() as connection:
                yield connection
        except exc.DBAPIError as error:
            if isinstance(error, exc.IntegrityError | exc.ProgrammingError):
                raise
            cause = " ".join(str(error.orig).split())
            raise StorageError(f"The world's database refused: {cause}. Nothing was changed.") from error

    @contextmanager
    def lock(self, name: Lock, *, wait: bool = True) -> Iterator[bool]:
        """Excludes other threads and processes, and is freed if its holder dies. Yields whether it was taken."""
        if not self._thread_locks[name].acquire(blocking=wait):
            yield False
            return
        try:
            shared: AbstractContextManager[bool]
            shared = _held(self._file_locks[name], wait) if self.file else self._advisory_lock(name, wait)
            with shared as taken:
                yield taken
        finally:
            self._thread_locks[name].release()

    @contextmanager
    def _advisory_lock(self, name: Lock, wait: bool) -> Iterator[bool]:
        take = func.pg_advisory_xact_lock if wait else func.pg_try_advisory_xact_lock
        with self.connect() as connection:
            yield connection.scalar(select(take(_lock_number(name)))) is not False

    def flush_log(self) -> None:
        """Leave no copy of deleted rows in SQLite's write-ahead log."""
        if self.file:
            with self.lock("writer"), self.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._closed = True
        self._engine.dispose()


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


def _lock_number(name: Lock) -> int:
    return zlib.crc32(f"openworld.{name}".encode()) >> 1


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # we say BEGIN ourselves, so that reads and migrations are transactions too
    for pragma in SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
