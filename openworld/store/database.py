"""Connections, transactions and locks. `sqlite.py` and `postgres.py` have what differs between the two."""

import threading
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from typing import Any, ClassVar, Literal, get_args

from sqlalchemy import Connection, Engine, exc

from openworld.errors import OpenWorldError, ReadOnlyError, StorageError
from openworld.records import Claim

# Take them in this order, so that no two holders wait for each other.
Lock = Literal["learner", "discovery", "writer"]

NO_PRIVILEGE = "42501"  # PostgreSQL's code


class Database(ABC):
    """Readers see one consistent moment and never wait. Writers take turns, so positions appear in order."""

    BEGIN_READING: ClassVar[str]

    def __init__(self, engine: Engine, read_only: bool) -> None:
        self.read_only, self._engine, self._closed = read_only, engine, False
        self.file_id = 0  # changes when another copy is moved into the place of a read-only one
        self._thread_locks = {name: threading.Lock() for name in get_args(Lock)}

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """A connection outside any transaction of ours."""
        self._refuse_if_closed()
        try:
            with self._engine.connect() as db:
                yield db
        except exc.DBAPIError as error:
            our_fault = isinstance(error, exc.IntegrityError | exc.ProgrammingError)
            if our_fault and getattr(error.orig, "sqlstate", None) != NO_PRIVILEGE:
                raise
            raise _refusal(error.orig) from error

    def scalar(self, query: str) -> Any:
        """Straight from the driver, for what every call asks: SQLAlchemy would take longer than recognising an item."""
        self._refuse_if_closed()
        try:
            with closing(self._engine.raw_connection()) as connection:
                return connection.execute(query).fetchall()[0][0]
        except self._engine.dialect.loaded_dbapi.Error as error:
            raise _refusal(error) from error

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self.connect() as db:
            db.exec_driver_sql(self.BEGIN_READING)
            yield db

    @abstractmethod
    def write(self) -> AbstractContextManager[Connection]:
        """Commits, durably, unless the block raises."""

    @contextmanager
    def lock(self, name: Lock, *, wait: bool = True) -> Iterator[bool]:
        """Excludes other threads and processes, and is freed if its holder dies. Yields whether it was taken."""
        self.refuse_if_read_only()
        if not self._thread_locks[name].acquire(blocking=wait):
            yield False
            return
        try:
            with self._shared_lock(name, wait) as taken:
                yield taken
        finally:
            self._thread_locks[name].release()

    @abstractmethod
    def _shared_lock(self, name: Lock, wait: bool) -> AbstractContextManager[bool]: ...

    def claim(self, name: str) -> Claim | None:
        """None while someone else has it."""
        self.refuse_if_read_only()
        with ExitStack() as stack:
            return self._claim(lock_number(f"claim.{name}"), stack)

    @abstractmethod
    def _claim(self, number: int, stack: ExitStack) -> Claim | None: ...

    def owe_wipe(self) -> None:  # noqa: B027 (PostgreSQL's files are not ours to wipe)
        """Inside a transaction that deletes. The old pages are then wiped as soon as no reader needs them."""

    def wipe(self, seconds: float) -> bool:
        """Waits that long for what is owed, and lets writers through meanwhile. Returns whether it is done."""
        return True

    def refuse_if_read_only(self) -> None:
        if self.read_only:
            raise ReadOnlyError("This world is read-only: it recognises items, and stores and learns nothing.")

    def _refuse_if_closed(self) -> None:
        if self._closed:
            raise OpenWorldError("This world is closed; open it again with World.open(path).")

    def close(self) -> None:
        self._closed = True
        self._engine.dispose()


def lock_number(name: str) -> int:
    return zlib.crc32(f"openworld.{name}".encode()) >> 1


def _refusal(error: BaseException | None) -> StorageError:
    cause = " ".join(str(error).partition("\nLINE ")[0].split())
    return StorageError(f"The world's database refused: {cause}. Nothing was changed.")
