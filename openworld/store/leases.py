"""Which reviewer has been dealt which question, so that two are not asked the same."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from openworld.records import Reason
from openworld.store.bulk import insert_rows
from openworld.store.schema import leases


def held_by(db: Connection, reviewer: str, now: float) -> list[tuple[int, Reason]]:
    """Items' positions, in the order dealt."""
    query = select(leases.c.position, leases.c.reason).where(leases.c.reviewer == reviewer, leases.c.until > now)
    return [(position, reason) for position, reason in db.execute(query.order_by(leases.c.rank))]


def held_by_others(db: Connection, reviewer: str, now: float) -> set[int]:
    return set(db.scalars(select(leases.c.position).where(leases.c.reviewer != reviewer, leases.c.until > now)))


def grant(db: Connection, reviewer: str, dealt: Sequence[tuple[int, Reason]], now: float, seconds: float) -> None:
    """In place of all that the reviewer held."""
    db.execute(leases.delete().where((leases.c.reviewer == reviewer) | (leases.c.until <= now)))
    rows = [(position, reviewer, now + seconds, rank, reason) for rank, (position, reason) in enumerate(dealt)]
    insert_rows(db, leases, rows)
