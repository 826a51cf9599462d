"""Stored items, with what a person said of each and what today's model says."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, get_args

from sqlalchemy import Connection

from openworld import fields
from openworld.encoders.base import Codec
from openworld.engine.ingest.lookup import distinct_ids
from openworld.engine.snapshots.snapshot import Snapshot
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


class Catalogue:
    """Lives for one read transaction."""

    def __init__(self, db: Connection, codec: Codec, snapshot: Snapshot) -> None:
        self.db, self.codec, self.snapshot = db, codec, snapshot

    def named(self, item_ids: Iterable[Any], filters: Iterable[Any]) -> list[Item]:
        """In the order given, less those that have been pruned or erased."""
        if any(each is not None for each in filters):
            raise OpenWorldError("Give either `ids` or filters for a page of items, not both.")
        ids = distinct_ids(item_ids)
        found = items.by_id(self.db, ids)
        return self.describe([found[item_id] for item_id in ids if item_id in found])

    def page(
        self,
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
        label, search = None if label is None else class_name(label), None if search is None else str(search)
        arrival_label = None if status == "example" else label
        sieved = bool(search or arrival_label)
        size = SCAN_BATCH if sieved else limit
        while len(found) < limit and scanned < max(SCAN_LIMIT, limit):
            rows = items.page(self.db, status, label if status == "example" else None, before, after, size)
            kept = [row for row in rows if arrival_label in (None, row.label) and (not search or _holds(row, search))]
            described = self.describe(kept if status == "unknown" else kept[: limit - len(found)])
            found += [item for item in described if status != "unknown" or _still_unknown(item)]
            if len(rows) < size:
                break
            before, after = (rows[-1].position, None) if after is None else (before, rows[-1].position)
            scanned, size = scanned + len(rows), SCAN_BATCH
        return found[:limit]

    def describe(self, rows: Sequence[ItemRow], *, brief: bool = False) -> list[Item]:
        """`brief` leaves out the content and the current verdict, which are most of the work."""
        labels = log.labels_at(self.db, [row.position for row in rows])
        said = {position: label for position, label in labels.items() if log.said(label)}
        people = log.labellers(self.db, {label.event_id for label in said.values()})
        current = {} if brief else self._current(rows)
        return [
            Item(
                id=row.id,
                position=row.position,
                content=None if brief else self.codec.unpack(row.content) if row.readable else row.content.decode(),
                time=datetime.fromtimestamp(row.time, UTC),
                metadata=fields.unpack_metadata(row.metadata),
                error=row.error,
                verdict=_on_arrival(row),
                current=current.get(row.position),
                label=label.name if (label := said.get(row.position)) else None,
                labelled_by=people[label.event_id] if label else None,
            )
            for row in rows
        ]

    def _current(self, rows: Sequence[ItemRow]) -> dict[int, Verdict]:
        """Worked out on reading, so that it is never stale and undo has nothing to clean up."""
        version = self.snapshot.version
        current = {
            row.position: verdict for row in rows if row.model_version == version and (verdict := _on_arrival(row))
        }
        stale, vectors = self.snapshot.encoding.encodable(
            [r for r in rows if r.error is None and r.position not in current]
        )
        if stale:
            verdicts = self.snapshot.recognizer.recognize(vectors)
            current |= {row.position: verdict_at(verdicts, place, version) for place, row in enumerate(stale)}
        return current


def _on_arrival(row: ItemRow) -> Verdict | None:
    if row.novelty is None or row.p_value is None or row.model_version is None:
        return None
    return Verdict(row.label, row.closest, row.novelty, row.p_value, row.model_version)


def _still_unknown(item: Item) -> bool:
    return item.label is None and (item.current is None or item.current.label is None)


def _holds(row: ItemRow, search: str) -> bool:
    """Pixels and floats are not text; decoding stops at their first odd byte."""
    try:
        content = row.content.decode()
    except UnicodeDecodeError:
        content = ""
    return search.casefold() in f"{row.id}\n{(row.metadata or b'').decode()}\n{content}".casefold()
