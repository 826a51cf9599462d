"""Items, with the verdict that each got on arrival."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, Connection, bindparam, exists, func, select

from openworld.records import ItemStatus
from openworld.store import head, marks
from openworld.store.bulk import delete_among, insert_rows, select_among
from openworld.store.head import Head
from openworld.store.schema import IS_BAD, IS_GIVEN, IS_UNKNOWN, changes, events, items, labels, leases

_ALL = select(items)


class ItemRow(NamedTuple):
    """In the table's column order."""

    position: int
    id: str
    time: float
    streamed: bool
    readable: bool
    error: str | None
    label: str | None
    closest: str | None
    novelty: float | None
    p_value: float | None
    confidence: float | None
    margin: float | None
    model_version: int | None
    encoder_version: int | None
    metadata: bytes | None
    vector: bytes | None
    content: bytes


class OutcomeColumns(NamedTuple):
    """How ingested items fared, as columns. `p_value` is NaN for a bad one."""

    position: np.ndarray
    time: np.ndarray
    label: np.ndarray
    closest: np.ndarray
    p_value: np.ndarray

    def take(self, rows: np.ndarray | slice) -> OutcomeColumns:
        return OutcomeColumns(*(column[rows] for column in self))


def add(db: Connection, rows: Sequence[ItemRow], now: Head) -> Head:
    """Rows carry the positions that follow `now.last_position`."""
    insert_rows(db, items, rows)
    return _recount(db, rows, +1, replace(now, last_position=now.last_position + len(rows)))


def delete(db: Connection, rows: Sequence[ItemRow]) -> None:
    positions = [row.position for row in rows]
    for table in (items, labels, changes, leases):
        delete_among(db, table.c.position, positions)
    marks.drop_on_items(db, positions)
    _recount(db, rows, -1, head.read(db))


def _recount(db: Connection, rows: Sequence[ItemRow], sign: int, now: Head) -> Head:
    streamed = [row for row in rows if row.streamed]
    bad = sum(row.error is not None for row in streamed)
    unknown = sum(row.label is None for row in streamed) - bad
    ingested = now.ingested + sign * len(streamed)
    now = replace(now, ingested=ingested, unknown=now.unknown + sign * unknown, bad=now.bad + sign * bad)
    if rows:
        head.update(db, **vars(now))
    return now


def by_id(db: Connection, ids: Sequence[str]) -> dict[str, ItemRow]:
    return {row.id: ItemRow(*row) for row in select_among(db, _ALL, items.c.id, ids)}


def at(db: Connection, positions: Sequence[int]) -> list[ItemRow]:
    """In the order asked for, less those that are gone."""
    found = {row[0]: ItemRow(*row) for row in select_among(db, _ALL, items.c.position, positions)}
    return [found[position] for position in positions if position in found]


def ids_at(db: Connection, positions: Sequence[int]) -> dict[int, str]:
    return dict(select_among(db, select(items.c.position, items.c.id), items.c.position, positions))


def example_ids(db: Connection, class_ids: Sequence[str]) -> dict[int, str]:
    query = select(items.c.position, items.c.id).join(labels, labels.c.position == items.c.position)
    return dict(select_among(db, query, labels.c.class_id, class_ids))


def bad_ids(db: Connection) -> list[str]:
    return list(db.scalars(select(items.c.id).where(IS_BAD)))


def outcomes(db: Connection, after: int, until: int) -> OutcomeColumns:
    query = select(*(items.c[name] for name in OutcomeColumns._fields)).order_by(items.c.position)
    query = query.where(items.c.position > after, items.c.position <= until, items.c.streamed)
    with db.execute(query) as result:  # every ingested item passes here, and SQLAlchemy's rows would double the time
        table = np.array(result.cursor.fetchall(), object).reshape(-1, len(OutcomeColumns._fields))
    position, time, label, closest, p_value = table.T
    return OutcomeColumns(position.astype(np.int64), time.astype(float), label, closest, p_value.astype(float))


def first_streamed(db: Connection, after: int, until: int) -> int:
    """The position just before the next ingested item, or `until` if there is none."""
    query = select(items.c.position).where(items.c.position > after, items.c.position <= until, items.c.streamed)
    return (db.scalar(query.order_by(items.c.position).limit(1)) or until + 1) - 1


def contents_at(db: Connection, positions: Sequence[int]) -> list[bytes]:
    return [row.content for row in select_among(db, select(items.c.content), items.c.position, positions)]


