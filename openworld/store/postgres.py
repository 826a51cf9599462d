"""A world in a PostgreSQL database, with advisory locks."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from sqlalchemy import Connection, create_engine, event, exc, func, make_url, select

from openworld.errors import OpenWorldError, missing_extra
from openworld.records import Claim
from openworld.store.database import Database, Lock, lock_number

# A machine that loses power closes no connection. With these, each end gives the other up in about 20 seconds,
# which frees the machine's locks; the usual default is two hours.
KEEPALIVES = {"keepalives_idle": "10", "keepalives_interval": "3", "keepalives_count": "3"}
DEFAULTS = {"connect_timeout": "10", "client_encoding": "utf8", **KEEPALIVES}


class Postgres(Database):
    BEGIN_READING = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"

    def __init__(self, address: str, read_only: bool) -> None:
        try:
            url = make_url(address)
            if url.get_backend_name() not in ("postgresql", "postgres"):
                raise ValueError(url.drivername)
            engine = create_engine(
                url.set(drivername="postgresql+psycopg", query={**DEFAULTS, **url.query}),
                max_overflow=-1,
                hide_parameters=True,
                paramstyle="format",
                pool_pre_ping=True,
                isolation_level="READ COMMITTED",  # whatever the server's default: a writer must see the one before it
            )
        except exc.ArgumentError, ValueError:
            raise OpenWorldError(
                "The database must be a PostgreSQL URL, such as postgresql://user@host/name."
            ) from None
        except ImportError as error:
            raise missing_extra("PostgreSQL", "postgres") from error
        event.listen(engine, "connect", _configure)
        self._lock_sessions: dict[Lock, tuple[int, Connection]] = {}  # with the thread that holds each
        super().__init__(engine, read_only)

    @contextmanager
    def write(self) -> Iterator[Connection]:
        self.refuse_if_read_only()
        with self.connect() as db:
            db.execute(select(func.pg_advisory_xact_lock(lock_number("writer"))))
            yield db
            # A restart of PostgreSQL frees every lock, and what was worked out under one may be stale by now.
            for thread, session in list(self._lock_sessions.values()):
                if thread == threading.get_ident():
                    session.exec_driver_sql("SELECT 1")
            db.commit()

    @contextmanager
    def _shared_lock(self, name: Lock, wait: bool) -> Iterator[bool]:
        take = func.pg_advisory_xact_lock if wait else func.pg_try_advisory_xact_lock
        with self.connect() as session:
            taken = session.scalar(select(take(lock_number(name)))) is not False
            self._lock_sessions[name] = threading.get_ident(), session
            try:
                yield taken
            finally:
                del self._lock_sessions[name]

    def _claim(self, number: int, stack: ExitStack) -> Claim | None:
        session = stack.enter_context(self.connect()).execution_options(isolation_level="AUTOCOMMIT")
        if not session.scalar(select(func.pg_try_advisory_lock(number))):
            return None
        stack.callback(session.invalidate)  # back in the pool, it would keep the lock
        return Claim(lambda: _answers(session), stack.pop_all().close)


def _answers(session: Connection) -> bool:
    try:
        return not session.invalidated and session.exec_driver_sql("SELECT 1").scalar() == 1
    except exc.DBAPIError:
        return False


def _configure(connection: Any, _: object) -> None:
    if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
        connection.close()
        raise OpenWorldError(f"That database is in {encoding}; create one with ENCODING 'UTF8' TEMPLATE template0.")
    connection.execute("; ".join(f"SET tcp_{name} = {value}" for name, value in KEEPALIVES.items()))
    connection.commit()
