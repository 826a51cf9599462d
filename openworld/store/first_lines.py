"""What a log world asks of the store until it has been taught."""

from sqlalchemy import Connection, select

from openworld.store.schema import IS_BAD, events, items


def taught(db: Connection) -> bool:
    """Undone or not."""
    return db.scalar(select(events.c.id).where(events.c.kind == "teach").limit(1)) is not None


def times(db: Connection, limit: int) -> dict[int, float]:
    """Of the first good items, by position."""
    query = select(items.c.position, items.c.time).where(~IS_BAD).order_by(items.c.position).limit(limit)
    return {row.position: row.time for row in db.execute(query)}
