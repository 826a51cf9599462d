"""Statements over many rows."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any

import orjson
from sqlalchemy import ColumnElement, Connection, Dialect, Insert, Select, Table, any_, bindparam, column, func, select
from sqlalchemy.dialects import postgresql, sqlite

# A list goes as one parameter, so a statement is compiled once and takes any number of values.
_AS_JSON: Select[Any] = select(column("value")).select_from(func.json_each(bindparam("among")))


def insert_rows(db: Connection, into: Table | Insert, rows: Sequence[tuple[Any, ...]]) -> None:
    """Rows are tuples in the table's column order, handed straight to the driver: dicts would double the time."""
    if rows:
        db.exec_driver_sql(_compiled(into, db.dialect), list(rows))


@lru_cache
def _compiled(into: Table | Insert, dialect: Dialect) -> str:
    return str((into.insert() if isinstance(into, Table) else into).compile(dialect=dialect))


def upsert(db: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    return sqlite.insert(table) if db.dialect.name == "sqlite" else postgresql.insert(table)


def select_among(db: Connection, query: Select[Any], key: ColumnElement[Any], values: Collection[Any]) -> Sequence[Any]:
    return _among(db, query, key, values).all() if values else []


def delete_among(db: Connection, key: Any, values: Collection[Any], *conditions: Any) -> None:
    if values:
        _among(db, key.table.delete().where(*conditions), key, values)


def _among(db: Connection, statement: Any, key: ColumnElement[Any], values: Collection[Any]) -> Any:
    as_json = db.dialect.name == "sqlite"
    among = orjson.dumps([*values]).decode() if as_json else [*values]
    return db.execute(_narrowed(statement, key, as_json), {"among": among})


@lru_cache
def _narrowed(statement: Any, key: ColumnElement[Any], as_json: bool) -> Any:
    if as_json:
        return statement.where(key.in_(_AS_JSON))
    return statement.where(key == any_(bindparam("among", type_=postgresql.ARRAY(key.type))))