def first_contents(db: Connection, limit: int) -> dict[str, bytes]:
    query = select(items.c.id, items.c.content).where(~IS_BAD).order_by(items.c.position).limit(limit)
    return {row.id: row.content for row in db.execute(query)}


def set_vectors(db: Connection, positions: Sequence[int], vectors: Sequence[bytes | None], version: int) -> None:
    """Of those that lack one by this version of the encoder."""
    stale = items.c.vector.is_(None) | (items.c.encoder_version != version)
    statement = items.update().where(items.c.position == bindparam("at"), stale).values(encoder_version=version)
    if positions:
        db.execute(statement, [{"at": at, "vector": vector} for at, vector in zip(positions, vectors, strict=True)])


class Filter(NamedTuple):
    status: ItemStatus | None = None
    class_ids: Collection[str] | None = None  # of the person's label, or else of the verdict on arrival
    fragment: str = ""  # lower case; in the id, the metadata or the content
    textual: bool = False  # whether readable contents are text, and so worth searching
    keys: Collection[tuple[str, str]] = ()  # columns, and JSON keys in them that do not count, such as '"size":'


def page(db: Connection, wanted: Filter, before: int | None, after: int | None, limit: int) -> list[ItemRow]:
    """Newest first, or oldest first when `after` is given."""
    query: Any = select(items)
    position, label = items.c.position, (labels.c.position == items.c.position) & IS_GIVEN
    if wanted.status == "example":
        position, query = labels.c.position, query.join(labels, label)
    elif wanted.status:
        query = query.where({"streamed": items.c.streamed, "unknown": IS_UNKNOWN, "bad": IS_BAD}[wanted.status])
    if wanted.class_ids is not None and wanted.status == "example":
        query = query.where(labels.c.class_id.in_(wanted.class_ids))
    elif wanted.class_ids is not None:
        class_id = func.coalesce(labels.c.class_id, items.c.label)
        query = query.outerjoin(labels, label).where(items.c.streamed, class_id.in_(wanted.class_ids))
    if wanted.fragment:
        in_id, in_metadata, in_content = (_holds(db, name, wanted) for name in ("id", "metadata", "content"))
        query = query.where(in_id | in_metadata | (in_content if wanted.textual else ~items.c.readable & in_content))
    if before is not None:
        query = query.where(position < before)
    query = query.order_by(position.desc()) if after is None else query.where(position > after).order_by(position)
    return [ItemRow(*row) for row in db.execute(query.limit(limit))]


def _holds(db: Connection, name: str, wanted: Filter) -> ColumnElement[bool]:
    """SQL's `lower` knows only ASCII, so the fragment's other letters are raised one by one, on both sides."""
    sqlite, column, fragment = db.dialect.name == "sqlite", items.c[name], wanted.fragment

    def text(value: Any) -> Any:  # PostgreSQL's text cannot hold every content, so there it is escaped bytes
        as_bytes = value.encode() if isinstance(value, str) else value
        return value if sqlite else func.encode(as_bytes, "escape").collate("C")

    stored = func.lower(text(func.convert_to(column, "UTF8") if name == "id" and not sqlite else column))
    for key in (key for where, key in wanted.keys if where == name):
        stored = func.replace(stored, text(key), "")
    for letter in sorted({each for each in fragment if not each.isascii() and each != each.upper()}):
        stored = func.replace(stored, text(letter), text(letter.upper()))
        fragment = fragment.replace(letter, letter.upper())
    return (func.instr if sqlite else func.strpos)(stored, text(fragment)) > 0


def older_than(db: Connection, time: float, after: int, limit: int) -> list[int]:
    query = select(items.c.position).where(items.c.position > after, items.c.time < time)
    return list(db.scalars(query.order_by(items.c.position).limit(limit)))


def unneeded(db: Connection, positions: Sequence[int]) -> list[ItemRow]:
    """Those with no label, nor one that an event in force took away and its undo would bring back."""
    in_force = (changes.c.event_id == events.c.id, ~events.c.undone, events.c.kind != "undo")
    taken_away = exists().where(changes.c.position == items.c.position, changes.c.old_source != "inferred", *in_force)
    query = select(items).where(~exists().where(labels.c.position == items.c.position), ~taken_away)
    return [ItemRow(*row) for row in select_among(db, query, items.c.position, positions)]
