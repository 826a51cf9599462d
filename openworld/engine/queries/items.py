"""Stored items, with what a person said of each and what today's model says."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, get_args

from sqlalchemy import Connection

from openworld import fields
from openworld.engine.snapshot import Snapshot
from openworld.errors import OpenWorldError
from openworld.recognition import Verdicts
from openworld.recognition.names import class_name
from openworld.records import Item, ItemStatus, Verdict
from openworld.store import items, log
from openworld.store.items import ItemRow

BINARY_KINDS = ("image", "signal", "vector")  # their contents are not searched
SCAN_BATCH = 1000
PASSES = 10  # of the database over a text, for letters beyond ASCII and again for keys


def verdict_at(verdicts: Verdicts, place: int, model_version: int) -> Verdict:
    scores = float(verdicts.novelty[place]), float(verdicts.p_values[place])
    return Verdict(
        verdicts.labels[place], verdicts.closest[place], *scores, model_version, float(verdicts.confidence[place])
    )


def page(
    db: Connection,
    snapshot: Snapshot,
    status: ItemStatus | None,
    label: str | None,
    search: str | None,
    before: int | None,
    after: int | None,
    limit: int,
) -> list[Item]:
    if status is not None and status not in get_args(ItemStatus):
        raise OpenWorldError(f"The status must be one of {', '.join(get_args(ItemStatus))}, not {status!r}.")
    before, after = fields.optional_number(before, "`before`"), fields.optional_number(after, "`after`")
    limit, found, search = fields.whole_number(limit, "The limit"), list[Item](), str(search or "").strip().lower()
    class_ids = None if label is None else snapshot.lineage(class_name(label))
    textual = snapshot.settings.kind not in BINARY_KINDS
    wanted, size = items.Filter(status, class_ids, _fragment(search), textual), limit
    while len(found) < limit:
        rows = items.page(db, wanted, before, after, size)
        kept = [row for row in rows if not search or _holds(snapshot, row, search, textual)]
        described = describe(db, snapshot, kept if status == "unknown" else kept[: limit - len(found)])
        found += [item for item in described if status != "unknown" or _still_unknown(item)]
        if len(rows) < size:
            break
        before, after = (rows[-1].position, None) if after is None else (before, rows[-1].position)
        wanted, size = wanted._replace(keys=_keys_with(wanted.fragment, snapshot, rows[-1])), SCAN_BATCH
    return found[:limit]


def describe(db: Connection, snapshot: Snapshot, rows: Sequence[ItemRow], *, brief: bool = False) -> list[Item]:
    """`brief` leaves out the content and the current verdict, which are most of the work."""
    labels = log.labels_at(db, [row.position for row in rows])
    given = {position: label for position, label in labels.items() if log.given(label)}
    people = log.labellers(db, {label.event_id for label in given.values()})
    current = {} if brief else _current(snapshot, rows)
    return [
        Item(
            id=row.id,
            position=row.position,
            content=None if brief else _content(snapshot, row),
            time=datetime.fromtimestamp(row.time, UTC),
            metadata=fields.unpack_metadata(row.metadata),
            error=row.error,
            verdict=_on_arrival(snapshot, row),
            current=current.get(row.position),
            label=snapshot.names[label.class_id] if (label := given.get(row.position)) else None,
            labelled_by=people[label.event_id] if label else None,
        )
        for row in rows
    ]


def _current(snapshot: Snapshot, rows: Sequence[ItemRow]) -> dict[int, Verdict | None]:
    """Worked out on reading, so that it is never stale and undo has nothing to clean up."""
    current = {row.position: _on_arrival(snapshot, row) for row in rows if row.model_version == snapshot.version}
    stale, vectors = snapshot.encoding.encodable([r for r in rows if r.error is None and r.position not in current])
    if stale:
        verdicts = snapshot.named(snapshot.recognize(vectors, [row.content for row in stale]))
        current |= {row.position: verdict_at(verdicts, place, snapshot.version) for place, row in enumerate(stale)}
    return current


def _on_arrival(snapshot: Snapshot, row: ItemRow) -> Verdict | None:
    if row.novelty is None or row.p_value is None or row.model_version is None:
        return None
    label, closest = (key and snapshot.names[key] for key in (row.label, row.closest))
    return Verdict(label, closest, row.novelty, row.p_value, row.model_version, row.confidence)


def _still_unknown(item: Item) -> bool:
    return item.label is None and (item.current is None or item.current.label is None)


def _fragment(search: str) -> str:
    """The longest stretch that the database can look for: stored JSON escapes some signs, and İ has no lower case."""
    stretch: str = max(re.split('["\\\\\0-\x1f\ud800-\udfff]|i\u0307', search), key=len)
    return stretch if stretch.isascii() else stretch[:PASSES]


def _keys_with(fragment: str, snapshot: Snapshot, row: ItemRow) -> list[tuple[str, str]]:
    """A word in a column's name would bring every row up from the database, only to be turned down here."""
    cells = row.content if snapshot.settings.kind == "table" and row.readable else b""
    return [
        (where, key)
        for where, data in (("metadata", row.metadata or b""), ("content", cells))
        for key in re.findall(r'(?<=[{,])"[^"\\]*":', data.lower().decode())
        if fragment and fragment in key.lower()
    ][:PASSES]


def _holds(snapshot: Snapshot, row: ItemRow, search: str, textual: bool) -> bool:
    content = _content(snapshot, row) if textual or not row.readable else None
    return any(search in text.lower() for text in _values([row.id, content, fields.unpack_metadata(row.metadata)]))


def _values(value: Any) -> Iterator[str]:
    """As text, without the names of columns and keys."""
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _values(each)
    elif value is not None:
        yield str(value)


def _content(snapshot: Snapshot, row: ItemRow) -> Any:
    return snapshot.codec.unpack(row.content) if row.readable else row.content.decode()
