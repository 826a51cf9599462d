"""Connections, transactions and locks."""

import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args

from filelock import BaseFileLock, FileLock, Timeout
from sqlalchemy import URL, Connection, create_engine, event, exc, func, select

from openworld.errors import OpenWorldError, StorageError
from openworld.records import Claim

# Take them in this order, so that no two holders wait for each other.
Lock = Literal["learner", "discovery", "writer"]

SQLITE_PRAGMAS = (
    "busy_timeout=60000",
    "cache_size=-16384",
)
SQLITE_WRITING_PRAGMAS = (
    "page_size=16384",  # holds ten typical vectors; the default wastes a quarter of each page
    "journal_mode=WAL",
    "synchronous=FULL",  # acknowledged means on disk
    "fullfsync=ON",  # on macOS, a plain fsync stops at the drive's cache
    "secure_delete=ON",  # erased means overwritten
)
# A machine that loses power closes no connection. With these, each end gives the other up in about 20 seconds,
# which frees the machine's locks; the usual default is two hours.
KEEPALIVES = {"keepalives_idle": 10, "keepalives_interval": 3, "keepalives_count": 3}
CONNECT_SECONDS = 10
WIPE_TRY_SECONDS = 0.1  # for which one try at a wipe keeps writers waiting
NO_PRIVILEGE = "42501"  # PostgreSQL's code


