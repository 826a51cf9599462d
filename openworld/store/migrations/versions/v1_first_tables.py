"""The first tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None

TYPES: dict[str, Any] = {
    "int": sa.BigInteger().with_variant(sa.Integer, "sqlite"),
    "float": sa.Double,
    "bool": sa.Boolean,
    "text": sa.Text,
    "bytes": sa.LargeBinary,
}

# Each column is name:type, then * if it is part of the primary key or ? if it may be null.
TABLES = {
    "head": "settings:bytes false_alarm_rate:float model_version:int watch_version:int watched_position:int"
    " last_position:int last_event:int ingested:int unknown:int bad:int",
    "items": "position:int* id:text time:float streamed:bool readable:bool error:text? label:text? closest:text?"
    " novelty:float? p_value:float? model_version:int? encoder_version:int? metadata:bytes? vector:bytes?"
    " content:bytes",
    "events": "id:int* kind:text time:float by:text? summary:text item_count:int recognised:int target:int? undone:bool"
    " model_before:int model_after:int",
    "changes": "event_id:int* position:int* old_label:text? old_source:text? old_event:int?"
    " new_label:text? new_source:text? new_event:int?",
    "labels": "position:int* label:text source:text event_id:int",
    "skips": "position:int*",
    "snapshots": "version:int* manifest:bytes",
    "parts": "digest:text* data:bytes",
    "watch": "version:int* digest:text data:bytes",
    "alerts": "id:int* kind:text time:float message:text group_id:int? evidence:bytes item_ids:bytes",
    "traffic": "span:int* start:int* outcome:text* label:text* count:int",
    "bookmarks": "name:text* value:bytes",
}


def upgrade() -> None:
    for table, columns in TABLES.items():
        op.create_table(table, *map(_column, columns.split()), sqlite_with_rowid=table != "traffic")
    op.create_index("items_by_id", "items", ["id"], unique=True)
    for name, where in (("unknown_items", "label IS NULL AND p_value IS NOT NULL"), ("bad_items", "error IS NOT NULL")):
        op.create_index(name, "items", ["position"], sqlite_where=sa.text(where), postgresql_where=sa.text(where))
    op.create_index("changes_by_item", "changes", ["position"])
    op.create_index("labels_by_class", "labels", ["label", "source"])


def _column(spec: str) -> sa.Column[Any]:
    name, kind = spec.split(":")
    key, nullable = kind.endswith("*"), kind.endswith("?")
    return sa.Column(name, TYPES[kind.rstrip("*?")], primary_key=key, nullable=nullable, autoincrement=False)
