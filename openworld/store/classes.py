"""Classes. Everything else refers to one by its id, so a rename changes one row."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from openworld.store.bulk import insert_rows
from openworld.store.schema import IS_GIVEN, classes, labels

FORGOTTEN = ""  # in place of a successor


class ClassRow(NamedTuple):
    name: str
    successor: str | None  # the class that it was merged into


def read(db: Connection) -> dict[str, ClassRow]:
    """Every class that there has ever been, by id."""
    return {class_id: ClassRow(name, successor) for class_id, name, successor in db.execute(select(classes))}


def add(db: Connection, names: Mapping[str, str]) -> None:
    insert_rows(db, classes, [(class_id, name, None) for class_id, name in names.items()])


def names(db: Connection) -> dict[str, str]:
    return {key: row.name for key, row in read(db).items()}


def sizes(db: Connection) -> dict[str, int]:
    """The number of examples of each class that has any, by id."""
    query = select(labels.c.class_id, func.count()).where(IS_GIVEN).group_by(labels.c.class_id)
    return dict(db.execute(query).all())


def sizes_by_name(db: Connection) -> dict[str, int]:
    rows = read(db)
    return dict(sorted((rows[class_id].name, count) for class_id, count in sizes(db).items()))