class Database:
    """Readers see one consistent moment and never wait. Writers take turns, so positions appear in order."""

    def __init__(self, url: URL, read_only: bool = False) -> None:
        self.file = Path(url.database or "") if url.get_backend_name() == "sqlite" else None
        self.read_only = read_only
        self._closed = False
        self._thread_locks = {name: threading.Lock() for name in get_args(Lock)}
        self._lock_sessions: dict[Lock, tuple[int, Connection]] = {}  # with the thread that holds each
        if self.file:
            connect = partial(_connect_sqlite, self.file, read_only)
            self._engine = create_engine(url, creator=connect, max_overflow=-1, hide_parameters=True)
            folder = self.file.parent
            self._wipe_owed = folder / ".wipe"
            self._file_locks = {name: FileLock(folder / f".{name}.lock", thread_local=False) for name in get_args(Lock)}
        else:
            defaults = {"connect_timeout": CONNECT_SECONDS, "client_encoding": "utf8", **KEEPALIVES}
            url = url.update_query_dict({name: str(value) for name, value in defaults.items() if name not in url.query})
            self._engine = create_engine(
                url,
                max_overflow=-1,
                hide_parameters=True,
                paramstyle="format",
                pool_pre_ping=True,
                isolation_level="READ COMMITTED",  # whatever the server's default: a writer must see the one before it
            )
            event.listen(self._engine, "connect", _configure_postgres)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self.connect() as connection:
            connection.exec_driver_sql("BEGIN" if self.file else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Commits, durably, unless the block raises."""
        self.refuse_if_read_only()
        with ExitStack() as stack:
            if self.file:  # SQLite before 3.51.3 has a checkpoint race between writing connections
                stack.enter_context(self.lock("writer"))
            connection = stack.enter_context(self.connect())
            if self.file:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.execute(select(func.pg_advisory_xact_lock(_lock_number("writer"))))
            yield connection
            self._check_locks()
            connection.commit()
            if self.file and self._wipe_owed.exists():
                with suppress(exc.DBAPIError):  # the commit stands, and the next one tries again
                    self._try_to_wipe(connection, 0)

    def refuse_if_read_only(self) -> None:
        if self.read_only:
            raise OpenWorldError("This world is read-only: it recognises items, and stores and learns nothing.")

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """A connection outside any transaction of ours."""
        if self._closed:
            raise OpenWorldError("This world is closed; open it again with World.open(path).")
        try:
            with self._engine.connect() as connection:
                yield connection
        except exc.DBAPIError as error:
            our_fault = isinstance(error, exc.IntegrityError | exc.ProgrammingError)
            if our_fault and getattr(error.orig, "sqlstate", None) != NO_PRIVILEGE:
                raise
            cause = " ".join(str(error.orig).partition("\nLINE ")[0].split())
            raise StorageError(f"The world's database refused: {cause}. Nothing was changed.") from error

    @contextmanager
    def lock(self, name: Lock, *, wait: bool = True) -> Iterator[bool]:
        """Excludes other threads and processes, and is freed if its holder dies. Yields whether it was taken."""
        self.refuse_if_read_only()
        if self.file and not self.file.exists():  # SQLite would go on writing to the open file, which nobody can read
            raise StorageError(f"{self.file} has been deleted or moved while it was open. Nothing was changed.")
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
            taken = connection.scalar(select(take(_lock_number(name)))) is not False
            self._lock_sessions[name] = threading.get_ident(), connection
            try:
                yield taken
            finally:
                del self._lock_sessions[name]

    def _check_locks(self) -> None:
        """A restart of PostgreSQL frees every lock, and what was worked out under one may be stale by now."""
        for thread, session in list(self._lock_sessions.values()):
            if thread == threading.get_ident():
                session.exec_driver_sql("SELECT 1")

    def claim(self, name: str) -> Claim | None:
        """None while someone else has it."""
        self.refuse_if_read_only()
        number = _lock_number(f"claim.{name}")
        with ExitStack() as stack:
            if self.file:
                lock = FileLock(self.file.with_name(f".claim-{number:x}.lock"), thread_local=False)
                taken = stack.enter_context(_held(lock, wait=False))
                return Claim(lambda: True, stack.pop_all().close) if taken else None
            session = stack.enter_context(self.connect()).execution_options(isolation_level="AUTOCOMMIT")
            if not session.scalar(select(func.pg_try_advisory_lock(number))):
                return None
            stack.callback(session.invalidate)  # back in the pool, it would keep the lock
            return Claim(lambda: _answers(session), stack.pop_all().close)

    def owe_wipe(self) -> None:
        """Inside a transaction that deletes. SQLite's old pages are then wiped as soon as no reader needs them."""
        if self.file:
            self._wipe_owed.touch()

    def wipe(self, seconds: float) -> bool:
        """Waits that long for what is owed, and lets writers through meanwhile. Returns whether it is done."""
        deadline = time.monotonic() + seconds
        while self.file and self._wipe_owed.exists():
            if time.monotonic() > deadline:
                return False
            time.sleep(WIPE_TRY_SECONDS)
            with self.lock("writer"), self.connect() as connection:
                self._try_to_wipe(connection, WIPE_TRY_SECONDS)
        return True

    def _try_to_wipe(self, connection: Connection, seconds: float) -> None:
        usual = connection.exec_driver_sql("PRAGMA busy_timeout").scalar()
        connection.exec_driver_sql(f"PRAGMA busy_timeout={1000 * seconds:.0f}")
        try:
            if not connection.exec_driver_sql(
                "PRAGMA wal_checkpoint(TRUNCATE)"
            ).scalar():  # 1 if a reader is in the way
                self._wipe_owed.unlink(missing_ok=True)
        finally:
            connection.exec_driver_sql(f"PRAGMA busy_timeout={usual}")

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


def _answers(session: Connection) -> bool:
    try:
        return not session.invalidated and session.exec_driver_sql("SELECT 1").scalar() == 1
    except exc.DBAPIError:
        return False


def _lock_number(name: str) -> int:
    return zlib.crc32(f"openworld.{name}".encode()) >> 1


def _connect_sqlite(file: Path, read_only: bool) -> sqlite3.Connection:
    mode = "ro" if read_only else "rw"
    if read_only and not os.access(file.parent, os.W_OK) and not file.with_name(f"{file.name}-wal").exists():
        mode += "&immutable=1"  # or SQLite would try to create its log beside the file
    # We say BEGIN ourselves, so that reads and migrations are transactions too.
    connection = sqlite3.connect(
        f"{file.as_uri()}?mode={mode}", uri=True, isolation_level=None, check_same_thread=False
    )
    for pragma in SQLITE_PRAGMAS + (() if read_only else SQLITE_WRITING_PRAGMAS):
        connection.execute(f"PRAGMA {pragma}")
    return connection


def _configure_postgres(connection: Any, _: object) -> None:
    if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
        connection.close()
        raise OpenWorldError(f"That database is in {encoding}; create one with ENCODING 'UTF8' TEMPLATE template0.")
    connection.execute("; ".join(f"SET tcp_{name} = {value}" for name, value in KEEPALIVES.items()))
    connection.commit()
