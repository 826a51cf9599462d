"""Moves a world from SQLite to PostgreSQL."""

import hashlib
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, Table, exc

from openworld.errors import OpenWorldError, StorageError
from openworld.store import folder, schema


def move(path: Path, address: str) -> dict[str, int]:
    """Returns each table's number of rows. Nothing changes unless every row reads back as it was."""
    if folder.address_of(path):
        raise OpenWorldError(f"{path} is in PostgreSQL already.")
    counts: dict[str, int] = {}
    with closing(folder.open_database(path)) as source, source.connect() as original:
        source.refuse_if_read_only()
        _keep_others_out(original, path)

        def fill(db: Connection) -> None:
            folder.copy_rows(original, db)
            for table in schema.metadata.sorted_tables:
                counts[table.name], _ = fingerprint = _fingerprint(original, table)
                if _fingerprint(db, table) != fingerprint:
                    raise StorageError(f"The table {table.name} reads back changed, so the world was not moved.")

        folder.build(path, address, fill)
    (path / folder.SQLITE_FILE).rename(path / folder.RETIRED_FILE)
    return counts


def _keep_others_out(db: Connection, path: Path) -> None:
    """A process that had the world open would go on writing to the old file."""
    try:
        for statement in ("PRAGMA busy_timeout=0", "PRAGMA locking_mode=EXCLUSIVE", "BEGIN EXCLUSIVE"):
            db.exec_driver_sql(statement)
    except exc.OperationalError:
        raise OpenWorldError(
            f"{path} is in use. Stop its server and whatever else has it open, then move it."
        ) from None


def _fingerprint(db: Connection, table: Table) -> tuple[int, int]:
    """The number of rows, and a sum of their digests, since the two databases order text differently."""
    count = total = 0
    for rows in folder.pages(db, table):
        count += len(rows)
        for row in rows:
            cells = [hashlib.sha256(cell).digest() if isinstance(cell, bytes) else cell for cell in row]
            total += int.from_bytes(hashlib.sha256(repr(cells).encode()).digest())
    return count, total
