"""Stored items, with what a person said of each and what today's model says."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import get_args

from sqlalchemy import Connection

from openworld import fields
from openworld.encoders import codec_for
from openworld.engine.snapshot import Snapshot
from openworld.errors import OpenWorldError
from openworld.recognition import Verdicts
from openworld.recognition.names import class_name
from openworld.records import Item, ItemStatus, Verdict
from openworld.store import items, log
from openworld.store.items import ItemRow

SCAN_LIMIT = 20_000  # items that one filtered page looks through, so that it stays quick in a world of millions
SCAN_BATCH = 1000


def verdict_at(verdicts: Verdicts, place: int, model_version: int) -> Verdict:
    scores = float(verdicts.novelty[place]), float(verdicts.p_values[place])
    return Verdict(verdicts.labels[place], verdicts.closest[place], *scores, model_version)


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
    limit, found, scanned = fields.whole_number(limit, "The limit"), list[Item](), 0
    class_ids = None if label is None else snapshot.lineage(class_name(label))
    size = SCAN_BATCH if search else limit
    while len(found) < limit and scanned < max(SCAN_LIMIT, limit):
        rows = items.page(db, status, class_ids, before, after, size)
        kept = [row for row in rows if not search or _holds(row, str(search))]
        described = describe(db, snapshot, kept if status == "unknown" else kept[: limit - len(found)])
        found += [item for item in described if status != "unknown" or _still_unknown(item)]
        if len(rows) < size:
            break
        before, after = (rows[-1].position, None) if after is None else (before, rows[-1].position)
        scanned, size = scanned + len(rows), SCAN_BATCH
    return found[:limit]


def describe(db: Connection, snapshot: Snapshot, rows: Sequence[ItemRow], *, brief: bool = False) -> list[Item]:
    """`brief` leaves out the content and the current verdict, which are most of the work."""
    labels = log.labels_at(db, [row.position for row in rows])
    given = {position: label for position, label in labels.items() if log.given(label)}
    people = log.labellers(db, {label.event_id for label in given.values()})
    current, codec = {} if brief else _current(snapshot, rows), codec_for(snapshot.settings.kind)
    return [
        Item(
            id=row.id,
            position=row.position,
            content=None if brief else codec.unpack(row.content) if row.readable else row.content.decode(),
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
    return Verdict(label, closest, row.novelty, row.p_value, row.model_version)


def _still_unknown(item: Item) -> bool:
    return item.label is None and (item.current is None or item.current.label is None)


def _holds(row: ItemRow, search: str) -> bool:
    """Pixels and floats are not text; decoding stops at their first odd byte."""
    try:
        content = row.content.decode()
    except UnicodeDecodeError:
        content = ""
    return search.casefold() in f"{row.id}\n{(row.metadata or b'').decode()}\n{content}".casefold()
