"""The tables. `items`, `events` and `changes` are the truth; the rest can be derived from them.

Times are seconds since the epoch. JSON is stored as bytes, since PostgreSQL's JSON types reject NUL.
A change here needs a migration and a new `REVISION`.
"""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text

REVISION = "1"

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
    _required("watch_version", Count),
    _required("watched_position", Count),  # discovery's cursor
    _required("last_position", Count),  # never falls, so a position is never used twice
    _required("last_event", Count),
    _required("ingested", Count),
    _required("unknown", Count),
    _required("bad", Count),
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
    Column("label", Text),
    Column("closest", Text),
    Column("novelty", Double),
    Column("p_value", Double),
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
    Column("target", Count),  # the group that it dismissed, or the event that it undid
    _required("undone", Boolean),
    _required("model_before", Count),
    _required("model_after", Count),
)

changes = Table(
    "changes",  # what each event did to each item's label
    metadata,
    _key("event_id"),
    _key("position"),
    Column("old_label", Text),
    Column("old_source", Text),
    Column("old_event", Count),
    Column("new_label", Text),
    Column("new_source", Text),
    Column("new_event", Count),
    Index("changes_by_item", "position"),
)

labels = Table(
    "labels",  # where the changes have led
    metadata,
    _key("position"),
    _required("label", Text),
    _required("source", Text),
    _required("event_id", Count),
    Index("labels_by_class", "label", "source"),
)

skips = Table("skips", metadata, _key("position"))

snapshots = Table(
    "snapshots",
    metadata,
    _key("version"),
    _required("manifest", LargeBinary),  # name → digest of each part
)

parts = Table("parts", metadata, _key("digest", Text), _required("data", LargeBinary))

watch = Table("watch", metadata, _key("version"), _required("digest", Text), _required("data", LargeBinary))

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
    _key("label", Text),  # empty unless known
    _required("count", Count),
    sqlite_with_rowid=False,
)

bookmarks = Table("bookmarks", metadata, _key("name", Text), _required("value", LargeBinary))
