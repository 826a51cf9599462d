"""The tables. `items`, `classes`, `events`, `changes` and `marks` are the truth; the rest can be derived from them.

Times are seconds since the epoch. JSON is stored as bytes, since PostgreSQL's JSON types reject NUL.
A change here needs a migration and a new `REVISION`.
"""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, String, Table, Text

REVISION = "2"

metadata = MetaData()

# SQLite keeps a row under its primary key only when that is declared INTEGER, which is 64 bits there.
Count = BigInteger().with_variant(Integer, "sqlite")


def _key(name: str, kind: Any = Count) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


head = Table(
    "head",  # one row
    metadata,
    _required("settings", LargeBinary),
    _required("false_alarm_rate", Double),
    _required("model_version", Count),
    _required("discovery_version", Count),
    _required("discovery_position", Count),  # discovery's cursor
    _required("last_position", Count),  # never falls, so a position is never used twice
    _required("last_event", Count),
    _required("ingested", Count),
    _required("unknown", Count),
    _required("bad", Count),
    Column("id", Text),
    Column("any_erased", Boolean),
    Column("model_only", Boolean),
)

items = Table(
    "items",
    metadata,
    _key("position"),
    _required("id", Text),
    _required("time", Double),
    _required("streamed", Boolean),
    _required("readable", Boolean),  # if not, `content` is UTF-8 text of what came
    Column("error", Text),
    Column("label", Text),  # a class's id, as is `closest`
    Column("closest", Text),
    Column("novelty", Double),
    Column("p_value", Double),
    Column("confidence", Double),
    Column("margin", Double),
    Column("model_version", Count),
    Column("encoder_version", Count),
    # The large columns come last: SQLite reads a row from its start.
    Column("metadata", LargeBinary),
    Column("vector", LargeBinary),
    _required("content", LargeBinary),
)
IS_UNKNOWN = items.c.label.is_(None) & items.c.p_value.is_not(None)
IS_BAD = items.c.error.is_not(None)
Index("items_by_id", items.c.id, unique=True)
Index("unknown_items", items.c.position, sqlite_where=IS_UNKNOWN, postgresql_where=IS_UNKNOWN)
Index("bad_items", items.c.position, sqlite_where=IS_BAD, postgresql_where=IS_BAD)

classes = Table(
    "classes",  # rows are never deleted; a class exists for as long as it has an example
    metadata,
    _key("id", Text),
    _required("name", Text),
    Column("successor", Text),
)

events = Table(
    "events",
    metadata,
    _key("id"),
    _required("kind", Text),
    _required("time", Double),
    Column("by", Text),
    _required("summary", Text),
    _required("item_count", Count),
    _required("recognised", Count),
    _required("undone", Boolean),
    _required("model_before", Count),
    _required("model_after", Count),
    Column("origin", Count),  # the event that it undoes or redoes; its own id unless it is an undo
    Column("redo", Boolean),
    Column("edits", LargeBinary),  # what it did to the classes' rows and the false alarm rate
    Column("last_position", Count),  # the newest item that it could see
    Index("events_by_origin", "origin"),
)

changes = Table(
    "changes",  # what each event did to each item's label
    metadata,
    _key("event_id"),
    _key("position"),
    Column("old_class", Text),
    Column("old_source", Text),
    Column("old_event", Count),
    Column("new_class", Text),
    Column("new_source", Text),
    Column("new_event", Count),
    Index("changes_by_item", "position"),
)

labels = Table(
    "labels",  # where the changes have led
    metadata,
    _key("position"),
    _required("class_id", Text),
    _required("source", Text),
    _required("event_id", Count),
    Index("labels_by_class", "class_id", "source"),
)
IS_GIVEN = labels.c.source != "inferred"
Index("guessed_labels", labels.c.position, sqlite_where=~IS_GIVEN, postgresql_where=~IS_GIVEN)

marks = Table("marks", metadata, _key("kind", Text), _key("target"), _key("class_id", Text), _key("event_id"))

leases = Table(
    "leases",
    metadata,
    _key("position"),
    _required("reviewer", Text),
    _required("until", Double),
    _required("rank", Count),
    _required("reason", Text),
)

erased = Table("erased", metadata, _key("id", Text), _key("content", Text), _key("bad", Boolean))  # digests

snapshots = Table(
    "snapshots",
    metadata,
    _key("version"),
    _required("manifest", LargeBinary),  # name → digest of each part
)

parts = Table("parts", metadata, _key("digest", Text), _required("data", LargeBinary))

discovery = Table("discovery", metadata, _key("version"), _required("digest", Text), _required("data", LargeBinary))

alerts = Table(
    "alerts",
    metadata,
    _key("id"),
    _required("kind", Text),
    _required("time", Double),
    _required("message", Text),
    Column("group_id", Count),
    _required("evidence", LargeBinary),
    _required("item_ids", LargeBinary),
)

traffic = Table(
    "traffic",  # verdicts counted per slice of time, at several lengths of slice
    metadata,
    _key("span"),
    _key("start"),
    _key("outcome", Text),  # known, unknown or bad
    _key("class_id", Text),  # empty unless known
    _required("count", Count),
    sqlite_with_rowid=False,
)

bookmarks = Table("bookmarks", metadata, _key("name", Text), _required("value", LargeBinary))

# Alembic's own table. It stands apart, since a copy of a world does not take its row.
revision = Table("alembic_version", MetaData(), _key("version_num", String(32)))
