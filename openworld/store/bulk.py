"""Statements over many rows."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Insert, Select, Table
from sqlalchemy.dialects import postgresql, sqlite

MAX_PARAMETERS = 10_000  # well under what either database allows in one statement


def chunks[T](values: Sequence[T], size: int = MAX_PARAMETERS) -> Iterator[Sequence[T]]:
    return (values[start : start + size] for start in range(0, len(values), size))


def insert_rows(db: Connection, statement: Insert, rows: Sequence[tuple[Any, ...]]) -> None:
    """Rows are tuples in the table's column order, handed straight to the driver: dicts would double the time."""
    if rows:
        db.exec_driver_sql(str(statement.compile(db)), list(rows))


def upsert(db: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    return sqlite.insert(table) if db.dialect.name == "sqlite" else postgresql.insert(table)


def select_among(db: Connection, query: Select[Any], column: ColumnElement[Any], values: Sequence[Any]) -> list[Any]:
    return [row for chunk in chunks(values) for row in db.execute(query.where(column.in_(chunk))).all()]


def delete_among(db: Connection, table: Table, column: str, values: Sequence[Any], *conditions: Any) -> None:
    for chunk in chunks(values):
        db.execute(table.delete().where(table.c[column].in_(chunk), *conditions))
