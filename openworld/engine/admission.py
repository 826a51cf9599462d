"""Stores each id once."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from openworld.encoders.base import Codec
from openworld.encoders.respelling import dates_differ, forms
from openworld.parts import digest_of
from openworld.records import Match
from openworld.store import erased, head, items
from openworld.store.head import Head
from openworld.store.items import ItemRow

_DERIVED_ID = re.compile(r"(.*)~[0-9a-f]{12}", re.DOTALL)


class Admission(NamedTuple):
    rows: list[ItemRow]  # what each offered row comes to
    new: list[ItemRow]  # those that are yet to be stored, with their positions
    repeats: list[int]  # where the same id with the same content was there before
    clashes: dict[int, str]  # where the id was there with other content, and the message
    erased: set[int]  # repeats that are not stored, since they have been erased


def admit(db: Connection, now: Head, offered: Sequence[ItemRow], codec: Codec) -> Admission:
    """Writes nothing. An item whose id is taken by other content is kept as a bad item, under a derived id."""
    known = items.by_id(db, [row.id for row in offered])
    gone = _erased(db, offered, codec) if now.any_erased else set()
    admission, position = Admission([], [], [], {}, gone), now.last_position
    for place, row in enumerate(offered):
        stored = row if place in gone else known.get(row.id)
        if stored and stored.content != row.content and not _is_resaved(stored, row, codec):
            admission.clashes[place] = f"The id {row.id!r} is taken by an item with other content; use a new id."
            row = _as_bad(row, admission.clashes[place])
            stored = known.get(row.id) or items.by_id(db, [row.id]).get(row.id)
        if stored:
            admission.repeats.append(place)
        else:
            position += 1
            stored = known[row.id] = row if row.position == position else row._replace(position=position)
            admission.new.append(stored)
        admission.rows.append(stored)
    return admission


def _is_resaved(stored: ItemRow, row: ItemRow, codec: Codec) -> bool:
    if _forms(stored, codec).isdisjoint(_forms(row, codec)):
        return False
    return bool(stored.error or row.error) or not dates_differ(codec.unpack(stored.content), codec.unpack(row.content))


def _forms(row: ItemRow, codec: Codec) -> set[bytes]:
    """An item stays the same one through an export or a spreadsheet."""
    return {row.content} if row.error else forms(codec, row.content)


def _erased(db: Connection, offered: Sequence[ItemRow], codec: Codec) -> set[int]:
    ids = erased.known_ids(db, [row.id for row in offered])
    tried = [(place, row, form) for place, row in enumerate(offered) if row.id in ids for form in _forms(row, codec)]
    return {tried[at][0] for at in erased.among(db, [(row.id, form, bool(row.error)) for _, row, form in tried])}


def _as_bad(row: ItemRow, error: str) -> ItemRow:
    no_verdict = row._replace(label=None, closest=None, model_version=None, vector=None)
    no_verdict = no_verdict._replace(novelty=None, p_value=None, confidence=None, margin=None)
    return no_verdict._replace(id=f"{row.id}~{digest_of(row.content)[:12]}", error=error)


def bar(db: Connection, rows: Sequence[ItemRow], codec: Codec) -> None:
    """They are not stored again under the ids that they came with. A clash was bad only while its id was taken."""
    entries = []
    for row in rows:
        derived = _DERIVED_ID.fullmatch(row.id)
        sent = derived[1] if derived and row.error and row.id.endswith(digest_of(row.content)[:12]) else row.id
        entries += [(sent, form, bool(row.error) and sent == row.id) for form in _forms(row, codec)]
    erased.add(db, entries)


def clashed_with(db: Connection, ids: Collection[str]) -> list[ItemRow]:
    """What came under these ids with other content, and was kept as bad items."""
    derived = [bad for bad in items.bad_ids(db) if (found := _DERIVED_ID.fullmatch(bad)) and found[1] in ids]
    return [*items.by_id(db, [bad for bad in derived if bad not in ids]).values()]


def answered(offered: Sequence[ItemRow], admission: Admission) -> list[ItemRow]:
    """What to tell the sender: a repeat gets its first verdict again, unless it was taught and so had none."""
    rows = [stored if stored.streamed else row for row, stored in zip(offered, admission.rows, strict=True)]
    for place in admission.repeats:
        rows[place] = rows[place]._replace(metadata=offered[place].metadata)  # never another sender's
        if rows[place].error and not offered[place].error and place not in admission.clashes:
            advice = f"The id {rows[place].id!r} belongs to a bad item; erase that, or use a new id. Its fault was: "
            rows[place] = rows[place]._replace(error=f"{advice}{rows[place].error}")
    for place in admission.clashes:
        rows[place] = rows[place]._replace(id=offered[place].id)
    return rows


def match(db: Connection, offered: Sequence[ItemRow], codec: Codec) -> list[Match]:
    admission = admit(db, head.read(db), offered, codec)
    found: dict[int, Match] = dict.fromkeys(admission.repeats, "same")
    found |= dict.fromkeys(admission.clashes, "other")
    found |= dict.fromkeys(admission.erased, "erased")
    return [found.get(place, "new") for place in range(len(offered))]
