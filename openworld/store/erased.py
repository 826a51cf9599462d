"""Digests of erased items, so that reading their source again does not bring them back."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, select

from openworld.parts import digest_of
from openworld.store import head
from openworld.store.bulk import insert_rows, select_among, upsert
from openworld.store.schema import erased


def add(db: Connection, entries: Iterable[tuple[str, bytes, bool]]) -> None:
    """Each is an id, a content, and whether the item was a bad one."""
    rows = [(digest_of(item_id.encode()), digest_of(content), bad) for item_id, content, bad in entries]
    insert_rows(db, upsert(db, erased).on_conflict_do_nothing(), rows)
    head.update(db, any_erased=True)


def known_ids(db: Connection, ids: Iterable[str]) -> dict[str, set[tuple[str, bool]]]:
    """Those under which something was erased, each with its contents' digests and whether they were bad."""
    by_digest, found = {digest_of(item_id.encode()): item_id for item_id in ids}, dict[str, set[tuple[str, bool]]]()
    for digest, content, bad in select_among(db, select(erased), erased.c.id, by_digest):
        found.setdefault(by_digest[digest], set()).add((content, bad))
    return found


def among(db: Connection, entries: Sequence[tuple[str, bytes, bool]]) -> set[int]:
    """The places of those that were erased. What was erased as a bad item may come again once it is mended."""
    known = known_ids(db, (item_id for item_id, _, _ in entries))
    return {
        place
        for place, (item_id, content, bad) in enumerate(entries)
        if item_id in known and known[item_id] & {(digest_of(content), False), (digest_of(content), bad)}
    }
