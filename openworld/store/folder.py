"""A world on disk: a folder with one SQLite file, or with the address of a PostgreSQL database."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sqlalchemy import Connection, Table, inspect, select

from openworld.errors import OpenWorldError, StorageError
from openworld.store import head, schema
from openworld.store.bulk import insert_rows
from openworld.store.database import Database
from openworld.store.postgres import Postgres
from openworld.store.sqlite import Sqlite

SQLITE_FILE = "world.db"
ADDRESS_FILE = "database.url"
RETIRED_FILE = f"{SQLITE_FILE}.moved"
UNFINISHED = "unfinished-world-"  # in plain sight, since a killed backup leaves its items there
COPY_BATCH = 500


def exists(folder: Path) -> bool:
    return (folder / SQLITE_FILE).exists() or (folder / ADDRESS_FILE).exists()


def create(folder: Path, address: str | None, fill: Callable[[Connection], None], *, at_rest: bool = False) -> None:
    _refuse_if_taken(folder)
    build(folder, address, fill, at_rest=at_rest)


def build(folder: Path, address: str | None, fill: Callable[[Connection], None], *, at_rest: bool = False) -> None:
    """Makes the tables and fills them, in one transaction. A file `at_rest` can be read without writing beside it."""
    with _aside(folder, address) as scratch, closing(_connect(scratch)) as database:
        with database.write() as db:
            if _revision(db):
                raise OpenWorldError("That database already holds a world; give each world its own database.")
            if taken := sorted(schema.metadata.tables.keys() & inspect(db).get_table_names()):
                raise OpenWorldError(f"That database has a table {taken[0]!r}; give each world its own database.")
            schema.metadata.create_all(db, checkfirst=False)
            schema.revision.create(db)
            db.execute(schema.revision.insert().values(version_num=schema.REVISION))
            fill(db)
        if at_rest:
            with database.connect() as db:
                db.exec_driver_sql("PRAGMA journal_mode=DELETE")


def attach(folder: Path, address: str) -> None:
    """Makes `folder` another way into the world that a PostgreSQL database holds."""
    _refuse_if_taken(folder)
    with _aside(folder, address) as scratch, closing(_connect(scratch)) as database, database.read() as db:
        if _revision(db) is None:
            raise OpenWorldError("That database holds no world; create one with `openworld init --database`.")


def address_of(folder: Path) -> str | None:
    """None for SQLite."""
    return (folder / ADDRESS_FILE).read_text().strip() if (folder / ADDRESS_FILE).exists() else None


def destroy(folder: Path) -> None:
    """Removes the world, and leaves the folder and whatever else it holds."""
    try:
        if address_of(folder):
            with closing(_connect(folder)) as database, database.write() as db:
                schema.metadata.drop_all(db)
                schema.revision.drop(db)
    finally:
        for pattern in (f"{SQLITE_FILE}*", ADDRESS_FILE, ".*.lock", ".wipe"):
            for file in folder.glob(pattern):
                file.unlink()


def remove_stale_copies(folder: Path) -> None:
    """What a move or a killed backup left in the world's folder."""
    (folder / RETIRED_FILE).unlink(missing_ok=True)
    _remove(folder.glob(f"*/{UNFINISHED}*"))


def _remove(scratches: Iterable[Path]) -> None:
    for scratch in scratches:
        shutil.rmtree(scratch, ignore_errors=True)


def _refuse_if_taken(folder: Path) -> None:
    if exists(folder):
        raise OpenWorldError(f"{folder} already holds a world; open it, or choose another folder.")


@contextmanager
def _aside(folder: Path, address: str | None) -> Iterator[Path]:
    """A scratch folder whose one file moves in at the end, so that a failure leaves no half of a world."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _remove(folder.glob(f"{UNFINISHED}*"))
        with TemporaryDirectory(dir=folder, prefix=UNFINISHED) as scratch:
            file = Path(scratch, ADDRESS_FILE if address else SQLITE_FILE)
            file.touch(0o600)  # items and passwords are private
            file.write_text(str(address or ""))
            yield file.parent
            file.rename(folder / file.name)
    except OSError as error:
        raise StorageError(f"Cannot create a world in {folder}: {error.strerror}.") from error


def open_database(folder: Path, read_only: bool = False) -> Database:
    """Brings an older world's tables up to date, in one transaction. A copy of the model alone is always read-only."""
    if not exists(folder):
        raise OpenWorldError(f"There is no world in {folder}; create one with `openworld init` or World.create.")
    with closing(_connect(folder, read_only=True)) as database, database.read() as db:
        revision = _revision(db)
        read_only = read_only or (revision == schema.REVISION and head.read(db).model_only)
    if revision is None:
        raise OpenWorldError(f"The database of {folder} holds no world; restore it from a backup.")
    if int(revision) > int(schema.REVISION):
        raise OpenWorldError(f"{folder} was written by a newer openworld (format {revision}); upgrade to open it.")
    if not (read_only or address_of(folder) or os.access(folder, os.W_OK)):
        raise StorageError(f"{folder} cannot be written to; open it read-only, or change its permissions.")
    if revision != schema.REVISION:
        if read_only:
            raise OpenWorldError(f"{folder} is of an older format; open it once for writing, which upgrades it.")
        from openworld.store.migrations import upgrade  # Alembic is slow to import, and rarely needed

        with closing(_connect(folder)) as database, database.write() as db:
            upgrade(db)
    return _connect(folder, read_only)


def copy(source: Database, folder: Path) -> None:
    """One consistent moment of a live world, as a new world."""

    def fill(db: Connection) -> None:
        with source.read() as original:
            copy_rows(original, db)

    create(folder, None, fill, at_rest=True)


def copy_rows(original: Connection, db: Connection, tables: Iterable[Table] | None = None) -> None:
    for table in tables or schema.metadata.sorted_tables:
        for rows in pages(original, table):
            insert_rows(db, table, rows)


def pages(db: Connection, table: Table) -> Iterator[list[tuple[Any, ...]]]:
    for rows in db.execute(select(table).execution_options(yield_per=COPY_BATCH)).partitions():
        yield [tuple(row) for row in rows]


def _connect(folder: Path, read_only: bool = False) -> Database:
    address = address_of(folder)
    return Sqlite((folder / SQLITE_FILE).resolve(), read_only) if address is None else Postgres(address, read_only)


def _revision(db: Connection) -> str | None:
    return db.scalar(select(schema.revision)) if inspect(db).has_table(schema.revision.name) else None
